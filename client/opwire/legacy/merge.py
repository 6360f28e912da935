# mypy: ignore-errors
# ruff: noqa
"""Any number of tensors, combined element by element."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import NAMES
from opwire.core.errors import mismatch
from opwire.legacy._adapter import Backward, Expansion, Results
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import AlsoNamed, DTypeName, Floats, IArg, Many, Role
from opwire.legacy._adapter import Grads
from opwire.ir.rules import broadcast
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.cast import TakesDType
from opwire.legacy.compare import where

_INT32: Any = "int32"  # A checker would not take a plain name as the default of a dtype.


class Merge(Expansion):
    arrays: Annotated[Many, Role.NUMBERS]

    example = {"tensors": [[1, 5], [4, 2], [3, 3]]}

    def _largest(self, arrays: Sequence[Variable]) -> Variable:
        broadcast(**self.keyed_inputs)
        return _largest(arrays)


def _largest(arrays: Sequence[Variable]) -> Variable:
    """The arrays meet in order, which settles ties."""
    if not (half := len(arrays) // 2):
        return arrays[0]
    return ops.Maximum(_largest(arrays[:half]), _largest(arrays[half:])).result


class MergeAddOp(Elementwise, name="mergeadd"):
    """The sum of the arrays."""

    arrays: Annotated[Many, Role.NUMBERS]

    aliases = ("accumulate_n", "accumulaten", "add_n", "addn")
    tensorflow_names = ("AddN", "AccumulateNV2")
    onnx_names = ("Sum",)
    example = Merge.example

    def extent(self) -> int:
        return len(self.arrays) * self.specs[0].size

    def vjp(self, g: Variable) -> Grads:
        return [g] * len(self.arrays)


class MergeSum(MergeAddOp, name="mergesum"):
    """The sum of the arrays."""


class MergeAvg(Elementwise, name="mergeavg"):
    """The mean of the arrays, even where their sum would overflow."""

    arrays: Annotated[Many, Role.FLOATS]

    keeps_wide_integers = True
    onnx_names = ("Mean",)
    example = Merge.example

    def extent(self) -> int:
        return len(self.arrays) * self.specs[0].size

    def vjp(self, g: Variable) -> Grads:
        return [g / len(self.arrays)] * len(self.arrays)


class MergeMax(Merge, name="mergemax"):
    """The largest of the arrays. At a tie, the first takes the gradient."""

    aliases = ("MergeMax",)
    widens = False

    def expand(self, arrays: Sequence[Variable]) -> Results:
        return self._largest(arrays)


class MergeMaxIndex(Merge, TakesDType, name="mergemaxindex"):
    """Which of the arrays is largest: the first at a tie, or the first that is NaN."""

    _: KW_ONLY
    data_type: Annotated[IArg[DTypeName], AlsoNamed("dtype")] = _INT32

    aliases = ("MergeMaxIndex",)
    widens = False

    def expand(self, arrays: Sequence[Variable]) -> Results:
        if NAMES[self.data_type] not in ("int32", "int64"):
            raise mismatch("int32 or int64", NAMES[self.data_type]).within("data_type")
        largest = self._largest(arrays)
        index: Any = np.zeros((), self.data_type)
        for k, x in reversed([*enumerate(arrays)]):
            index = where((x == largest) | (x != x), k, index)
        return [index]


class MergeBp(Backward):
    arrays: Annotated[Many, Role.FLOATS]
    grad_o: Floats

    example = {"tensors": [[1, 5], [4, 2], [1, 1]]}


class MergeAddBp(MergeBp, name="mergeadd_bp"):
    """Gradients of MergeAddOp, one for each array."""

    forward = MergeAddOp


class MergeAvgBp(MergeBp, name="mergeavg_bp"):
    """Gradients of MergeAvg, one for each array."""

    forward = MergeAvg


class MergeMaxBp(MergeBp, name="mergemax_bp"):
    """Gradients of MergeMax, one for each array."""

    forward = MergeMax
