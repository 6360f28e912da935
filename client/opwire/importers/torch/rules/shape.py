"""Rules for the ops that create, reshape, slice, join and pad tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire.composites.rearranging import roll
from opwire.composites.sizes import counting, shape_from, sizes_of
from opwire.core.dtypes import DType
from opwire.importers.base import UnsupportedError
from opwire.importers.torch.rules.table import add_rules, cast, rule
from opwire.ir import Value
from opwire.primitives.comparison import where
from opwire.primitives.creation import arange
from opwire.primitives.indexing import gather
from opwire.primitives.joining import concat, split_v, stack, unstack
from opwire.primitives.padding import pad
from opwire.primitives.repeating import tile
from opwire.primitives.shape import (
    axis_size,
    broadcast_as,
    broadcast_to,
    expand_dims,
    permuted,
    reshape,
    reshape_as,
    squeeze,
    stop_gradient,
)
from opwire.primitives.slicing import along, reverse, strided_slice

END = 2**63 - 1
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def is_number(size: Any, number: int) -> bool:
    """Whether a size is known to be this number."""
    return isinstance(size, int) and size == number


def moved(x: Value, source: int, destination: int) -> Value:
    """x with one axis in another place."""
    if not x.ndim:
        raise UnsupportedError("a tensor with no axes")
    order = list(range(x.ndim))
    order.insert(destination % x.ndim, order.pop(source))
    return permuted(x, order)


@rule("view.default reshape _unsafe_view")
def reshaped(x: Value, sizes: Sequence[Any]) -> Value:
    """A lone size that only a run knows is left for `reshape` to work out."""
    known = [n for n in sizes if isinstance(n, int)]
    if len(known) == len(sizes) - 1 and all(n > 0 for n in known):
        sizes = [n if isinstance(n, int) else -1 for n in sizes]
    return reshape(x, shape_from(*sizes))


@rule("flatten.using_ints")
def flatten(x: Value, start: int, end: int) -> Value:
    sizes = sizes_of(x) or [1]
    first, last = start % len(sizes), end % len(sizes)
    total = sizes[first]
    for size in sizes[first + 1 : last + 1]:
        total *= size
    return reshaped(x, [*sizes[:first], total, *sizes[last + 1 :]])


@rule("unflatten.int")
def unflatten(x: Value, axis: int, sizes: Sequence[Any]) -> Value:
    own, at = sizes_of(x), axis % x.ndim
    return reshaped(x, [*own[:at], *sizes, *own[at + 1 :]])


@rule("squeeze")
def squeezed(x: Value, axes: int | Sequence[int] | None = None) -> Value:
    """An axis whose size is dynamic stays, as it did when PyTorch traced it."""
    named = range(x.ndim) if axes is None or not x.ndim else np.ravel(axes).tolist()
    return squeeze(x, ones) if (ones := [k for k in named if x.shape[k] == 1]) else x


@rule("transpose.int")
def transposed(x: Value, first: int, second: int) -> Value:
    order = list(range(x.ndim))
    if order:
        order[first], order[second] = order[second], order[first]
    return permuted(x, order)


@rule("expand")
def expand(x: Value, sizes: Sequence[Any]) -> Value:
    shape = [axis_size(x, k) if is_number(n, -1) else n for k, n in enumerate(sizes, -len(sizes))]
    return broadcast_to(x, shape_from(*shape))


@rule("slice.Tensor")
def sliced(x: Value, axis: int, start: Any, end: Any, step: Any = 1) -> Value:
    start, end = 0 if start is None else start, END if end is None else end
    if is_number(start, 0) and is_number(end, END) and is_number(step, 1):
        return x
    before = axis % x.ndim
    lists = ([whole] * before + [own] for whole, own in [(0, start), (END, end), (1, step)])
    return strided_slice(x, *[shape_from(*entries) for entries in lists])


@rule("select.int")
def select(x: Value, axis: int, index: Any) -> Value:
    return x[along(axis % x.ndim, index)] if isinstance(index, int) else gather(x, index, axis=axis)


@rule("cat")
def concatenated(parts: Sequence[Value], axis: int, *, dtype: DType) -> Value:
    """PyTorch skips empty vectors, whatever the rank of the other parts."""
    kept = [x.astype(dtype) for x in parts if x.shape != (0,)]
    return concat(kept, axis) if kept else parts[0]


@rule("split.Tensor")
def split(x: Value, size: Any, axis: int) -> Sequence[Value]:
    if (whole := x.shape[axis]) is None or not isinstance(size, int):
        raise UnsupportedError("along an axis of a dynamic size; give the parts' sizes as a list")
    sizes = [min(size, whole - start) for start in range(0, whole, size or 1)]
    return split_v.outputs(x, sizes or [0], axis=axis)


@rule("pad")
def padded(x: Value, margins: Sequence[Any], mode: str, value: float | None = None) -> Value:
    """PyTorch lists the margins from the last axis backwards."""
    pairs = [margins[k : k + 2] for k in reversed(range(0, len(margins), 2))]
    flat = [0, 0] * (x.ndim - len(pairs)) + [n for pair in pairs for n in pair]
    return pad(x, shape_from(*flat), mode=_PAD_MODES[mode], pad_value=(value or 0) + 0)


@rule("repeat")
def repeat(x: Value, counts: Sequence[Any]) -> Value:
    return tile(x[(None,) * (len(counts) - x.ndim)], shape_from(*counts))


def _triangle(x: Value, diagonal: Any, is_upper: bool) -> Value:
    offsets = counting(axis_size(x, -1)) - counting(axis_size(x, -2), 1)
    return where(offsets >= diagonal if is_upper else offsets <= diagonal, x, cast(0, x.dtype))


@rule("full")
def full(sizes: Sequence[Any], value: Any, *, dtype: DType) -> Value:
    return broadcast_to(cast(value, dtype), shape_from(*sizes))


@rule("full_like fill")
def full_like(x: Value, value: Any, *, dtype: DType) -> Value:
    return broadcast_as(cast(value, dtype), x)


@rule("arange")
def progression(*numbers: Any, dtype: DType) -> Value:
    return arange(*(numbers if len(numbers) > 1 else (0, *numbers)), dtype=dtype)


add_rules(
    {
        "alias clone contiguous lift_fresh_copy to _to_copy type_as": lambda x, *_: x,
        "detach": lambda x: stop_gradient(x),
        "view_as reshape_as": lambda x, like: reshape_as(x, like),
        "expand_as": lambda x, like: broadcast_as(x, like),
        "copy": lambda x, source: broadcast_as(source, x),
        "unsqueeze": lambda x, axis: expand_dims(x, axis),
        "permute": lambda x, order: permuted(x, [axis % x.ndim for axis in order]),
        "t": lambda x: x.T,
        "stack": lambda parts, axis, *, dtype: stack([x.astype(dtype) for x in parts], axis),
        "unbind.int": lambda x, axis: unstack.outputs(x, axis),
        "split_with_sizes": lambda x, sizes, axis: split_v.outputs(
            x, shape_from(*sizes), axis=axis
        ),
        "flip": lambda x, axes: reverse(x, axes) if x.ndim else x,
        "roll": lambda x, shifts, axes: roll(x, shape_from(*shifts), axes),
        "constant_pad_nd": lambda x, margins, value: padded(x, margins, "constant", value),
        "triu": lambda x, diagonal: _triangle(x, diagonal, is_upper=True),
        "tril": lambda x, diagonal: _triangle(x, diagonal, is_upper=False),
        "scalar_tensor": lambda value, *, dtype: cast(value, dtype),
        "zeros empty": lambda sizes, *, dtype: full(sizes, 0, dtype=dtype),
        "ones": lambda sizes, *, dtype: full(sizes, 1, dtype=dtype),
        "new_zeros new_empty": lambda _, sizes, *, dtype: full(sizes, 0, dtype=dtype),
        "new_ones": lambda _, sizes, *, dtype: full(sizes, 1, dtype=dtype),
        "new_full": lambda _, sizes, value, *, dtype: full(sizes, value, dtype=dtype),
        "zeros_like empty_like": lambda x, *, dtype: full_like(x, 0, dtype=dtype),
        "ones_like": lambda x, *, dtype: full_like(x, 1, dtype=dtype),
    }
)
