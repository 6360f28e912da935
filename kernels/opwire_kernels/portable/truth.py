from opwire_kernels.errors import BadValueError
from opwire_kernels.portable.reduce import Axes, reduced_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("all")
def all_true(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    return xp.all(x, axis=axis, keepdims=keep_dims)


@kernel("any")
def any_true(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    return xp.any(x, axis=axis, keepdims=keep_dims)


@kernel("countNonZero")
def count_non_zero(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    # Given no axis, NumPy counts many times as fast.
    counts = xp.count_nonzero(x, axis=axis if len(axis) < x.ndim else None)
    return xp.asarray(counts).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("check_numerics", views=True, scratch=2)
def check_numerics(xp: Namespace, x: Array) -> Array:
    if not (is_finite := xp.isfinite(x)).all():
        first = xp.argmin(is_finite.reshape(-1), axis=0).item()
        raise BadValueError(
            f"x: expected finite values, got {x.reshape(-1)[first].item()} at flat index {first}"
        )
    return x
