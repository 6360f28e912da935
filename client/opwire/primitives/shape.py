"""Reshaping, permuting and broadcasting, which give views, and a tensor's shape as a tensor."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from opwire.core.dtypes import BOOL, INT64, NAMES, DType, float_limits, is_float
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.symint import maximum
from opwire.ir import (
    COMPLEX,
    KernelCall,
    Shape,
    Spec,
    Value,
    by_name,
    composite,
    constant,
    primitive,
    spec_of,
)
from opwire.ir.params import Axes, Axis, DTypeName, Dynamic, Ints, Numbers, Shaped, Values
from opwire.ir.rules import (
    agree_loosely,
    check_axes,
    check_broadcasts,
    check_scalar,
    dimensions,
    is_known,
    length,
    match_shape,
    position,
)

MOVES: dict[str, Any] = {"linear": True, "widens": False, **COMPLEX}
"""The traits of an op that only moves or repeats elements."""
MATRIX = [[1, 2, 3], [4, 5, 6]]

_reduce_sum = by_name("reduce_sum")


@composite(widens=False, **COMPLEX)
def identity(x: Values) -> Value:
    """x itself."""
    return x


@composite(widens=False, **COMPLEX)
def stop_gradient(x: Values) -> Value:
    """x itself, which gradients then take for a constant."""
    return x


stop_gradient.defvjp(lambda g, out, x: 0)


@primitive(**MOVES, example={"args": {"shape": [2, -1]}, "tensors": [[1, 2, 3, 4]]})
def reshape(x: Values, shape: Dynamic[Ints] = (), *, order: Literal["c", "f"] = "c") -> KernelCall:
    """The same elements in another shape, where one -1 stands for whatever is left."""
    with Naming("shape"):
        sizes = _resolved(shape, x) if isinstance(shape, tuple) else dimensions(shape)
        return KernelCall(_holding(x, sizes), shape=sizes, order=order)


@reshape.defvjp
def _(g: Value, out: Value, x: Value, *, shape: Dynamic[Ints], order: str) -> Value:
    return reshape_as(g, x) if order == "c" else reshape_as(g.T, x.T).T


def _resolved(shape: tuple[int, ...], x: Value) -> Shape:
    """The shape with its -1 worked out."""
    if shape.count(-1) > 1 or any(n < -1 for n in shape):
        raise mismatch("dimensions that are not negative, but for one -1", list(shape))
    # As in ND4J, an empty axis on each side cancels out.
    size = math.prod(filter(None, x.shape)) if 0 in shape else x.size
    rest = None if None in x.shape else size // math.prod(n for n in shape if n > 0)
    return tuple([rest if n == -1 else n for n in shape])


def _holding(x: Value, shape: Shape) -> Spec:
    spec = spec_of(shape, x.dtype)
    if is_known(x.shape, shape) and spec.size != x.size:
        raise InvalidArgumentError(
            f"expected a shape that holds the {x.size} elements of {list(x.shape)}, "
            f"got {list(shape)}"
        )
    return spec


def reshaped(x: Value, shape: Iterable[int | None]) -> Value:
    """`reshape` to a shape that is known, with no new node if x already has that shape."""
    shape = tuple(shape)
    return x if shape == x.shape else reshape(x, shape)


def _reshaped_once_known(x: Value, shape: Shape) -> Value | Spec:
    """x in a new shape, or only its spec while a size is unknown."""
    spec = _holding(x, shape)
    return reshaped(x, shape) if is_known(x.shape, shape) else spec


@composite(name="reshapeas", **MOVES, example={"tensors": [[1, 2], [[0], [0]]]})
def reshape_as(x: Values, y: Shaped) -> Value | Spec:
    """The elements of x in the shape of y."""
    return _reshaped_once_known(x, y.shape)


@composite(**MOVES, example={"args": {"axis": 1}, "tensors": [[1, 2, 3]]})
def expand_dims(x: Values, axis: Dynamic[Axes]) -> Value | Spec:
    """x with a new axis of size 1 at each of these places in the result."""
    rank = x.ndim + length(axis)
    if not isinstance(axis, tuple):
        return spec_of((None,) * rank, x.dtype)
    check_axes(axis, (*x.shape, *[1] * len(axis)))
    shape = list(x.shape)
    for at in sorted(k % rank for k in axis):
        shape.insert(at, 1)
    return _reshaped_once_known(x, tuple(shape))


@composite(**MOVES, example={"tensors": [[[1], [2], [3]]]})
def squeeze(x: Values, axis: Dynamic[Axes] = ()) -> Value | Spec:
    """x without these axes of size 1, or without all such axes if none is given."""
    shape, count = x.shape, length(axis)
    if not shape and isinstance(axis, tuple) and axis in [(0,), (-1,)]:  # As in ND4J and NumPy.
        return x
    if not count and None not in shape:
        return reshaped(x, [n for n in shape if n != 1])
    check_axes(axis, shape)
    named = [k % x.ndim for k in axis] if isinstance(axis, tuple) else []
    if not 0 < count <= x.ndim or any(shape[k] not in (1, None) for k in named):
        raise mismatch(f"axes of size 1 in {list(shape)}", axis).within("axis")
    if not named:
        return spec_of((None,) * (x.ndim - count), x.dtype)
    return _reshaped_once_known(x, tuple([n for k, n in enumerate(shape) if k not in named]))


@composite(**MOVES, example={"tensors": [[[[1, 2], [3, 4]]]]})
def flatten_2d(x: Values, axis: Axis = 1) -> Value | Spec:
    """x as a matrix, whose columns span the axes from `axis` on."""
    if abs(axis) > x.ndim:
        raise mismatch(f"an axis from {-x.ndim} to {x.ndim}", axis).within("axis")
    return _reshaped_once_known(x, (size_of(x.shape[:axis]), size_of(x.shape[axis:])))


reshape_as.defvjp(lambda g, out, x, y: [reshape_as(g, x), 0])
for _op in expand_dims, squeeze, flatten_2d:
    _op.defvjp(lambda g, out, x, axis: reshape_as(g, x))


@primitive(**MOVES, example={"args": {"permute_dims": [1, 0]}, "tensors": [MATRIX]})
def permute(x: Values, permute_dims: Dynamic[Axes] = ()) -> KernelCall | Spec:
    """x with its axes in the given order, or reversed if none is given."""
    if not x.shape and isinstance(permute_dims, tuple) and permute_dims == (0,):  # As in ND4J.
        permute_dims = ()
    if length(permute_dims) not in (0, x.ndim):
        raise mismatch(f"each of {x.ndim} axes", permute_dims).within("permute_dims")
    check_axes(permute_dims, x.shape)
    if not isinstance(permute_dims, tuple):
        return spec_of((None,) * x.ndim, x.dtype)
    order = [axis % x.ndim for axis in permute_dims] or [*reversed(range(x.ndim))]
    return KernelCall(spec_of(tuple([x.shape[axis] for axis in order]), x.dtype), order=order)


@permute.defvjp
def _(g: Value, out: Value, x: Value, *, permute_dims: Dynamic[Axes]) -> Value:
    if not (length(permute_dims) and x.ndim):
        return g.T
    if isinstance(permute_dims, tuple):
        return permute(g, np.argsort([axis % x.ndim for axis in permute_dims]))
    # Where each axis went is the place at which the order names it.
    order, axes = permute_dims.reshape(-1).astype(INT64) % x.ndim, np.arange(x.ndim)
    return permute(g, ((order == axes[:, None]) * axes).sum(1))


def permuted(x: Value, order: Iterable[int]) -> Value:
    """`permute`, with no new node if the axes are already in that order."""
    order = list(order)
    return x if order == sorted(order) else permute(x, order)


@primitive(**MOVES, example={"args": {"shape": [2, 3]}, "tensors": [[1, 2, 3]]})
def broadcast_to(x: Values, shape: Dynamic[Ints] = ()) -> Spec:
    """x repeated to fill a shape."""
    with Naming("shape"):
        spec = spec_of(dimensions(shape), x.dtype)
    check_broadcasts("x", x.shape, spec.shape)
    return spec


@composite(**MOVES, example={"tensors": [[1, 2], [[0, 0], [0, 0]]]})
def broadcast_as(x: Values, y: Shaped) -> Value | Spec:
    """x repeated to fill the shape of y."""
    check_broadcasts("x", x.shape, y.shape)
    if not is_known(x.shape, y.shape):
        return spec_of(y.shape, x.dtype)
    return x if x.shape == y.shape else broadcast_to(x, y.shape)


@composite(**MOVES, example={"tensors": [[[1, 2], [3, 4]], [0, 0]]})
def sum_as(x: Numbers, y: Shaped) -> Value | Spec:
    """x summed over the axes along which the shape of y would be broadcast to its own."""
    check_broadcasts("y", y.shape, x.shape)
    if not is_known(x.shape, y.shape):
        return spec_of(y.shape, x.dtype)
    aligned = (1,) * (x.ndim - y.ndim) + y.shape
    if axes := [axis for axis, n in enumerate(aligned) if n != x.shape[axis]]:
        x = _reduce_sum(x, axis=axes, keep_dims=x.ndim == y.ndim)
    return reshaped(x, y.shape)


broadcast_to.defvjp(lambda g, out, x, shape: sum_as(g, x))
broadcast_as.defvjp(lambda g, out, x, y: [g, 0])
sum_as.defvjp(lambda g, out, x, y: [broadcast_as(g, x), 0])


@composite(example={"tensors": [MATRIX]})
def shape_of(x: Shaped, *, dtype: DTypeName = INT64) -> Value | Spec:
    """The size of each axis."""
    if dtype == BOOL:
        raise InvalidArgumentError("dtype: expected a dtype of numbers, got bool")
    longest = maximum(0, *filter(None, x.shape))
    check_scalar("x's shape", longest, dtype)
    if is_float(dtype) and longest > 2 ** (float_limits(dtype).nmant + 1):
        raise mismatch(f"one that counts up to {longest}", NAMES[dtype]).within("dtype")
    return constant(x.shape, dtype) if is_known(x.shape) else spec_of((x.ndim,), dtype)


@composite(example={"tensors": [MATRIX]})
def size(x: Shaped) -> Value | Spec:
    """The number of elements."""
    return _count(size_of(x.shape))


@composite(example={"args": {"axis": -1}, "tensors": [MATRIX]})
def size_at(x: Shaped, axis: Dynamic[Axis]) -> Value | Spec:
    """The size of one axis."""
    at = position(axis, x.shape)
    return _count(None if at is None else x.shape[at])


def axis_size(x: Value, axis: int) -> int | Value:
    """A number if it is known, and otherwise a tensor."""
    known = x.shape[axis]
    return size_at(x, axis) if known is None else known


def _count(count: int | None) -> Value | Spec:
    return spec_of((), INT64) if count is None else constant(count, INT64)


def zeros_like(x: Value, dtype: DType | None = None) -> Value:
    """Zeros in the shape of x, as a broadcast view. `zeros_as` would allocate them."""
    return broadcast_as(np.zeros((), x.dtype if dtype is None else dtype), x)


def ones_like(x: Value, dtype: DType | None = None) -> Value:
    return broadcast_as(np.ones((), x.dtype if dtype is None else dtype), x)


def matched(name: str, x: Value, like: Value, whose: str) -> Value:
    """x, which must have the other's shape. What is unknown now is left for the run to check."""
    match_shape(name, x, like.shape, whose)
    return reshape_as(x, like) if None in (*x.shape, *like.shape) else x


def size_of(sizes: Iterable[int | None]) -> int | None:
    """Their product, or None if any is unknown."""
    total = 1
    for n in sizes:
        if n is None:
            return None
        total *= n
    return total


def with_size(shape: Shape, at: int | None, size: int | None) -> Shape:
    """The shape with another size along an axis. If that axis is unknown, so is every size."""
    return (None,) * len(shape) if at is None else (*shape[:at], size, *shape[at + 1 :])


def is_one_value(x: Value) -> bool:
    return all(n == 1 for n in x.shape)


def check_loosely(name: str, gradient: Value, shape: Shape, whose: str) -> None:
    """ND4J's `_bp` ops also take a gradient that is flat, or has other axes of size 1."""
    if not agree_loosely(gradient.shape, shape):
        match_shape(name, gradient, shape, whose)


def shaped_as(x: Value, gradient: Value) -> Value:
    """x in the shape of a `_bp` op's gradient input. If that is one value, x is summed."""
    return reshape_as(x.sum() if is_one_value(gradient) else x, gradient)
