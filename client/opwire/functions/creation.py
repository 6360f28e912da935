"""New arrays. They are made on the server, and one of a single value is only a broadcast."""

import operator
from typing import Any, Literal

from opwire.core.dtypes import BOOL, FLOAT64, INT64
from opwire.core.errors import mismatch
from opwire.functions.arguments import Ints, as_value, dtype_or, sizes
from opwire.functions.manipulation import broadcast_arrays, broadcast_to
from opwire.functions.promotion import Operand, converted, result_type
from opwire.ir import Value, constant
from opwire.ir.indexing import updated
from opwire.ir.rules import check_ndim
from opwire.primitives import creation, diagonal
from opwire.primitives.comparison import where
from opwire.primitives.exponential import exp, log
from opwire.primitives.power import power
from opwire.primitives.rounding import floor
from opwire.primitives.scan import cumprod

__all__ = [
    "arange",
    "diag",
    "diagflat",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "geomspace",
    "identity",
    "linspace",
    "logspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tri",
    "tril",
    "triu",
    "vander",
    "zeros",
    "zeros_like",
]


def full(shape: Ints, fill_value: Operand, dtype: Any = None) -> Value:
    """An array of one value, or of an array that is broadcast."""
    if dtype is not None and isinstance(fill_value, int | float | complex):
        return broadcast_to(constant(fill_value, dtype_or(dtype, FLOAT64)), shape)
    value = as_value(fill_value)
    return broadcast_to(value.astype(dtype_or(dtype, value.dtype)), shape)


def zeros(shape: Ints, dtype: Any = None) -> Value:
    """An array of zeros."""
    return full(shape, 0, dtype=dtype_or(dtype, FLOAT64))


def ones(shape: Ints, dtype: Any = None) -> Value:
    """An array of ones."""
    return full(shape, 1, dtype=dtype_or(dtype, FLOAT64))


def empty(shape: Ints, dtype: Any = None) -> Value:
    """An array whose elements are yet to be assigned."""
    return zeros(shape, dtype)


def full_like(
    x: Value, /, fill_value: Operand, dtype: Any = None, *, shape: Ints | None = None
) -> Value:
    """An array of one value, with the shape and dtype of x."""
    return full(sizes(x) if shape is None else shape, fill_value, dtype=dtype_or(dtype, x.dtype))


def zeros_like(x: Value, /, dtype: Any = None, *, shape: Ints | None = None) -> Value:
    """Zeros, with the shape and dtype of x."""
    return full_like(x, 0, dtype=dtype, shape=shape)


def ones_like(x: Value, /, dtype: Any = None, *, shape: Ints | None = None) -> Value:
    """Ones, with the shape and dtype of x."""
    return full_like(x, 1, dtype=dtype, shape=shape)


def empty_like(x: Value, /, dtype: Any = None, *, shape: Ints | None = None) -> Value:
    """An array with the shape and dtype of x, whose elements are yet to be assigned."""
    return zeros_like(x, dtype, shape=shape)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
) -> Value:
    """start, start + step and so on, up to but not including stop. One number is the stop."""
    numbers = (0, start, step) if stop is None else (start, stop, step)
    is_whole = all(isinstance(n, int) for n in numbers)
    wanted = dtype_or(dtype, INT64 if is_whole else FLOAT64)
    if wanted.kind == "c" or (wanted.kind in "iu" and not is_whole):
        return creation.arange(*numbers, dtype=FLOAT64).astype(wanted)
    return creation.arange(*numbers, dtype=wanted)


def linspace(
    start: Operand, stop: Operand, num: int = 50, *, dtype: Any = None, endpoint: bool = True
) -> Value:
    """`num` evenly spaced numbers. If the ends are arrays, these run along a new first axis."""
    if (num := operator.index(num)) < 0:
        raise mismatch("a count that is not negative", num).within("num")
    count = num if endpoint else num + 1
    if isinstance(start, int | float) and isinstance(stop, int | float):
        wanted = dtype_or(dtype, FLOAT64)
        working = wanted if wanted.kind in "fV" else FLOAT64
        spaced = creation.linspace(float(start), float(stop), count, dtype=working)
    else:
        wanted, wide = (
            dtype_or(dtype, result_type(start, stop, 1.0)),
            result_type(start, stop, FLOAT64),
        )
        spaced = _between(converted(start, wide), converted(stop, wide), count=count)
    spaced = spaced if endpoint else spaced[:num]
    return (floor(spaced) if wanted.kind in "iu" else spaced).astype(wanted)


