"""Joining several tensors into one, and splitting one into several."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import Shape, Spec, Value, composite, spec_of
from opwire.ir.params import Axis, Count, Dynamic, Flag, Floats, Ints, ShapeOnly, Values
from opwire.ir.rules import agree, is_known, length, match_shape, position
from opwire.ir.signature import check_count
from opwire.primitives.shape import MOVES, with_size, zeros_like
from opwire.primitives.slicing import Index, along, assemble, extract


@composite(**MOVES, example={"tensors": [[1, 2], [3]]})
def concat(
    arrays: Sequence[Values], axis: Dynamic[Axis] = 0, *, is_dynamic_axis: Flag = False
) -> Value | Spec:
    """The tensors end to end along an axis. A scalar counts as a vector of one."""
    shape, places = _joined(arrays, axis)
    return assemble(arrays, shape, places) if places else spec_of(shape, arrays[0].dtype)


@composite(**MOVES, example={"tensors": [[0, 0], [0], [1, 2, 3]]})
def concat_bp(
    arrays: Sequence[ShapeOnly[Floats]],
    gradient: Floats,
    *,
    axis: Dynamic[Axis] = 0,
    is_dynamic_axis: Flag = False,
) -> Sequence[Value | Spec]:
    """Gradient of Concat, with an output for each of the tensors."""
    shape, places = _joined(arrays, axis)
    match_shape("gradient", gradient, shape, "what was joined")
    if places and is_known(gradient.shape):
        return extract.outputs(gradient, places)
    return [array.spec for array in arrays]


def _joined(arrays: Sequence[Value], axis: Dynamic[Axis]) -> tuple[Shape, list[Index]]:
    """The shape of a concatenation and, once all is known, the index of each tensor in it."""
    shapes = [array.shape or (1,) for array in arrays]
    if (at := position(axis, shapes[0])) is None:
        return _common([(None,) * len(shape) for shape in shapes], "one rank"), []
    common = _common(shapes, f"shapes that differ only along axis {at}", at)
    sizes = [shape[at] for shape in shapes]
    shape = with_size(common, at, None if None in sizes else sum(filter(None, sizes)))
    if not is_known(*shapes):
        return shape, []
    spans = zip(arrays, _spans(sizes), strict=True)
    return shape, [along(at, span if array.ndim else span.start) for array, span in spans]


def _common(shapes: Sequence[Shape], expected: str, at: int | None = None) -> Shape:
    """The shapes merged, with each size that any of them knows. Only the axis `at` may differ."""
    common = shapes[0]
    for k, shape in enumerate(shapes):
        masked = tuple([None if axis == at else n for axis, n in enumerate(shape)])
        if not agree(masked, common):
            raise InvalidArgumentError(
                f"arrays[{k}]: expected {expected}, got {list(shape)} after {list(common)}"
            )
        common = tuple([n if m is None else m for m, n in zip(common, masked, strict=True)])
    return common


def _spans(sizes: Sequence[Any]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


@composite(**MOVES, example={"args": {"axis": 1}, "tensors": [[1, 2], [3, 4]]})
def stack(arrays: Sequence[Values], axis: Axis = 0) -> Value | Spec:
    """Tensors of one shape, side by side along a new axis."""
    shapes, count = [array.shape for array in arrays], len(arrays)
    common = _common(shapes, "one shape")
    at = position(axis, (count, *common)) or 0
    shape = (*common[:at], count, *common[at:])
    if not is_known(*shapes):
        return spec_of(shape, arrays[0].dtype)
    return assemble(arrays, shape, [along(at, k) for k in range(count)])


@composite(**MOVES, example={"tensors": [[[1, 2], [3, 4]]]})
def unstack(x: Values, axis: Axis = 0, *, num: Count | None = None) -> Sequence[Value | Spec]:
    """Each slice along an axis, without that axis.

    `num` is the size of the axis, and is needed only if that is unknown until the run.
    """
    at = position(axis, x.shape) or 0
    count = num if x.shape[at] is None else x.shape[at]
    if count is None or num not in (None, count):
        raise mismatch(f"the size of axis {axis} of {list(x.shape)}", num).within("num")
    check_count("outputs", count)
    if not is_known(x.shape):
        return [spec_of(x.shape[:at] + x.shape[at + 1 :], x.dtype)] * count
    return extract.outputs(x, [along(at, k) for k in range(count)])


@composite(**MOVES, example={"args": {"num_split": 2}, "tensors": [[1, 2, 3, 4]]})
def split(x: Values, num_split: Count, *, axis: Dynamic[Axis] = 0) -> Sequence[Value | Spec]:
    """Pieces of equal size along an axis. As a tensor, the axis may also come before x."""
    at, whole = _split_axis(x, axis)
    check_count("num_split", num_split)
    if whole is not None and whole % num_split:
        raise mismatch(f"a divisor of the axis's size, {whole}", num_split).within("num_split")
    return _pieces(x, at, [whole and whole // num_split] * num_split)


@composite(**MOVES, example={"args": {"sizes": [1, -1]}, "tensors": [[1, 2, 3]]})
def split_v(x: Values, sizes: Dynamic[Ints], *, axis: Dynamic[Axis] = 0) -> Sequence[Value | Spec]:
    """Pieces of the given sizes along an axis, where one -1 stands for whatever is left."""
    at, whole = _split_axis(x, axis)
    check_count("sizes", length(sizes))
    if not isinstance(sizes, tuple):
        return _pieces(x, at, [None] * length(sizes))
    if sizes.count(-1) > 1 or any(n < -1 for n in sizes):
        raise mismatch("none that is negative, but for one -1", list(sizes)).within("sizes")
    rest = None if whole is None else whole - sum(n for n in sizes if n > 0)
    if rest and (rest < 0 or -1 not in sizes):
        raise mismatch(f"a total of the axis's size, {whole}", list(sizes)).within("sizes")
    return _pieces(x, at, [rest if n == -1 else n for n in sizes])


def _split_axis(x: Value, axis: Dynamic[Axis]) -> tuple[int | None, int | None]:
    """The axis counted from the front, and its size."""
    if not x.shape:
        raise mismatch("a tensor with an axis", x.spec).within("x")
    at = position(axis, x.shape)
    return at, None if at is None else x.shape[at]


def _pieces(x: Value, at: int | None, sizes: Sequence[int | None]) -> Sequence[Value | Spec]:
    if at is None or not is_known(x.shape, tuple(sizes)):
        return [spec_of(with_size(x.shape, at, size), x.dtype) for size in sizes]
    return extract.outputs(x, [along(at, span) for span in _spans(sizes)])


def or_zeros(g: Any, out: Any) -> list[Value]:
    """A gradient for each output, even for those on which nothing depends."""
    if isinstance(out, Value):
        return [g]
    return [zeros_like(y) if given is None else given for given, y in zip(g, out, strict=True)]


def _join_gradients(g: Any, out: Any, *inputs: Any, axis: Dynamic[Axis], **attrs: Any) -> Value:
    return concat(or_zeros(g, out), axis, is_dynamic_axis=isinstance(axis, Value))


@concat_bp.defvjp
def _(g: Any, out: Any, arrays: Sequence[Value], gradient: Value, **attrs: Any) -> Grads:
    zeros: Grads = [0] * len(arrays)
    return [*zeros, _join_gradients(g, out, **attrs)]


concat.defvjp(lambda g, out, arrays, **attrs: concat_bp.outputs(arrays, g, **attrs))
stack.defvjp(lambda g, out, arrays, axis: unstack.outputs(g, axis, num=len(arrays)))
unstack.defvjp(lambda g, out, x, axis, num: stack(or_zeros(g, out), axis))
split.defvjp(_join_gradients)
split_v.defvjp(_join_gradients)
