"""Arrays of floats with an unbounded exponent, for formulas that overflow or underflow midway.

A kernel first computes on plain arrays, and uses these only if a step left the range of the dtype.
"""

import copy
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.checks import all_finite
from opwire_kernels.table import Array, Namespace

_ZERO_EXPONENT = -(2**60)
"""The exponent given to 0. It is so low that a sum never takes its scale from a zero term."""
_MAX_SHIFT = 4096
_HOST_ARRAYS = np.ndarray, np.generic
_MAX_FACTORS = 100
"""A product of this many mantissas is a normal number, even in float32."""


class Extended:
    """An array of mantissa * 2^exponent. Arithmetic rounds as it does in the mantissa's dtype."""

    __slots__ = ("exponent", "mantissa", "xp")
    __array_ufunc__ = None  # Makes `array + self` call our operator, not NumPy's.

    def __init__(self, xp: Namespace, value: Array, exponent: Array = 0) -> None:
        mantissa, own = xp.frexp(value)
        self.xp, self.mantissa = xp, mantissa
        self.exponent = xp.where(mantissa == 0, _ZERO_EXPONENT, own.astype(xp.int64) + exponent)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.mantissa.shape)

    def rounded(self, exponent: Array = 0) -> Array:
        """As a plain array, in units of 2^exponent."""
        return shifted(self.xp, self.mantissa, self.exponent - exponent)

    def moved(self, move: Callable[..., Array], *others: "Extended") -> "Extended":
        """With the elements rearranged or chosen by a function of plain arrays."""
        every = self, *others
        return Extended(
            self.xp, move(*[v.mantissa for v in every]), move(*[v.exponent for v in every])
        )

    def sqrt(self) -> "Extended":
        half = self.exponent >> 1
        return Extended(self.xp, self.xp.sqrt(self.rounded(2 * half)), half)

    def sum(self, axis: tuple[int, ...]) -> "Extended":
        """Keeps the reduced axes, which must not be empty."""
        top = self.xp.max(self.exponent, axis=axis, keepdims=True)
        return Extended(self.xp, self.xp.sum(self.rounded(top), axis=axis, keepdims=True), top)

    def prod(self, axis: tuple[int, ...]) -> "Extended":
        """Keeps the reduced axes, which must not be empty."""
        xp, total = self.xp, self
        for k in axis:
            while (length := total.shape[k]) > 1:
                before, after = total.shape[:k], total.shape[k + 1 :]
                count = min(length, _MAX_FACTORS)
                padding = xp.ones((*before, -length % count, *after), total.mantissa.dtype)
                padded = total.moved(_joining(xp, k), Extended(xp, padding))
                mantissas, exponents = (
                    part.reshape(*before, count, -1, *after)
                    for part in (padded.mantissa, padded.exponent)
                )
                total = Extended(xp, xp.prod(mantissas, axis=k), xp.sum(exponents, axis=k))
        return total

    def __getitem__(self, index: Any) -> "Extended":
        part = copy.copy(self)  # Its mantissas are normalized already.
        part.mantissa, part.exponent = self.mantissa[index], self.exponent[index]
        return part

    def __setitem__(self, index: Any, value: "Extended") -> None:
        self.mantissa[index], self.exponent[index] = value.mantissa, value.exponent

    def __neg__(self) -> "Extended":
        return Extended(self.xp, -self.mantissa, self.exponent)

    def __abs__(self) -> "Extended":
        return Extended(self.xp, self.xp.abs(self.mantissa), self.exponent)

    def __add__(self, other: Any) -> "Extended":
        other = self.lifted(other)
        top = self.xp.maximum(self.exponent, other.exponent)
        return Extended(self.xp, self.rounded(top) + other.rounded(top), top)

    def __sub__(self, other: Any) -> "Extended":
        return self + -self.lifted(other)

    def __mul__(self, other: Any) -> "Extended":
        other = self.lifted(other)
        return Extended(self.xp, self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: Any) -> "Extended":
        other = self.lifted(other)
        return Extended(self.xp, self.mantissa / other.mantissa, self.exponent - other.exponent)

    def __rtruediv__(self, other: Any) -> "Extended":
        return self.lifted(other) / self

    def __pow__(self, power: float) -> "Extended":
        xp, mantissa = self.xp, self.mantissa
        is_regular = xp.isfinite(mantissa) & (mantissa != 0)
        # Of the two parts of the logarithm, the fractions are added apart from the whole numbers.
        logs = self.exponent * float(power), xp.log2(xp.abs(mantissa)) * power
        first, second = map(xp.floor, logs)
        size = xp.exp2((logs[0] - first) + (logs[1] - second))
        whole = xp.where(is_regular, xp.clip(first + second, -(2.0**40), 2.0**40), 0)
        value = xp.where(is_regular, xp.sign(mantissa) ** power * size, mantissa**power)
        return Extended(xp, value, whole.astype(xp.int64))

    __radd__, __rmul__ = __add__, __mul__

    def lifted(self, other: Any) -> "Extended":
        """A number or an array as an `Extended`."""
        if isinstance(other, Extended):
            return other
        if type(other) in (int, float):  # The number need not fit the mantissa's dtype.
            mantissa, exponent = np.frexp(float(other))
            return Extended(self.xp, self.xp.full((), mantissa, self.mantissa.dtype), int(exponent))
        return Extended(self.xp, other)


Number: TypeAlias = Any
"""A plain array or an `Extended` one. A formula that uses only operators takes either."""


