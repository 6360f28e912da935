"""Taking part of a tensor, and the gradients of that."""

from collections.abc import Sequence
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import Spec, Value, composite, spec_of
from opwire.ir.params import Dynamic, Floats, Ints, ShapeOnly, Values
from opwire.ir.rules import is_known, length
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare
from opwire.primitives import slicing
from opwire.primitives.shape import MATRIX, MOVES, shaped_as
from opwire.primitives.slicing import Index, equally_long, indexed_shape, slice_gradient


@composite(
    name="slice", **MOVES, example={"args": {"begin": [0, 1], "size": [-1, 2]}, "tensors": [MATRIX]}
)
def sized_slice(x: Values, begin: Dynamic[Ints] = (), size: Dynamic[Ints] = ()) -> Value | Spec:
    """`size` elements from `begin` on, along each axis. A size of -1 takes all that are left."""
    index = _index(x, begin, size)
    if is_known(x.shape, begin, size):
        return x[index]
    return spec_of(indexed_shape(x.shape, index, is_known(begin, size)), x.dtype)


@composite(**MOVES, example={"args": {"begin": [1], "size": [2]}, "tensors": [[0] * 4, [5, 6]]})
def slice_bp(
    x: ShapeOnly[Floats], gradient: Floats, begin: Dynamic[Ints] = (), size: Dynamic[Ints] = ()
) -> Value | Spec:
    """Gradient of Slice."""
    return slice_gradient(x, gradient, _index(x, begin, size), is_known(begin, size))


sized_slice.defvjp(lambda g, out, x, **attrs: slice_bp(x, g, **attrs))


@slice_bp.defvjp
def _(g: Value, out: Value, x: Value, gradient: Value, **attrs: Any) -> Grads:
    return [0, shaped_as(sized_slice(g, **attrs), gradient)]


def _index(x: Value, begin: Dynamic[Ints], size: Dynamic[Ints]) -> Index:
    starts, counts = equally_long(begin=begin, size=size)
    if len(starts) != x.ndim:
        raise mismatch(f"an entry for each of {x.ndim} axes", list(starts)).within("begin")
    index = []
    for start, count, room in zip(starts, counts, x.shape, strict=True):
        overruns = is_known(begin, size) and room is not None and start + max(count, 0) > room
        if start < 0 or count < -1 or overruns:
            raise InvalidArgumentError(
                f"expected a slice inside {list(x.shape)}, "
                f"got begin {list(starts)} and size {list(counts)}"
            )
        index.append(slice(start, None if count == -1 else start + count))
    return tuple(index)


def _split(values: Sequence[Any], *names: str) -> Fields:
    """ND4J lays lists of one length end to end."""
    count, surplus = divmod(len(values), len(names))
    if surplus:
        raise mismatch(f"as many entries for each of {', '.join(names)}", values).within("iArgs")
    return {name: values[k * count : (k + 1) * count] for k, name in enumerate(names) if count}


def _read_slice(convention: Convention, lists: Lists, count: int) -> Fields:
    return _split(lists.get(I_ARGS, ()), "begin", "size")


def _read_strided(convention: Convention, lists: Lists, count: int) -> Fields:
    values = lists.get(I_ARGS, ())
    masks = convention.read_regular({I_ARGS: values[:5]})
    return masks | _split(values[5:], "begin", "end", "strides")


def _write_strided(convention: Convention, args: Fields) -> Lists:
    strides = args["strides"] if length(args["strides"]) else (1,) * length(args["begin"])
    return convention.write_regular(args | {"strides": strides})


_STRIDED: dict[str, Any] = {
    "i_args": "begin_mask ellipsis_mask end_mask new_axis_mask shrink_axis_mask",
    "read_lists": _read_strided,
    "write_lists": _write_strided,
}

declare(
    "Slice",
    sized_slice,
    tensorflow="Slice",
    differs="Half of iArgs are `begin` and half `size`, so a surplus entry is an error.",
    read_lists=_read_slice,
)
declare("SliceBp", slice_bp, tensors="x begin size gradient", read_lists=_read_slice)
declare(
    "StridedSlice",
    slicing.strided_slice,
    aliases="stridedslice",
    tensorflow="StridedSlice",
    differs="As in NumPy, ends past an axis are clamped, an empty slice keeps its axes, and a "
    "negative stride goes backwards, where ND4J loses that axis's range.",
    **_STRIDED,
)
declare("StridedSliceBp", slicing.strided_slice_bp, **_STRIDED)
declare("StridedAssign", slicing.strided_assign, **_STRIDED)
