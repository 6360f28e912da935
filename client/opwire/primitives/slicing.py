"""Taking parts of a tensor by NumPy's basic indices, and writing parts into a new one."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, TypeAlias

from opwire.autodiff.backward import Grads
from opwire.core.errors import InvalidArgumentError, InvalidIndexError
from opwire.ir import COMPLEX, KernelCall, Shape, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Axes, Dynamic, Floats, Ints, Mask, ShapeOnly, Values
from opwire.ir.rules import check_axes, check_broadcasts, is_known, length
from opwire.primitives.shape import MATRIX, MOVES, check_loosely, is_one_value, reshaped, shaped_as

Index: TypeAlias = tuple[Any, ...]
"""Integers, slices, None and one Ellipsis, as NumPy takes them."""


def along(axis: int, entry: int | slice) -> Index:
    """The index that applies an entry to one axis, which is counted from the front."""
    return (*[slice(None)] * axis, entry, ...)


@primitive(internal=True, widens=False, **COMPLEX)
def assemble(
    parts: Sequence[Values],
    shape: Shape,
    targets: Sequence[Index | str],
    *,
    sources: Sequence[Index] = (),
    zeroed: bool = False,
) -> Spec:
    """A new tensor, into which each part in turn is broadcast at its target.

    A target is an index, or "diagonal" for the main diagonal of each matrix. The targets must
    cover the result, unless it is `zeroed` first. `sources` pick what is read of each part.
    """
    return spec_of(shape, parts[0].dtype)


@primitive(internal=True, widens=False, **COMPLEX)
def extract(x: Values, indices: Sequence[Index]) -> list[Spec]:
    """A copy of x[index] for each index. As a view, each would keep all of x alive."""
    return [spec_of(indexed_shape(x.shape, index), x.dtype) for index in indices]


def indexed_shape(shape: Shape, index: Index, has_values: bool = True) -> Shape:
    """The shape of x[index]. Unless it `has_values`, only the kind of each entry is known."""
    count = sum(entry is not None and entry is not ... for entry in index)
    if count > len(shape):
        raise InvalidArgumentError(
            f"expected at most {len(shape)} indices for shape {list(shape)}, got {count}"
        )
    result: list[int | None] = []
    sizes = iter(shape)
    for entry in index:
        if entry is None:
            result.append(1)
        elif entry is ...:
            result += islice(sizes, len(shape) - count)
        elif (size := next(sizes)) is None or not has_values:
            result += [None] * isinstance(entry, slice)
        elif isinstance(entry, slice):
            result.append(_slice_length(size, entry))
        elif not -size <= entry < size:
            raise InvalidIndexError(f"index {entry} is outside an axis of size {size}")
    return tuple(result)


def _slice_length(size: int, entry: slice) -> int:
    """`len(range(size)[entry])`, in arithmetic that symbolic sizes can follow."""
    step = entry.step or 1
    low, high = (0, size) if step > 0 else (-1, size - 1)
    start, stop = [
        default if end is None else min(max(end + size if end < 0 else end, low), high)
        for end, default in zip(
            (entry.start, entry.stop), (low, high) if step > 0 else (high, low), strict=True
        )
    ]
    return max(-((start - stop) // step), 0)


def equally_long(**lists: Dynamic[Ints]) -> list[tuple[int, ...]]:
    """The lists, checked to have one length. A list that is still a tensor is filled with 1."""
    if len(set(lengths := list(map(length, lists.values())))) > 1:
        raise InvalidArgumentError(
            f"{', '.join(lists)}: expected lists of one length, got lengths {lengths}"
        )
    return [ints if isinstance(ints, tuple) else (1,) * lengths[0] for ints in lists.values()]


def slice_gradient(x: Value, gradient: Value, index: Index, has_values: bool) -> Value | Spec:
    """Zeros like x, with the gradient at the index. As in ND4J, one value may stand for all."""
    shape = indexed_shape(x.shape, index, has_values)
    if is_one_value(gradient):
        shape = ()
    else:
        check_loosely("gradient", gradient, shape, "the slice")
    if not (has_values and is_known(x.shape, gradient.shape)):
        return x.spec
    return assemble([reshaped(gradient, shape)], x.shape, [index], zeroed=True)


@primitive(
    **MOVES,
    example={"args": {"begin": [3], "end": [0], "strides": [-2]}, "tensors": [[1, 2, 3, 4]]},
)
def strided_slice(
    x: Values,
    begin: Dynamic[Ints],
    end: Dynamic[Ints],
    strides: Dynamic[Ints] = (),
    *,
    begin_mask: Mask = 0,
    ellipsis_mask: Mask = 0,
    end_mask: Mask = 0,
    new_axis_mask: Mask = 0,
    shrink_axis_mask: Mask = 0,
) -> KernelCall:
    """x[begin:end:strides] along each axis, with masks for NumPy's other kinds of index.

    Without strides, each is 1.
    """
    masks = begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask
    index = _strided_index(begin, end, strides, masks)
    shape = indexed_shape(x.shape, index, is_known(begin, end, strides))
    return KernelCall(spec_of(shape, x.dtype), index=index)


@composite(
    **MOVES,
    example={"args": {"begin": [0], "end": [3], "strides": [2]}, "tensors": [[0, 0, 0], [5, 6]]},
)
def strided_slice_bp(
    x: ShapeOnly[Floats],
    gradient: Floats,
    begin: Dynamic[Ints],
    end: Dynamic[Ints],
    strides: Dynamic[Ints] = (),
    *,
    begin_mask: Mask = 0,
    ellipsis_mask: Mask = 0,
    end_mask: Mask = 0,
    new_axis_mask: Mask = 0,
    shrink_axis_mask: Mask = 0,
) -> Value | Spec:
    """Gradient of StridedSlice."""
    masks = begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask
    index = _strided_index(begin, end, strides, masks)
    return slice_gradient(x, gradient, index, is_known(begin, end, strides))


strided_slice.defvjp(lambda g, out, x, **attrs: strided_slice_bp(x, g, **attrs))


@strided_slice_bp.defvjp
def _(g: Value, out: Value, x: Value, gradient: Value, **attrs: Any) -> Grads:
    return [0, shaped_as(strided_slice(g, **attrs), gradient)]


@composite(
    **MOVES, example={"args": {"begin": [0], "end": [3], "strides": [2]}, "tensors": [[1, 2, 3], 9]}
)
def strided_assign(
    x: Values,
    value: Values,
    begin: Dynamic[Ints],
    end: Dynamic[Ints],
    strides: Dynamic[Ints] = (),
    *,
    begin_mask: Mask = 0,
    ellipsis_mask: Mask = 0,
    end_mask: Mask = 0,
    new_axis_mask: Mask = 0,
    shrink_axis_mask: Mask = 0,
) -> Value | Spec:
    """x, with the value broadcast to the part that StridedSlice would read."""
    masks = begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask
    index, has_values = _strided_index(begin, end, strides, masks), is_known(begin, end, strides)
    shape = indexed_shape(x.shape, index, has_values)
    extra = max(value.ndim - len(shape), 0)  # As in NumPy, it may have more axes of size 1.
    check_broadcasts("value", value.shape, (1,) * extra + shape)
    if not (has_values and is_known(x.shape, value.shape)):
        return x.spec
    return assemble([x, reshaped(value, value.shape[extra:])], x.shape, [(...,), index])


@strided_assign.defvjp
def _(g: Value, out: Value, x: Value, value: Value, **attrs: Any) -> Grads:
    part = strided_slice(g, **attrs)
    return [strided_assign(g, 0, **attrs), part[(None,) * max(value.ndim - part.ndim, 0)]]


def _strided_index(
    begin: Dynamic[Ints], end: Dynamic[Ints], strides: Dynamic[Ints], masks: Sequence[int]
) -> Index:
    """Bit k of a mask is about entry k of the lists, as in TensorFlow."""
    if length(strides):
        lists = equally_long(begin=begin, end=end, strides=strides)
    else:
        lists = [*equally_long(begin=begin, end=end), (1,) * length(begin)]
    index: list[Any] = []
    for k, (start, stop, step) in enumerate(zip(*lists, strict=True)):
        no_start, is_ellipsis, no_stop, is_new_axis, shrinks = [mask >> k & 1 for mask in masks]
        if is_ellipsis:
            index.append(...)
        elif is_new_axis:
            index.append(None)
        elif shrinks:
            index.append(start)
        elif step:
            index.append(slice(None if no_start else start, None if no_stop else stop, step))
        else:
            raise InvalidArgumentError("strides: expected no stride of 0")
    if index.count(...) > 1:
        raise InvalidArgumentError("ellipsis_mask: expected one ellipsis at most")
    return tuple(index) if ... in index else (*index, ...)


@composite(**MOVES, example={"args": {"axis": [1]}, "tensors": [MATRIX]})
def reverse(x: Values, axis: Dynamic[Axes] = ()) -> Value | Spec:
    """x backwards along each of the axes. With no axis, it is x as it is."""
    check_axes(axis, x.shape)
    if not isinstance(axis, tuple):
        return x.spec
    steps = [-1 if k in axis or k - x.ndim in axis else 1 for k in range(x.ndim)]
    return x[tuple([slice(None, None, step) for step in steps])] if axis else x


reverse.defvjp(lambda g, out, x, axis: reverse(g, axis))
