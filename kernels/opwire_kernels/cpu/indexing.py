"""Indexing with several arrays, which NumPy does without first stacking them as coordinates."""

import math
from collections.abc import Sequence

import numpy as np

from opwire_kernels.cpu.copying import copied
from opwire_kernels.cpu.table import kernel
from opwire_kernels.indices import checked_indices
from opwire_kernels.table import Array, Namespace


def _gather_scratch(x: Array, *indices: Array, axes: Sequence[int]) -> int:
    return 32 * sum([int(array.size) for array in indices])


@kernel("gather_at", moves=True, cost=4, scratch=_gather_scratch)
def gather_at(xp: Namespace, x: Array, *indices: Array, axes: Sequence[int]) -> Array:
    x = np.moveaxis(x, axes, range(len(axes)))
    return np.asarray(x[(*_checked(xp, x, indices), ...)], order="C")


def _assign_scratch(x: Array, *others: Array, axes: Sequence[int]) -> int:
    """The arrays and the value are broadcast, and may then be copied."""
    count = math.prod(np.broadcast_shapes(*[array.shape for array in others[:-1]]))
    width = x.size // math.prod([x.shape[axis] for axis in axes])
    return int(count * (40 * len(axes) + width * x.dtype.itemsize))


@kernel("assign_at", moves=True, cost=4, scratch=_assign_scratch, overwrites=lambda **_: True)
def assign_at(
    xp: Namespace, x: Array, *others: Array, axes: Sequence[int], in_place: bool = False
) -> Array:
    """NumPy writes in order only if the arrays are vectors, so they are flattened."""
    *indices, value = others
    result = x if in_place and x.flags.writeable else copied(x)
    moved = np.moveaxis(result, axes, range(len(axes)))
    places, row = np.broadcast_arrays(*_checked(xp, moved, indices)), moved.shape[len(axes) :]
    rows = np.broadcast_to(value, (*places[0].shape, *row)).reshape(-1, *row)
    moved[tuple(map(np.ravel, places))] = rows
    return result


def _checked(xp: Namespace, x: Array, indices: Sequence[Array]) -> list[Array]:
    pairs = zip(indices, x.shape, strict=False)
    return [checked_indices(xp, array, size).reshape(array.shape) for array, size in pairs]