def _between(*ends: Value, count: int) -> Value:
    """Each end is weighted by itself, since their difference may overflow."""
    start, stop = broadcast_arrays(*ends)
    ahead = creation.linspace(0, 1, count, dtype=FLOAT64)[(..., *[None] * start.ndim)]
    behind = ahead[::-1] if count > 1 else 1 - ahead
    inner = start * behind.astype(start.dtype) + stop * ahead.astype(stop.dtype)
    return where((ahead == 0) | (start == stop), start, where(ahead == 1, stop, inner))


def logspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
) -> Value:
    """`base` raised to evenly spaced powers."""
    powers = power(float(base), linspace(start, stop, num, endpoint=endpoint))
    return powers.astype(dtype_or(dtype, powers.dtype))


def geomspace(
    start: float, stop: float, num: int = 50, endpoint: bool = True, dtype: Any = None
) -> Value:
    """Numbers in geometric progression, between two real ends of one sign."""
    if not (start > 0 < stop or start < 0 > stop):
        raise mismatch("ends of one sign, and neither of them 0", (start, stop))
    first, last, ahead = float(start), float(stop), linspace(0, 1, num, endpoint=endpoint)
    powers = _between(*[log(constant(abs(end))) for end in (first, last)], count=num + 1 - endpoint)
    inner = exp(powers[:num]) * (1 if first > 0 else -1)
    spaced = where(ahead == 0, first, where(ahead == 1, last, inner))
    return spaced.astype(dtype_or(dtype, FLOAT64))


def eye(n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None) -> Value:
    """Ones on the k-th diagonal, and zeros elsewhere."""
    return _band(n_rows, n_cols, k, k).astype(dtype_or(dtype, FLOAT64))


def identity(n: int, dtype: Any = None) -> Value:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None) -> Value:
    """Ones on and below the k-th diagonal, and zeros elsewhere."""
    return _band(n_rows, n_cols, None, k).astype(dtype_or(dtype, FLOAT64))


def _band(rows: int, columns: int | None, lowest: int | None, highest: int | None) -> Value:
    nothing = zeros((rows, columns := rows if columns is None else columns), BOOL)
    return diagonal.band_mask(rows, columns, lowest, highest) if nothing.size else nothing


def tril(x: Value, /, k: int = 0) -> Value:
    """Each matrix with zeros above its k-th diagonal."""
    return _within_band(x, None, k)


def triu(x: Value, /, k: int = 0) -> Value:
    """Each matrix with zeros below its k-th diagonal."""
    return _within_band(x, k, None)


def _within_band(x: Value, lowest: int | None, highest: int | None) -> Value:
    check_ndim("x", x, 1)
    rows, columns = (sizes(x) * 2)[-2:]  # A vector stands for a square with it in every row.
    return where(_band(rows, columns, lowest, highest), x, constant(0, x.dtype))


def diag(v: Value, /, k: int = 0) -> Value:
    """A matrix with a vector on its k-th diagonal, or the k-th diagonal of a matrix."""
    check_ndim("v", v, 1, 2)
    if v.ndim == 2:
        return diagonal.matrix_diag_part(v[max(-k, 0) :, max(k, 0) :])
    if not k:
        return diagonal.matrix_diag(v)
    side = v.size + abs(k)
    places = creation.arange(0, v.size, dtype=INT64)
    matrix: Value = updated(
        zeros((side, side), v.dtype), (places + max(-k, 0), places + max(k, 0)), v
    )
    return matrix


def meshgrid(
    *arrays: Value, indexing: Literal["xy", "ij"] = "xy", sparse: bool = False
) -> tuple[Value, ...]:
    """A grid of coordinates for each vector. With "xy", the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise mismatch("'xy' or 'ij'", indexing).within("indexing")
    axes = [*range(len(arrays))]
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = [
        x.reshape([x.size if k == axis else 1 for k in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    ]
    return tuple(grids) if sparse else broadcast_arrays(*grids)


def diagflat(v: Value, /, k: int = 0) -> Value:
    """A matrix with all the elements of an array on its k-th diagonal."""
    return diag(v.reshape(v.size), k)


def vander(x: Value, /, N: int | None = None, increasing: bool = False) -> Value:  # noqa: N803
    """A column for each of a vector's first N powers, by default with the highest first."""
    check_ndim("x", x, 1, 1)
    x, count = x.astype(result_type(x, INT64)), x.size if N is None else N
    powers = cumprod(broadcast_to(x[:, None], (x.size, count)), axis=1, exclusive=True)
    return powers if increasing else powers[:, ::-1]
