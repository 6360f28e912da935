"""Arithmetic on sizes, for formulas. A size is a number if it is known, and otherwise a tensor."""

import math
from typing import Any

from opwire.core.dtypes import INT64
from opwire.core.errors import mismatch
from opwire.ir import Shape, Value
from opwire.primitives.arithmetic import maximum
from opwire.primitives.creation import arange
from opwire.primitives.joining import stack
from opwire.primitives.shape import axis_size


def sizes_of(x: Value) -> list[Any]:
    return [axis_size(x, axis) for axis in range(x.ndim)]


def shape_from(*sizes: int | Value) -> Any:
    """A shape, which is a tensor if any size is."""
    return stack(sizes) if any(isinstance(size, Value) for size in sizes) else sizes


def area_of(x: Value) -> Any:
    """How many pixels each image of [batch, *spatial, channels] has."""
    return math.prod(sizes_of(x)[1:-1])


def at_least_one(size: int | Value) -> Any:
    return maximum(size, 1) if isinstance(size, Value) else max(size, 1)


def counting(count: int | Value, trailing_axes: int = 0) -> Value:
    """The integers below a count, followed by axes of size 1."""
    return arange(0, count, dtype=INT64)[(..., *[None] * trailing_axes)]


def known(name: str, sizes: Shape) -> tuple[int, ...]:
    """Sizes that an op cannot do without as it is built."""
    if None in sizes:
        raise mismatch("sizes that are known as the graph is built", list(sizes)).within(name)
    return tuple([size or 0 for size in sizes])
