# mypy: ignore-errors
# ruff: noqa
"""A new axis that marks an index, or the places below a length."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, field
from typing import Annotated, Any

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL, FLOAT64
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoTensor,
    ArgList,
    Axis,
    Count,
    IArg,
    Indices,
    Lists,
    Scalar,
    TArg,
)
from opwire.legacy._adapter import Op
from opwire.ir.rules import dimension, position
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.create import Range, ResultDType, element

# A checker would not take plain names as the defaults of dtypes.
_BOOL: Any = "bool"
_FLOAT32: Any = "float32"


class OneHot(Op, name="onehot"):
    """A new axis that is `on` at each index and `off` elsewhere.

    An index outside the depth, such as -1, turns every position off.
    """

    indices: Indices
    axis: IArg[Axis] = field(default=-1, kw_only=True)
    depth: Annotated[IArg[Count], AlsoTensor(1)]
    _: KW_ONLY
    on: Annotated[TArg[Scalar], AlsoTensor(2)] = 1
    off: Annotated[TArg[Scalar], AlsoTensor(3)] = 0
    dtype: ResultDType = _FLOAT32

    tensorflow_names = onnx_names = ("OneHot",)
    example = {"args": {"depth": 3}, "tensors": [[0, 2, -1]]}

    def infer(self) -> Spec:
        self.kernel_args()
        shape, depth = self.indices.shape, dimension(self.depth)
        at = position(self.axis, (*shape, depth))
        return spec_of((*shape[:at], depth, *shape[at:]), self.dtype)

    def kernel_args(self) -> dict[str, Any]:
        values = {name: element(name, getattr(self, name), self.dtype) for name in ("on", "off")}
        return self.args | values

    def scalar_vjp(self, g: Variable) -> Mapping[str, Variable]:
        hot = OneHot(self.indices, self.depth, axis=self.axis, dtype=BOOL).result
        return {"on": ops.Select(hot, g, 0).result, "off": ops.Select(hot, 0, g).result}


class SequenceMask(Expansion, name="sequence_mask"):
    """A new last axis that is true at the positions below each length.

    That axis is as long as the longest of the lengths, or `max_len` if that is more.
    """

    lengths: Indices
    max_len: Annotated[IArg[Count], AlsoTensor(1)] = 0
    _: KW_ONLY
    dtype: ResultDType = _BOOL

    example = {"args": {"max_len": 4}, "tensors": [[1, 3, 2]]}

    @classmethod
    def read_lists_beside(cls, count: int, lists: Lists) -> dict[str, Any]:
        """The dtype may also be in iArgs, after `max_len` unless that is a tensor."""
        codes = lists.get(ArgList.I_ARGS, ())[count < 2 :] or lists.get(ArgList.D_ARGS, ())
        return cls.read_lists(lists | {ArgList.D_ARGS: codes})

    def expand(self, lengths: Variable) -> Results:
        lengths = lengths.astype(FLOAT64)
        longest = ops.Flatten([lengths, self.max_len, 0]).result.max()
        return (Range(longest).result < lengths[..., None]).astype(self.dtype)
