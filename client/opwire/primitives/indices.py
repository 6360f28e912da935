"""Checks on the values of an `Indices` input, for formulas that compute with them."""

from opwire.core.dtypes import FLOAT64, INT64, is_float
from opwire.ir import Value, elementwise
from opwire.ir.params import Floats, Numbers
from opwire.primitives.checks import require
from opwire.primitives.rounding import floor


@elementwise(internal=True)
def _is_whole(x: Floats) -> Value:
    return x - floor(x) == 0  # An infinity gives NaN.


@elementwise(internal=True)
def _is_index_up_to(x: Numbers, highest: int) -> Value:
    wide = x.astype(FLOAT64 if is_float(x.dtype) else INT64)
    return (wide >= 0) & (wide <= highest)


def checked_whole(name: str, x: Value) -> Value:
    """x itself, or an error if it holds a fraction or is not finite."""
    if not is_float(x.dtype):
        return x
    return require(x, _is_whole(x), name + ": expected whole numbers, got {value}")


def checked_below(name: str, x: Value, limit: int) -> Value:
    """x as int64, or an error unless it holds whole numbers from 0 to limit - 1."""
    x = checked_whole(name, x)
    expected = f"values from 0 to {limit - 1}" if limit else "no values"
    message = f"{name}: expected {expected}, got {{value}}"
    return require(x, _is_index_up_to(x, limit - 1), message).astype(INT64)
