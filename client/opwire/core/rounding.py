"""Rounds numbers to a narrower float dtype in one step.

NumPy rounds twice when it converts to bfloat16 (through float32), and when it converts a Python
integer (through float64).
"""

import math

import numpy as np

from opwire.core.dtypes import BFLOAT16, FLOAT32, FLOAT64, DType
from opwire.core.spec import Array

EXACT_UP_TO = 2**53
"""float64 holds every integer up to this exactly."""
_HALFWAY = 0x8000
"""The low bits of a float32 that lies halfway between two bfloat16 values."""


def nearest(number: int | float, dtype: DType) -> float:
    """The nearest value in a float dtype, or infinity if the number is out of its range."""
    if dtype == FLOAT64 or (abs(number) <= 256 and not number % 1):  # All dtypes hold these.
        return float(number)
    with np.errstate(over="ignore"):
        return float(narrowed(np.array(rounded_to_odd(number)), dtype))


def rounded_to_odd(number: int | float) -> float:
    """Round to float64 so that rounding again to a narrower dtype gives the correct result."""
    wide = float(number)
    if isinstance(number, float) or wide == number or wide / math.ulp(wide) % 2:
        return wide
    return math.nextafter(wide, math.inf if number > wide else -math.inf)


def narrowed(array: Array, dtype: DType) -> Array:
    """`astype`, correctly rounded. A value that float32 rounds onto a bfloat16 tie is moved off."""
    if dtype != BFLOAT16 or array.itemsize < 4 or array.dtype == FLOAT32:
        return array.astype(dtype, copy=False)
    flat = array.reshape(-1)
    near = flat.astype(FLOAT32)
    bits = near.view(np.uint32)
    if (ties := np.flatnonzero(bits.astype(np.uint16) == _HALFWAY)).size:
        exact, rounded = np.abs(flat[ties]), np.abs(near[ties].astype(array.dtype))
        bits[ties] += exact > rounded
        bits[ties] -= exact < rounded
    return near.astype(dtype).reshape(array.shape)
