"""Joining several tensors into one, and splitting one into several."""

from collections.abc import Iterable, Sequence
from typing import Any

from opwire.core.convert import typed
from opwire.core.errors import mismatch
from opwire.core.spec import Opaque
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Axes, MemoryOrder, Values
from opwire.ir.rules import check_axes
from opwire.ir.signature import check_count
from opwire.ops.api import Convention, Fields, declare
from opwire.primitives.joining import concat, concat_bp, split, split_v, stack, unstack
from opwire.primitives.shape import MATRIX, permuted, reshape, reshaped, size_of


@composite(widens=False, **COMPLEX, example={"tensors": [[[1, 2], [3, 4]], [5]]})
def flatten(arrays: Sequence[Values], *, order: MemoryOrder = "c") -> Value:
    """The elements of all the tensors in one vector."""
    vectors = [reshape(array, -1, order=order) for array in arrays]
    return concat(vectors) if len(vectors) > 1 else vectors[0]


@composite(widens=False, **COMPLEX, example={"tensors": [[1, 2], [3, 4]]})
def parallel_stack(arrays: Sequence[Values]) -> Value:
    """Stack along a new first axis."""
    return stack(arrays)


@composite(widens=False, **COMPLEX, example={"args": {"axis": [0]}, "tensors": [MATRIX]})
def tear(x: Values, axis: Axes) -> Sequence[Value]:
    """Each sub-tensor that spans the axes, in the row-major order of the other axes."""
    check_axes(axis, x.shape)
    spanned = sorted(k % x.ndim for k in axis)
    others = [k for k in range(x.ndim) if k not in spanned]
    count = size_of(x.shape[k] for k in others)
    if count is None or None in x.shape:
        raise mismatch("sizes that are known as the graph is built", x.spec).within("x")
    check_count("outputs", count)
    moved = permuted(x, others + spanned)
    return unstack.outputs(reshaped(moved, (count, *moved.shape[len(others) :])))


def _concat_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    """In a request, `is_dynamic_axis` says that the last tensor is the axis."""
    if args.get("is_dynamic_axis") and count:
        return [*convention.regular_fields(count - 1), "axis"]
    return convention.regular_fields(count)


def _prepare_concat(fields: Fields) -> None:
    fields["is_dynamic_axis"] = isinstance(fields["axis"], Opaque)


def _prepare_split(fields: Fields) -> None:
    """TensorFlow puts the axis before x."""
    if getattr(second := fields["axis"], "ndim", 0):
        first = typed(fields["x"])
        if not first.shape or first.size == 1 < second.size:
            fields.update(x=second, axis=first)


_CONCAT: dict[str, Any] = {
    "also_named": {"axis": "concat_dimension"},
    "tensor_fields": _concat_tensors,
    "prepare": _prepare_concat,
}

declare(
    "Concat",
    concat,
    aliases="concat_v2 concatv2",
    tensorflow="Concat ConcatV2",
    onnx="Concat",
    **_CONCAT,
)
declare(
    "ParallelConcat",
    concat.renamed(
        "ParallelConcat", "Concat, under the name of TensorFlow's op for the first axis."
    ),
    tensorflow="ParallelConcat",
    **_CONCAT,
)
declare("ConcatBp", concat_bp, **_CONCAT)
declare("Stack", stack, aliases="Pack pack", tensorflow="Pack")

declare(
    "Unstack",
    unstack,
    aliases="unpack",
    tensorflow="Unpack",
    differs="An empty axis is an error, since an op has at least one output.",
)
declare(
    "Split",
    split,
    tensorflow="Split",
    also_named={"num_split": "num_splits"},
    prepare=_prepare_split,
)
declare(
    "SplitV",
    split_v,
    tensorflow="SplitV",
    onnx="Split",
    differs="The sizes must add up to the axis, so that no elements are lost unnoticed.",
    i_args="axis",
)
