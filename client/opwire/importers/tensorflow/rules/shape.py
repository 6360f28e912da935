"""Rules for TensorFlow's ops that create, reshape, join and pad tensors."""

from itertools import accumulate
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, FLOAT64, INT64, DType, is_float
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.shapes import as_arg, normalize_axis, require_constant
from opwire.importers.tensorflow.rules.table import RULES, DirectRule, rule
from opwire.ir.rules import check_ndim, length, match_shape


def tensor_of_shape(shape: Variable, dtype: DType) -> Variable:
    """A tensor of this shape, for an op that reads only the shape. It is never computed."""
    if isinstance(shape.op, ops.Shape) and isinstance(x := shape.op.x, Variable):
        return x.astype(dtype)  # Some of x's sizes may be known at import.
    return shape.graph.add(ops.BroadcastTo(np.zeros((), dtype), as_arg(shape)))[0]


@rule("Shape", "VariableShape")
def shape_of(x: Variable, *, out_type: DType) -> RuleResult:
    return ops.Shape(x, dtype=out_type) if None in x.shape else np.array(x.shape, out_type)


@rule("Size")
def size(x: Variable, *, out_type: DType) -> RuleResult:
    return ops.Size(x) if None in x.shape else np.array(x.size, INT64).astype(out_type)


@rule("BroadcastTo")
def broadcast_to(x: Variable, shape: Variable) -> RuleResult:
    if isinstance(shape.op, ops.Shape):
        return ops.BroadcastAs(x, shape.op.x)
    return ops.BroadcastTo(x, as_arg(shape))


RULES |= {
    "ShapeN": lambda *arrays, out_type: [shape_of(x, out_type=out_type) for x in arrays],
    "Rank": lambda x: np.array(x.ndim, "int32"),
    "Fill": lambda shape, value: broadcast_to(value, shape),
    "Empty": lambda shape, *, dtype, init: ops.Create(as_arg(shape), dtype=dtype),
    "PlaceholderWithDefault": lambda x, *, shape: x,
    "Concat": lambda axis, *arrays: ops.Concat(arrays, axis=as_arg(axis)),
    "ConcatV2": lambda *inputs: ops.Concat(inputs[:-1], axis=as_arg(inputs[-1])),
    "Pack": lambda *arrays, axis: ops.Stack(arrays, axis=axis),
    "ParallelConcat": lambda *arrays, shape: ops.Concat(arrays),
    "Split": lambda axis, x, *, num_split: ops.Split(x, num_split, axis=as_arg(axis)),
    "Squeeze": DirectRule(ops.Squeeze, squeeze_dims="axis"),
    "ReverseV2": lambda x, axes: ops.ReverseV2(x, as_arg(axes)) if length(axes) else x,
    "Roll": lambda x, shift, axes: ops.Roll(x, as_arg(shift), as_arg(axes)) if length(axes) else x,
    "PadV2": lambda x, pairs, value: ops.Pad(x, as_arg(pairs), pad_value=_pad_value(value)),
    "BatchToSpace": lambda x, crops, *, block_size: ops.BatchToSpace(x, block_size, as_arg(crops)),
    "SpaceToBatch": lambda x, pairs, *, block_size: ops.SpaceToBatch(x, block_size, as_arg(pairs)),
}


def _pad_value(value: Variable) -> Any:
    return as_arg(value).astype(INT64) if value.dtype == BOOL else as_arg(value)


@rule("EnsureShape")
def ensure_shape(x: Variable, *, shape: list[int | None] | None) -> RuleResult:
    """Known sizes are checked now, and the others by each run."""
    if shape is None or match_shape("x", x, tuple(shape), "its attribute") == x.shape:
        return x
    return ops.EnsureShape(x, [-1 if n is None else n for n in shape])


@rule("Reshape")
def reshape(x: Variable, shape: Variable) -> RuleResult:
    """Keep the sizes that are known at import, even if the whole shape is not."""
    if isinstance(shape.op, ops.Shape):
        return ops.Reshapeas(x, shape.op.x)
    if isinstance(shape.op, ops.Stack) and shape.ndim == 1:
        entries = [as_arg(entry) for entry in shape.op.arrays]
        known = [int(n) if isinstance(n, np.ndarray) else -1 for n in entries]
        if known.count(-1) == 1 and 0 not in known:
            return ops.Reshape(x.reshape(shape), known)  # The inner one checks the unknown size.
    return ops.Reshape(x, as_arg(shape))


@rule("Range")
def range_(start: Variable, limit: Variable, delta: Variable) -> RuleResult:
    """On floats, TensorFlow counts the steps by a quotient that it rounds to their dtype."""
    first, end, step = map(as_arg, (start, limit, delta))
    if is_float(start.dtype) and start.dtype != FLOAT64:
        with np.errstate(all="ignore"):
            count = -((first - end) / step // 1)
            is_underflow = (count == 0) & (end != first) & ((end > first) == (step > 0))
            first, count, step = (v.astype(FLOAT64) for v in (first, count, step))
            end = first + (count + is_underflow - 0.5) * step
    return ops.Range(first, end, step, dtype=start.dtype)


@rule("ConcatOffset")
def concat_offset(axis: Variable, *shapes: Variable) -> RuleResult:
    check_ndim("its axis", axis, 0, 0)
    rank = length(shapes[0])
    along = np.eye(rank, dtype=shapes[0].dtype)[
        normalize_axis(require_constant("its axis", axis), rank)
    ]
    return list(accumulate([shape * along for shape in shapes[:-1]], initial=0 * along))


@rule("BroadcastGradientArgs")
def broadcast_axes(x: Variable, y: Variable) -> RuleResult:
    """For each shape, its axes of size 1, or none if the two shapes are equal."""
    rank = max(length(x), length(y))
    first, second = (ops.Pad(v, [rank - length(v), 0], pad_value=1).result for v in (x, y))
    differ = ops.Any(first != second).result | np.array(length(x) != length(y))
    return [ops.Where((shape == 1) & differ).result[:, 0] for shape in (first, second)]
