import math

from opwire_kernels.folding import Load
from opwire_kernels.indices import checked_indices, checked_places
from opwire_kernels.portable.fold import folding
from opwire_kernels.portable.segment import unsorted_segment_sum
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("gather", moves=True, scratch=lambda x, indices, axis: 40 * indices.size)
def gather(xp: Namespace, x: Array, indices: Array, *, axis: int) -> Array:
    axis %= x.ndim
    places = checked_indices(xp, indices, x.shape[axis])
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if 0 in shape:  # `take` would still walk the other axes, however long.
        return xp.zeros(shape, x.dtype)
    return xp.take(x, places, axis=axis).reshape(shape)


def _load(x: Array, indices: Array, gradient: Array, *, axis: int) -> Load:
    """Along any axis but the first, the gradient is laid out afresh, and so is the result."""
    axis %= len(x.shape)
    moved = gradient.size + x.size if axis else 0
    width = math.prod((*x.shape[:axis], *x.shape[axis + 1 :]))
    return Load(indices.size, width, x.shape[axis], other_bytes=32 * indices.size + 8 * moved)


@folding("gather_bp", load=_load)
def gather_bp(xp: Namespace, x: Array, indices: Array, gradient: Array, *, axis: int) -> Array:
    axis %= len(x.shape)
    places = checked_indices(xp, indices, x.shape[axis])
    slices = gradient.reshape((*x.shape[:axis], places.size, *x.shape[axis + 1 :]))
    sums = unsorted_segment_sum(
        xp, xp.moveaxis(slices, axis, 0), places, num_segments=x.shape[axis]
    )
    return xp.moveaxis(sums, 0, axis)


def _placing(x: Array, indices: Array) -> int:
    return int(40 * indices.size + 8 * math.prod(indices.shape[:-1]))


@kernel("gather_nd", moves=True, scratch=_placing)
def gather_nd(xp: Namespace, x: Array, indices: Array) -> Array:
    *outer, depth = indices.shape
    rows = x.reshape((math.prod(x.shape[:depth]), *x.shape[depth:]))
    places = checked_places(xp, indices, x.shape)
    return xp.take(rows, places, axis=0).reshape((*outer, *x.shape[depth:]))
