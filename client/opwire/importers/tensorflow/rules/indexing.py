from functools import partial
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, INT64
from opwire.graph.variable import Kind, Variable
from opwire.importers.assembly import Built, UnsupportedError
from opwire.importers.sizes import arg, constant, from_front, gather_nd
from opwire.importers.tensorflow.rules.shape import shaped
from opwire.importers.tensorflow.rules.table import RULES, Same, rule


def _forward(indices: Variable) -> Variable:
    """A negative index is an error, so it is moved out of range, and cannot count from the end."""
    if indices.kind is Kind.CONSTANT and (arg(indices) >= 0).all():
        return indices
    return ops.Select(indices < 0, np.iinfo(INT64).min, indices.astype(INT64)).result


@rule("GatherV2")
def gather(x: Variable, indices: Variable, axis: Any, *, batch_dims: int = 0) -> Built:
    if not batch_dims:
        return ops.Gather(x, _forward(indices), axis=arg(axis))
    batch_dims += indices.ndim * (batch_dims < 0)
    at = constant("its axis", axis) if isinstance(axis, Variable) else batch_dims
    if from_front(at, x.ndim) != batch_dims:
        raise UnsupportedError("axes between its batch and its axis")
    return gather_nd(x, _forward(indices)[..., None], batch_dims)


def _scatter(op_class: Any, x: Variable, indices: Variable, updates: Variable) -> Built:
    if not (updates.shape or op_class.op_name.startswith("scatter_nd")):
        updates = ops.BroadcastAs(updates, ops.Gather(x, indices).result).result
    return op_class(x, _forward(indices), updates)


RULES |= {
    name: partial(_scatter, plain.op_class)
    for name, plain in RULES.items()
    if isinstance(plain, Same) and "ref" in plain.op_class.definition.signature.inputs
}
RULES |= {
    "ScatterNd": lambda indices, updates, shape: ops.ScatterNd(
        _forward(indices), updates, arg(shape)
    ),
    "Gather": lambda x, indices: gather(x, indices, 0),
    "ResourceGather": lambda x, indices, *, batch_dims: gather(
        x, indices, 0, batch_dims=batch_dims
    ),
    "GatherNd": lambda x, indices: ops.GatherNd(x, _forward(indices)),
    "OneHot": lambda indices, depth, on, off, *, axis: ops.Select(
        ops.OneHot(indices, arg(depth), axis=axis, dtype=BOOL).result, on, off
    ),
    "StridedSliceGrad": lambda shape, begin, end, strides, g, **masks: ops.StridedSliceBp(
        shaped(shape, g.dtype), g, arg(begin), arg(end), arg(strides), **masks
    ),
}


@rule("StridedSlice")
def window(x: Variable, begin: Variable, end: Variable, strides: Variable, **masks: Any) -> Built:
    """Graphs read one size out of a whole shape, and often that one is known."""
    op = ops.StridedSlice(x, arg(begin), arg(end), arg(strides), **masks)
    if isinstance(x.op, ops.Shape) and len(op.tensors) == 1 and op.typed.call:
        sizes = np.array([-1 if n is None else n for n in x.op.x.shape], x.dtype)
        if ((known := sizes[op.typed.call.attrs["index"]]) >= 0).all():
            return np.asarray(known)
    return op


@rule("DynamicStitch", "ParallelDynamicStitch")
def stitch(*inputs: Variable) -> Built:
    """Constant indices tell the result's length, which is a rank if the result is a shape."""
    indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    stitched = ops.DynamicStitch(indices, data).result
    if any(index.kind is not Kind.CONSTANT for index in indices) or None in stitched.shape[1:]:
        return stitched
    count = 1 + max(int(arg(index).max(initial=-1)) for index in indices)
    return stitched.reshape(count, *stitched.shape[1:])
