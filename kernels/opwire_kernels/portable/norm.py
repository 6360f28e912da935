import numpy as np

from opwire_kernels.portable.reduce import (
    Axes,
    a_copy_and_results,
    reduce_max,
    reduce_sum,
    reduced_shape,
)
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("reduce_norm2", scratch=a_copy_and_results)
def reduce_norm2(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    total, exponent = scaled_squares(xp, x, axis)
    norm = xp.sqrt(total) if type(exponent) is int else xp.ldexp(xp.sqrt(total), exponent)
    return norm.reshape(reduced_shape(x.shape, axis, keep_dims))


def scaled_squares(xp: Namespace, x: Array, axis: Axes) -> tuple[Array, Array]:
    """The sums of (x / 2^e)², with the axes kept, and an e for each that keeps it in range."""
    total = reduce_sum(xp, x * x, axis=axis, keep_dims=True)
    # Above this, whatever squares underflowed were too small to count.
    least = float(np.finfo(x.dtype).tiny) * 2.0**64
    is_sound = (total > least) & xp.isfinite(total)
    if is_sound.all():
        return total, 0
    largest = reduce_max(xp, xp.abs(x), axis=axis, keep_dims=True)
    if (is_sound | (largest == 0)).all():
        return total, 0
    _, exponent = xp.frexp(xp.where(xp.isfinite(largest), largest, 0))
    scaled = xp.ldexp(x, -exponent)
    scaled *= scaled
    return reduce_sum(xp, scaled, axis=axis, keep_dims=True), exponent
