"""Converts nested lists and bare numbers, from Python or JSON, to arrays without silent loss."""

import math
import struct
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np

from opwire.core.dtypes import (
    BOOL,
    COMPLEX128,
    FLOAT64,
    NAMES,
    DType,
    is_complex,
    is_float,
    real_dtype,
)
from opwire.core.errors import InvalidArgumentError, excerpt, mismatch
from opwire.core.rounding import EXACT_UP_TO, narrowed, rounded_to_odd
from opwire.core.spec import Array, check_rank

NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}

_NESTS = (list, tuple, range)
# A JSON parser reads an integer past 64 bits as a float, which may round back into range.
_FLOATS_THAT_MAY_BE_ROUNDED_INTEGERS = -(2.0**63)


class Literal:
    """Values that have a shape but no dtype yet. The op that takes them decides the dtype."""

    __slots__ = ("shape", "values")

    def __init__(self, shape: tuple[int, ...], values: Sequence[Any]) -> None:
        self.shape, self.values = shape, values

    @classmethod
    def read(cls, nested: object, *, null_is_nan: bool = False) -> Self:
        shape: list[int] = []
        values: Sequence[Any] = [nested]
        while not _are_builtin_numbers(values):
            types = set(map(type, values))
            if not types <= {int, float, bool, *_NESTS}:
                values = [math.nan if null_is_nan and v is None else _plain(v) for v in values]
                types = set(map(type, values))
            if types.isdisjoint(_NESTS):
                values = _all_complex(values) if complex in types else values
                break
            shape.append(_common_length(values, depth=len(shape)))
            check_rank(len(shape))
            values = values[0] if len(values) == 1 else list(chain.from_iterable(values))
        return cls(tuple(shape), values)

    def __repr__(self) -> str:
        return f"<{len(self.values)} numbers>"

    @property
    def is_boolean(self) -> bool:
        return bool(self.values) and all(type(value) is bool for value in self.values)

    @property
    def is_complex(self) -> bool:
        return bool(self.values) and type(self.values[0]) is complex

    @property
    def natural_dtype(self) -> DType:
        """The dtype that it takes if nothing asks for another."""
        return BOOL if self.is_boolean else COMPLEX128 if self.is_complex else FLOAT64

    def astype(self, dtype: DType) -> Array:
        """The values as an array. Decimals round to nearest; all else is exact or an error."""
        if self.is_complex:
            flat = _complexes(self.values, dtype)
        elif is_complex(dtype):
            flat = _floats(self.values, real_dtype(dtype)).astype(dtype)
        elif dtype == BOOL:
            flat = _booleans(self.values)
        elif is_float(dtype):
            flat = _floats(self.values, dtype)
        else:
            flat = _integers(self.values, dtype)
        return flat.reshape(self.shape)


class Decoded(Literal):
    """A flat list of numbers that float64 holds exactly, already in an array."""

    __slots__ = ("_floats",)

    def __init__(self, floats: Array) -> None:
        super().__init__(floats.shape, floats.data)
        self._floats = floats

    def astype(self, dtype: DType) -> Array:
        floats = self._floats
        if is_float(dtype):
            return _narrowed(floats, dtype)
        if is_complex(dtype):
            return _narrowed(floats, real_dtype(dtype)).astype(dtype)
        ends = float(floats.min()), float(floats.max())
        is_whole = dtype != BOOL and (floats == np.floor(floats)).all()
        if is_whole and all(holds(dtype, end) for end in ends):
            return floats.astype(dtype)
        return super().astype(dtype)


def as_float64(values: Sequence[Any]) -> Array:
    """Twice as fast as any of NumPy's own ways to read a list. The array is read-only."""
    return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))


def spell(number: Any) -> Any:
    """A number as strict JSON can carry it."""
    if not isinstance(number, float) or math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def holds(dtype: DType, number: int | float) -> bool:
    """Whether an integer dtype holds the number exactly."""
    if isinstance(number, float) and (
        not number.is_integer() or number <= _FLOATS_THAT_MAY_BE_ROUNDED_INTEGERS
    ):
        return False
    bits = 8 * dtype.itemsize
    lowest = -(1 << bits - 1) if dtype.kind == "i" else 0
    return lowest <= number < lowest + (1 << bits)


