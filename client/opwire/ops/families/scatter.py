"""Applying updates to the slices that indices name. A negative index counts from the end."""

from collections.abc import Iterable
from functools import partial
from typing import Literal, TypeAlias

from opwire.composites import scatter
from opwire.core.errors import mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Axes, Indices, Values
from opwire.ir.rules import check_axes, check_ndim
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare
from opwire.ops.api.convention import form_for
from opwire.primitives.arithmetic import divide, subtract
from opwire.primitives.indexing import gather
from opwire.primitives.shape import permuted, reshape_as, size_of

Update: TypeAlias = Literal[
    "add", "subtract", "multiply", "divide", "reverse_subtract", "reverse_divide", "assign"
]

_SCATTERS = {
    "add": scatter.scatter_add,
    "subtract": scatter.scatter_sub,
    "multiply": scatter.scatter_mul,
    "divide": scatter.scatter_div,
}


@composite(
    widens=False,
    example={"args": {"operation": "add"}, "tensors": [[[1, 2], [3, 4]], [1], [[10, 20]]]},
)
def scatter_update(
    ref: Values, indices: Indices, updates: Values, *, operation: Update = "assign", axis: Axes = ()
) -> Value:
    """ref, with an operation between each indexed sub-tensor and its update.

    A sub-tensor spans the axes, or by default all but the first, and indices count sub-tensors in
    row-major order. Given axes, the updates are laid out as ref is, and surplus ones are ignored.
    For an index that is repeated, "assign" and the reverse operations take only the last update.

    ND4J's form has no tensor of indices. Its iArgs hold the operation, the number of axes, the
    axes, the number of indices and the indices.
    """
    if not axis:
        return _update_rows(ref, indices, updates, operation)
    check_axes(axis, ref.shape)
    check_ndim("updates", updates, ref.ndim, ref.ndim)
    spanned = sorted(k % ref.ndim for k in axis)
    counted = [k for k in range(ref.ndim) if k not in spanned]
    order = counted + spanned
    moved = permuted(ref, order)
    rows = _merge_leading("ref", moved, len(counted))
    updates = _merge_leading("updates", permuted(updates, order), len(counted))
    indices = indices.reshape(-1)
    if (used := indices.shape[0]) is not None and used < (updates.shape[0] or 0):
        updates = updates[:used]
    result = reshape_as(_update_rows(rows, indices, updates, operation), moved)
    return permuted(result, map(order.index, range(ref.ndim)))


def _update_rows(ref: Value, indices: Value, updates: Value, operation: Update) -> Value:
    scatter.check_slices(ref, indices, updates)
    if operation.startswith("reverse"):
        old = reshape_as(gather(ref, indices), updates)
        updates = (divide if operation == "reverse_divide" else subtract)(updates, old)
    return _SCATTERS.get(operation, scatter.scatter_upd)(ref, indices, updates)


def _merge_leading(name: str, x: Value, count: int) -> Value:
    """x with so many of its leading axes as one."""
    if count == 1:
        return x
    if None in x.shape:
        raise mismatch("known sizes", list(x.shape)).within(name)
    return x.reshape([size_of(x.shape[:count]), *x.shape[count:]])


def _read_update(convention: Convention, lists: Lists, count: int) -> Fields:
    if not (numbers := lists.get(I_ARGS)):
        return {}
    operation, rank, *rest = numbers if len(numbers) > 1 else [*numbers, 0]
    if type(rank) is not int or not 0 <= rank <= len(rest):
        raise mismatch(f"a number of axes from 0 to {len(rest)}", rank).within("iArgs")
    indices = {"indices": rest[rank + 1 :]} if len(rest) > rank else {}
    return {"operation": operation, "axis": rest[:rank], **indices}


def _write_update(convention: Convention, args: Fields) -> Lists:
    lists = convention.write_regular(args)
    operation, *axes = lists[I_ARGS]
    return lists | {I_ARGS: [operation, len(axes), *axes]}


def _update_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    without_indices = [("ref", "updates")] if "indices" in args else []
    return form_for(count, *without_indices, ("ref", "indices", "updates"))


_declare = partial(
    declare,
    differs="Indices are always checked, and repeated ones never race, whatever the flags say.",
)
_declare("ScatterAdd", scatter.scatter_add, aliases="ScatterAdd", tensorflow="ScatterAdd")
_declare("ScatterSub", scatter.scatter_sub, aliases="ScatterSub", tensorflow="ScatterSub")
_declare("ScatterMul", scatter.scatter_mul, aliases="ScatterMul", tensorflow="ScatterMul")
_declare("ScatterDiv", scatter.scatter_div, aliases="ScatterDiv", tensorflow="ScatterDiv")
_declare("ScatterMax", scatter.scatter_max, aliases="ScatterMax", tensorflow="ScatterMax")
_declare("ScatterMin", scatter.scatter_min, aliases="ScatterMin", tensorflow="ScatterMin")
_declare("ScatterUpd", scatter.scatter_upd, aliases="ScatterUpdate", tensorflow="ScatterUpdate")
_declare("ScatterNdAdd", scatter.scatter_nd_add, tensorflow="ScatterNdAdd TensorScatterAdd")
_declare("ScatterNdSub", scatter.scatter_nd_sub, tensorflow="ScatterNdSub TensorScatterSub")
_declare(
    "ScatterNdUpdate",
    scatter.scatter_nd_update,
    tensorflow="ScatterNdUpdate TensorScatterUpdate",
    onnx="ScatterND",
)
_declare("ScatterNd", scatter.scatter_nd, tensorflow="ScatterNd")
declare(
    "ScatterUpdate",
    scatter_update,
    aliases="scatterupdate",
    differs="No axes means all but the first, as Java's constructor implies, and an update of the "
    "wrong size is an error, where ND4J skips it.",
    read_lists=_read_update,
    write_lists=_write_update,
    tensor_fields=_update_tensors,
)
