"""Reading shapes, axes and array-like arguments as NumPy does."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from opwire.core.dtypes import DType
from opwire.functions.promotion import dtype_of, promoted
from opwire.ir import Value, constant
from opwire.primitives.checks import after, check_true
from opwire.primitives.joining import stack

Ints: TypeAlias = int | Sequence[int]


def as_value(x: Any) -> Value:
    """A number or a nested list becomes a constant, in the dtype that NumPy would give it."""
    if isinstance(x, Value):
        return x
    if isinstance(x, list | tuple) and any(isinstance(item, Value) for item in x):
        return stack(promoted(*map(as_value, x)))
    array = np.array(x)
    return constant(array, dtype_of(array))


def as_ints(given: Ints) -> tuple[int, ...]:
    return tuple(map(operator.index, given if isinstance(given, Iterable) else [given]))


def dtype_or(dtype: Any, default: DType) -> DType:
    return default if dtype is None else dtype_of(dtype)


def sizes(x: Value) -> tuple[int, ...]:
    """Its shape, which in these functions is always known."""
    return x.shape  # type: ignore[return-value]


def flat_or_axis(x: Value, axis: int | None) -> tuple[Value, int]:
    """x and the axis counted from the front. With no axis, x is flattened."""
    if axis is None:
        return x if x.ndim == 1 else x.reshape(x.size), 0
    return x, normalize_axis_index(axis, x.ndim)


def checked(x: Value, condition: Value, claim: str) -> Value:
    """x itself. Reading it is an error unless the condition holds everywhere."""
    return after(x, [check_true(condition, message=claim)])


def check_integers(name: str, x: Value) -> None:
    if x.dtype.kind not in "iu":
        raise TypeError(f"{name}: expected integers, got {x.dtype}")
