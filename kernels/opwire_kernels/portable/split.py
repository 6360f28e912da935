"""Pieces are copies. As views, each one would keep the whole tensor alive."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("unstack", moves=True)
def unstack(xp: Namespace, x: Array, *, axis: int) -> tuple[Array, ...]:
    slices = xp.moveaxis(x, axis, 0)
    return tuple([slices[k, ...].copy() for k in range(len(slices))])


@kernel("split", "split_v", moves=True)
def split(xp: Namespace, x: Array, *, axis: int, sizes: Sequence[int]) -> tuple[Array, ...]:
    before = [slice(None)] * axis
    spans = pairwise(accumulate(sizes, initial=0))
    return tuple([x[(*before, slice(*span))].copy() for span in spans])
