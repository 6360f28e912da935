"""The Jaccard distance a block at a time. Its composite makes several passes over memory."""

from typing import Any

from opwire_kernels.cpu import formula_blocks
from opwire_kernels.cpu.reduction import axes_of
from opwire_kernels.cpu.table import kernel
from opwire_kernels.extended import Number
from opwire_kernels.formula import Axes, larger, total
from opwire_kernels.portable.reduction import reduced_shape
from opwire_kernels.table import Array, Namespace


def _scratch(x: Array, y: Array, *, axis: Axes, **_: Any) -> int:
    return formula_blocks.scratch_bytes(x, y, axis=axes_of(x, axis or None))


@kernel("jaccard", scratch=_scratch, cost=4)
def jaccard(xp: Namespace, x: Array, y: Array, *, axis: Axes, keep_dims: bool) -> Array:
    def formula(x: Number, y: Number) -> tuple[Number]:
        return (total(xp, abs(x - y), axes) / total(xp, larger(xp, x, y), axes),)

    axes = tuple(sorted(axes_of(x, axis or None)))
    (distance,) = formula_blocks.in_blocks(xp, formula, axes, x, y)
    return distance.reshape(reduced_shape(distance.shape, axes, keep_dims))
