"""Pieces are copies. As views, each one would keep the whole tensor alive."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("concat", moves=True)
def concat(xp: Namespace, *arrays: Array, axis: int) -> Array:
    return xp.concatenate([array.reshape(array.shape or (1,)) for array in arrays], axis)


@kernel("concat_bp", moves=True)
def concat_bp(xp: Namespace, *arrays: Array, axis: int) -> tuple[Array, ...]:
    shapes = [array.shape for array in arrays[:-1]]
    pieces = split(xp, arrays[-1], axis=axis, sizes=[(shape or (1,))[axis] for shape in shapes])
    return tuple([piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)])


@kernel("stack", moves=True)
def stack(xp: Namespace, *arrays: Array, axis: int) -> Array:
    return xp.stack(arrays, axis)


@kernel("unstack", moves=True)
def unstack(xp: Namespace, x: Array, *, axis: int) -> tuple[Array, ...]:
    slices = xp.moveaxis(x, axis, 0)
    return tuple([slices[k, ...].copy() for k in range(len(slices))])


@kernel("split", "split_v", moves=True)
def split(xp: Namespace, x: Array, *, axis: int, sizes: Sequence[int]) -> tuple[Array, ...]:
    before = [slice(None)] * axis
    spans = pairwise(accumulate(sizes, initial=0))
    return tuple([x[(*before, slice(*span))].copy() for span in spans])
