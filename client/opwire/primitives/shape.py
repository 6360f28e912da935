"""The same elements in another shape, or with their axes in another order."""

from collections.abc import Iterable

import numpy as np

from opwire.core.dtypes import DType
from opwire.core.spec import Shape
from opwire.ir.definition import by_name
from opwire.ir.node import Value
from opwire.ir.rules import agree_loosely, match_shape

reshape_as, broadcast_as, sum_as = by_name("reshapeas"), by_name("broadcast_as"), by_name("sum_as")
identity, stop_gradient, permute = by_name("identity"), by_name("stop_gradient"), by_name("permute")


def zeros_like(x: Value, dtype: DType | None = None) -> Value:
    """A view, which unlike `zeros_as` writes nothing."""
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
    for size in sizes:
        if size is None:
            return None
        total *= size
    return total


def with_size(shape: Shape, at: int | None, size: int | None) -> Shape:
    """The shape with another size along an axis. If that axis is unknown, so is every size."""
    return (None,) * len(shape) if at is None else (*shape[:at], size, *shape[at + 1 :])


def is_one_value(x: Value) -> bool:
    return set(x.shape) <= {1}


def check_loosely(name: str, gradient: Value, shape: Shape, whose: str) -> None:
    """ND4J's `_bp` ops also take a gradient that is flat, or has other axes of size 1."""
    if not agree_loosely(gradient.shape, shape):
        match_shape(name, gradient, shape, whose)


def shaped_as(x: Value, gradient: Value) -> Value:
    """From an output's shape back to its gradient's, where one value may have stood for all."""
    return reshape_as(x.sum() if is_one_value(gradient) else x, gradient)
