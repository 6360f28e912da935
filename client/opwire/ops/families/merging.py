"""Any number of tensors, combined element by element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire.core.dtypes import INT32, INT64, NAMES
from opwire.core.errors import mismatch
from opwire.ir import Definition, Value, composite
from opwire.ir.params import DTypeName, Numbers
from opwire.ir.rules import broadcast_arrays
from opwire.ops.api import declare, gradient_op
from opwire.ops.api.convention import read_dtype
from opwire.primitives.arithmetic import maximum
from opwire.primitives.comparison import where
from opwire.primitives.merging import EXAMPLE, mergeadd, mergeavg


@composite(widens=False, example=EXAMPLE)
def mergemax(arrays: Sequence[Numbers]) -> Value:
    """The largest of the arrays. At a tie, the first takes the gradient."""
    broadcast_arrays(arrays)
    return _largest(arrays)


def _largest(arrays: Sequence[Value]) -> Value:
    """A tree of pairwise maxima. It keeps the arrays' order, so the first wins a tie."""
    half = len(arrays) // 2
    return maximum(_largest(arrays[:half]), _largest(arrays[half:])) if half else arrays[0]


@composite(widens=False, example=EXAMPLE)
def mergemaxindex(arrays: Sequence[Numbers], *, data_type: DTypeName = INT32) -> Any:
    """Which of the arrays is largest: the first at a tie, or the first that is NaN."""
    if data_type not in (INT32, INT64):
        raise mismatch("int32 or int64", NAMES[data_type]).within("data_type")
    largest = mergemax.function(arrays)
    index: Any = np.zeros((), data_type)
    for k, x in reversed([*enumerate(arrays)]):
        index = where((x == largest) | (x != x), k, index)
    return index


def _declare_gradient(class_name: str, forward: Definition, of: str) -> None:
    doc, example = f"Gradients of {of}, one for each array.", {"tensors": [[1, 5], [4, 2], [1, 1]]}
    declare(class_name, gradient_op(forward, "arrays grad_o", doc, example=example))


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
    read_lists=read_dtype,
)
_declare_gradient("MergeAddBp", mergeadd, "MergeAddOp")
_declare_gradient("MergeAvgBp", mergeavg, "MergeAvg")
_declare_gradient("MergeMaxBp", mergemax, "MergeMax")
