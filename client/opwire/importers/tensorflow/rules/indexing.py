"""Rules for TensorFlow's gathers, scatters and slices."""

from functools import partial
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, INT64
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.shapes import as_arg, gather_nd, normalize_axis, require_constant
from opwire.importers.tensorflow.rules.shape import tensor_of_shape
from opwire.importers.tensorflow.rules.table import RULES, DirectRule, rule
from opwire.ops.api.op import Op


def reject_negative(indices: Variable) -> Variable:
    """Move negative indices out of range. TensorFlow rejects them; opwire counts from the end."""
    if indices.kind is Kind.CONSTANT and (as_arg(indices) >= 0).all():
        return indices
    return ops.Select(indices < 0, np.iinfo(INT64).min, indices.astype(INT64)).result


@rule("GatherV2")
def gather(x: Variable, indices: Variable, axis: Any, *, batch_dims: int = 0) -> RuleResult:
    if not batch_dims:
        return ops.Gather(x, reject_negative(indices), axis=as_arg(axis))
    batch_dims += indices.ndim * (batch_dims < 0)
    at = require_constant("its axis", axis) if isinstance(axis, Variable) else batch_dims
    if normalize_axis(at, x.ndim) != batch_dims:
        raise UnsupportedError("axes between its batch and its axis")
    return gather_nd(x, reject_negative(indices)[..., None], batch_dims)


def _scatter(op_class: type[Op], x: Variable, indices: Variable, updates: Variable) -> RuleResult:
    if not (updates.shape or op_class.op_name.startswith("scatter_nd")):
        updates = ops.BroadcastAs(updates, ops.Gather(x, indices).result).result
    return DirectRule(op_class)(x, reject_negative(indices), updates)


RULES |= {
    name: partial(_scatter, plain.op_class)
    for name, plain in RULES.items()
    if isinstance(plain, DirectRule) and "ref" in plain.op_class.definition.signature.inputs
}
RULES |= {
    "ScatterNd": lambda indices, updates, shape: ops.ScatterNd(
        reject_negative(indices), updates, as_arg(shape)
    ),
    "Gather": lambda x, indices: gather(x, indices, 0),
    "ResourceGather": lambda x, indices, *, batch_dims: gather(
        x, indices, 0, batch_dims=batch_dims
    ),
    "GatherNd": lambda x, indices: ops.GatherNd(x, reject_negative(indices)),
    "OneHot": lambda indices, depth, on, off, *, axis: ops.Select(
        ops.OneHot(indices, as_arg(depth), axis=axis, dtype=BOOL).result, on, off
    ),
    "StridedSliceGrad": lambda shape, begin, end, strides, g, **masks: ops.StridedSliceBp(
        tensor_of_shape(shape, g.dtype), g, as_arg(begin), as_arg(end), as_arg(strides), **masks
    ),
}


@rule("StridedSlice")
def strided_slice(
    x: Variable, begin: Variable, end: Variable, strides: Variable, **masks: Any
) -> RuleResult:
    """A known size that is read from a partly unknown shape becomes a constant."""
    op = ops.StridedSlice(x, as_arg(begin), as_arg(end), as_arg(strides), **masks)
    if isinstance(x.op, ops.Shape) and len(op.tensors) == 1 and (call := op.typed.call):
        sizes = np.array([-1 if n is None else n for n in x.op.x.shape], x.dtype)
        if ((known := sizes[call.attrs["index"]]) >= 0).all():
            return np.asarray(known)
    return op


@rule("DynamicStitch", "ParallelDynamicStitch")
def stitch(*inputs: Variable) -> RuleResult:
    """With constant indices the length is made known, since the result is often a shape."""
    indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    stitched = ops.DynamicStitch(indices, data).result
    if any(index.kind is not Kind.CONSTANT for index in indices) or None in stitched.shape[1:]:
        return stitched
    count = 1 + max(int(as_arg(index).max(initial=-1)) for index in indices)
    return stitched.reshape(count, *stitched.shape[1:])
