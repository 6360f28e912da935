# mypy: ignore-errors
# ruff: noqa
"""What ops on batches of matrices share."""

import math
from typing import ClassVar

from opwire.core.errors import mismatch
from opwire.core.spec import Spec, Tensor, spec_of
from opwire.legacy._fields import Floats
from opwire.legacy._adapter import Op
from opwire.ir.rules import agree, check_ndim


class OnMatrices(Op):
    """It treats each matrix in the last two axes of x by itself."""

    x: Floats

    overhead: ClassVar[int] = 0
    """Where a library takes one matrix at a time: as how many elements each counts, at least."""
    example = {"tensors": [[[4, 2], [2, 5]]]}

    def extent(self) -> int:
        count = math.prod(filter(None, self.x.shape[:-2])) if self.x.size else 0
        return max(super().extent(), self.overhead * count)

    def _spec(self, *shape: int | None) -> Spec:
        """That of an output with this shape for each matrix."""
        return spec_of((*self.x.shape[:-2], *shape), self.operand_dtype)


def sides(name: str, tensor: Tensor) -> tuple[int | None, int | None, int | None]:
    """How many rows and columns a tensor's matrices have, and the lesser of the two."""
    check_ndim(name, tensor, 2)
    rows, columns = tensor.shape[-2:]
    return rows, columns, None if rows is None or columns is None else min(rows, columns)


def square_side(name: str, tensor: Tensor) -> int | None:
    rows, columns, _ = sides(name, tensor)
    if not agree([rows], [columns]):
        raise mismatch("square matrices", tensor).within(name)
    return columns if rows is None else rows
