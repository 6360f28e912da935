"""Picking slices by index, and its gradient."""

from collections.abc import Iterable

from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare
from opwire.primitives.indexing import gather, gather_nd

_ALWAYS_CHECKED = "Indices are always checked, whatever `checkIndices` says."


def _read_gather(convention: Convention, lists: Lists, count: int) -> Fields:
    """The indices may follow the axis, and a single one is a scalar."""
    fields, indices = convention.read_regular(lists), lists.get(I_ARGS, ())[1:]
    return fields | {"indices": indices if indices[1:] else indices[0]} if indices else fields


def _gather_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    return ["x"] if count == 1 and "indices" in args else convention.regular_fields(count)


declare(
    "Gather",
    gather,
    tensorflow="Gather GatherV2",
    onnx="Gather",
    differs=_ALWAYS_CHECKED,
    read_lists=_read_gather,
    tensor_fields=_gather_tensors,
)
declare("GatherNd", gather_nd, tensorflow="GatherNd", onnx="GatherND", differs=_ALWAYS_CHECKED)
