"""Any number of tensors, combined element by element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire.autodiff.pullback import pullback
from opwire.core.dtypes import NAMES, as_dtype
from opwire.core.errors import mismatch
from opwire.ir.definition import Definition, composite
from opwire.ir.node import Value
from opwire.ir.params import DTypeName, Floats, Numbers
from opwire.ir.rules import broadcast
from opwire.ops.api.convention import D_ARGS, I_ARGS
from opwire.ops.api.declare import declare
from opwire.primitives.arithmetic import maximum
from opwire.primitives.comparison import where
from opwire.primitives.merging import EXAMPLE, mergeadd, mergeavg

_INT32 = as_dtype("int32")


@composite(widens=False, example=EXAMPLE)
def mergemax(arrays: Sequence[Numbers]) -> Value:
    """The largest of the arrays. At a tie, the first takes the gradient."""
    broadcast(**{f"arrays[{k}]": x for k, x in enumerate(arrays)})
    return _largest(arrays)


def _largest(arrays: Sequence[Value]) -> Value:
    """The arrays meet in order, which settles ties."""
    half = len(arrays) // 2
    return maximum(_largest(arrays[:half]), _largest(arrays[half:])) if half else arrays[0]


@composite(widens=False, example=EXAMPLE)
def mergemaxindex(arrays: Sequence[Numbers], *, data_type: DTypeName = _INT32) -> Any:
    """Which of the arrays is largest: the first at a tie, or the first that is NaN."""
    if NAMES[data_type] not in ("int32", "int64"):
        raise mismatch("int32 or int64", NAMES[data_type]).within("data_type")
    largest = mergemax.function(arrays)
    index: Any = np.zeros((), data_type)
    for k, x in reversed([*enumerate(arrays)]):
        index = where((x == largest) | (x != x), k, index)
    return index


def _declare_gradient(class_name: str, forward: Definition, of: str) -> None:
    def gradients(arrays: Sequence[Floats], grad_o: Floats) -> list[Value]:
        return pullback(forward(arrays), arrays, grad_o=grad_o)

    doc, example = f"Gradients of {of}, one for each array.", {"tensors": [[1, 5], [4, 2], [1, 1]]}
    declare(class_name, composite(gradients, name=f"{forward.name}_bp", doc=doc, example=example))


declare(
    "MergeAddOp",
    mergeadd,
    aliases="accumulate_n accumulaten add_n addn",
    tensorflow="AddN AccumulateNV2",
    onnx="Sum",
)
declare("MergeSum", mergeadd.renamed("mergesum"))
declare("MergeAvg", mergeavg, onnx="Mean")
declare("MergeMax", mergemax, aliases="MergeMax")
declare(
    "MergeMaxIndex",
    mergemaxindex,
    aliases="MergeMaxIndex",
    i_args="data_type",
    also_named={"data_type": "dtype"},
    read_lists=lambda op, lists, _: op.read_regular(
        {I_ARGS: lists.get(I_ARGS) or lists.get(D_ARGS, ())}
    ),
)
_declare_gradient("MergeAddBp", mergeadd, "MergeAddOp")
_declare_gradient("MergeAvgBp", mergeavg, "MergeAvg")
_declare_gradient("MergeMaxBp", mergemax, "MergeMax")