def ragged(lengths: Iterable[int | None], depth: int) -> InvalidArgumentError:
    """The error for rows of different lengths. None stands for a number in place of a row."""
    found = sorted(f"a list of {n}" if n is not None else "a number" for n in lengths)
    return InvalidArgumentError(
        f"the data is ragged: expected rows of one length at depth {depth}, "
        f"got {found[0]} and {found[1]}"
    )


def _are_builtin_numbers(values: Sequence[Any]) -> bool:
    """Summing the values is five times as fast as checking each one's type."""
    if not values or type(values[0]) not in (int, float):
        return False
    try:
        return type(sum(values, 0.0)) is float
    except (ArithmeticError, TypeError, ValueError):
        return False


def _refuse_booleans(values: Sequence[Any], dtype: DType) -> set[type]:
    """Raise if any value is a bool. Returns the set of the values' types."""
    types = set(map(type, values))
    if bool in types:
        stray = next(value for value in values if type(value) is bool)
        raise mismatch(f"numbers for {NAMES[dtype]}", stray)
    return types


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str) and value in NON_FINITE:
        return NON_FINITE[value]
    if isinstance(value, complex):
        return complex(value)
    for builtin in (bool, int, float):
        if isinstance(value, builtin):
            return builtin(value)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(value)
    if value is None:  # JavaScript writes NaN as null.
        raise InvalidArgumentError('expected a number, got None (null); a missing one is "NaN"')
    raise mismatch("a number", value)


def _common_length(rows: Sequence[Any], depth: int) -> int:
    lengths = {len(row) if type(row) in _NESTS else None for row in rows}
    if len(lengths) > 1:
        raise ragged(lengths, depth)
    return len(rows[0])


def _booleans(values: Sequence[Any]) -> Array:
    for value in set(values) - {0, 1}:
        raise mismatch("true, false, 0 or 1 for bool", value)
    return np.array(values, BOOL)


def _floats(values: Sequence[Any], dtype: DType) -> Array:
    try:
        wide = as_float64(values)
    except struct.error:
        raise InvalidArgumentError(f"{NAMES[dtype]} cannot hold an integer this large") from None
    _refuse_booleans(_zeros_and_ones(values, wide), dtype)
    if dtype != FLOAT64 and (large := np.abs(wide) >= EXACT_UP_TO).any():
        wide, places = wide.copy(), np.flatnonzero(large).tolist()
        wide[places] = [rounded_to_odd(values[place]) for place in places]
    return _narrowed(wide, dtype)


def _all_complex(values: Sequence[Any]) -> list[complex]:
    """One complex number makes them all complex."""
    _refuse_booleans(values, COMPLEX128)
    try:
        return list(map(complex, values))
    except OverflowError:
        raise InvalidArgumentError("complex128 cannot hold an integer this large") from None


def _complexes(values: Sequence[complex], dtype: DType) -> Array:
    if not is_complex(dtype):
        stray = next((value for value in values if value.imag), values[0])
        raise mismatch(f"real numbers for {NAMES[dtype]}", stray)
    return _narrowed(np.array(values, COMPLEX128).view(FLOAT64), real_dtype(dtype)).view(dtype)


def _narrowed(wide: Array, dtype: DType) -> Array:
    if dtype == FLOAT64:
        return np.require(wide, requirements="W")
    with np.errstate(over="ignore"):
        narrow = narrowed(wide, dtype)
    if (is_inf := np.isinf(narrow)).any() and (overflowed := is_inf & np.isfinite(wide)).any():
        raise mismatch(f"numbers within the range of {NAMES[dtype]}", wide[overflowed][0].item())
    return narrow


def _zeros_and_ones(values: Sequence[Any], wide: Array) -> Sequence[Any]:
    """The values that could be booleans, or all values if filtering would save nothing."""
    if len(values) < 256:
        return values
    places = np.flatnonzero((wide == 0) | (wide == 1))
    return [values[i] for i in places.tolist()] if 4 * len(places) < len(values) else values


def _integers(values: Sequence[Any], dtype: DType) -> Array:
    types = _refuse_booleans(values, dtype)
    suspects = values if float in types or not values else (min(values), max(values))
    for value in suspects:
        if not holds(dtype, value):
            limits = np.iinfo(dtype)
            raise InvalidArgumentError(
                f"expected whole numbers from {limits.min} to {limits.max} for {NAMES[dtype]}, "
                f"got {excerpt(value)}"
            )
    return np.array(list(map(int, values)) if float in types else values, dtype)