def shifted(xp: Namespace, x: Array, exponent: Array) -> Array:
    """x * 2^exponent, for any int64 exponent."""
    exponent = xp.minimum(xp.maximum(exponent, -_MAX_SHIFT), _MAX_SHIFT)
    if x.dtype.kind != "c":
        return xp.ldexp(x, exponent.astype(xp.int32))
    result = xp.empty(np.broadcast_shapes(x.shape, exponent.shape), x.dtype)
    result.real, result.imag = shifted(xp, x.real, exponent), shifted(xp, x.imag, exponent)
    return result


def rounded(number: Number) -> Array:
    return number.rounded() if isinstance(number, Extended) else number


def mantissa_of(number: Number) -> Array:
    """The mantissa has the number's sign, and is 0, infinite or NaN wherever the number is."""
    return number.mantissa if isinstance(number, Extended) else number


def sqrt(xp: Namespace, number: Number) -> Number:
    return number.sqrt() if isinstance(number, Extended) else xp.sqrt(number)


def joined(first: Extended, second: Extended, axis: int) -> Extended:
    return first.moved(_joining(first.xp, axis), second)


def _joining(xp: Namespace, axis: int) -> Callable[..., Array]:
    return lambda *parts: xp.concatenate(parts, axis=axis)


def is_on_host(array: Array) -> bool:
    """Whether the array is NumPy's. Only a CPU has flags that report overflow and underflow."""
    return isinstance(array, _HOST_ARRAYS)


def if_in_range(formula: Callable[..., Array], *arrays: Array) -> Array | None:
    """The formula on plain arrays, or None if a step overflowed, underflowed or was invalid.

    On a GPU, where that cannot be known, the result is always None.
    """
    if is_on_host(arrays[0]):
        try:
            return _raising(formula, arrays)
        except FloatingPointError:
            pass
    return None


@np.errstate(over="raise", under="raise", invalid="raise")
def _raising(formula: Callable[..., Array], arrays: tuple[Array, ...]) -> Array:
    return formula(*arrays)


def unless_overflowed(xp: Namespace, add_up: Callable[..., Array], *arrays: Array) -> Array | None:
    """Like `if_in_range`, for sums. On a GPU it checks the result."""
    if is_on_host(arrays[0]):
        return if_in_range(add_up, *arrays)
    plain = add_up(*arrays)
    return plain if all_finite(xp, plain) else None


def are_moderate(xp: Namespace, *arrays: Array) -> bool:
    """Whether every element is 0, or within a factor of 2^250 of 1.

    If that holds of some factors and of their running products, then no product of adjacent ones
    has left float64's range, in whatever order they were taken.
    """
    sizes = (xp.abs(x.astype(xp.float64, copy=False)) for x in arrays)
    checks = [xp.all(((v > 2.0**-250) & (v < 2.0**250)) | (v == 0)) for v in sizes]
    return bool(xp.all(xp.stack(checks)))


def balanced(xp: Namespace, x: Array, axis: int) -> tuple[Array, Array]:
    """x as factors * 2^exponents, so that along the axis any adjacent factors multiply to about 1.

    Plain products of the factors and sums of the exponents then stay in range.
    """
    mantissas, exponents = xp.frexp(x.astype(xp.float64, copy=False))
    is_regular = xp.isfinite(mantissas) & (mantissas != 0)
    drift = xp.ceil(xp.cumsum(xp.log2(xp.where(is_regular, xp.abs(mantissas), 1.0)), axis=axis))
    # Each mantissa is from 1/2 to 1, so the drift falls by 0 or 1 at each step.
    lead = (slice(None),) * axis
    is_doubled = drift != 0
    is_doubled[(*lead, slice(1, None))] = xp.diff(drift, axis=axis) != 0
    del drift
    mantissas *= 1 + is_doubled.astype(xp.int8)
    return mantissas, exponents.astype(xp.int64) - is_doubled


def without_overflow(
    xp: Namespace, add_up: Callable[..., Array], plain: Array, *terms: Array
) -> Array:
    """`plain` is `add_up(*terms)` in float64. Where it overflowed, redo it with scaled terms."""
    smaller = add_up(*[x * 2.0**-64 for x in terms])
    smaller *= 2.0**64
    return xp.where(xp.isfinite(plain), plain, smaller)


def wide(xp: Namespace, x: Array) -> Extended:
    """x as an `Extended` with float64 mantissas."""
    return Extended(xp, x.astype(xp.float64, copy=False))


def moved(move: Callable[..., Array], first: Number, *others: Number) -> Number:
    """`Extended.moved`, for numbers of either kind."""
    return first.moved(move, *others) if isinstance(first, Extended) else move(first, *others)


def copy_of(number: Number) -> Number:
    return moved(lambda part: part.copy(), number)


def chosen(xp: Namespace, condition: Array, first: Number, second: Number | float) -> Number:
    """Like `xp.where`."""
    if isinstance(first, Extended):
        second = first.lifted(second)
    return moved(lambda *parts: xp.where(condition, *parts), first, second)


def evaluate(xp: Namespace, formula: Callable[..., Number], *arrays: Array) -> Array:
    """A short formula's result or results, as if no step could overflow or underflow."""
    if (plain := if_in_range(formula, *arrays)) is not None:
        return plain
    if arrays[0].dtype == np.float32:  # Float64 holds any product of six of these.
        return formula(*[x.astype(xp.float64) for x in arrays])
    results = formula(*[Extended(xp, x) for x in arrays])
    return tuple(map(rounded, results)) if isinstance(results, tuple) else rounded(results)
