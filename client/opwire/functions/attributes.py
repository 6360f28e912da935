"""NumPy's functions for what are also an array's attributes and methods."""

from typing import Any

from opwire.functions.arguments import dtype_or, sizes
from opwire.functions.manipulation import atleast_1d
from opwire.ir import Value

__all__ = ["ascontiguousarray", "copy", "ndim", "shape", "size"]


def shape(x: Value, /) -> tuple[int, ...]:
    """The size of each axis."""
    return sizes(x)


def ndim(x: Value, /) -> int:
    """The number of axes."""
    return x.ndim


def size(x: Value, /, axis: int | None = None) -> int:
    """The number of elements, in all or along an axis."""
    return x.size if axis is None else sizes(x)[axis]


def copy(x: Value, /, order: str = "K") -> Value:
    """A copy, which shares the elements on the server until either array is written."""
    return x


def ascontiguousarray(x: Value, /, dtype: Any = None) -> Value:
    """A copy with at least one axis."""
    vector: Value = atleast_1d(x)
    return vector.astype(dtype_or(dtype, x.dtype))
