"""Numbers in a narrower float dtype, rounded once.

NumPy rounds twice on the way to bfloat16, which it reaches through float32, and on the way from a
Python integer, which it reads as a float64.
"""

import math

import numpy as np

from opwire.core.dtypes import BFLOAT16, FLOAT32, FLOAT64, DType
from opwire.core.spec import Array

EXACT_UP_TO = 2**53
"""float64 holds every integer this far."""
_HALFWAY = 0x8000
"""The low bits of a float32 that lies halfway between two bfloat16 values."""


def nearest(number: int | float, dtype: DType) -> float:
    """The float dtype's nearest value, which past its range is infinite."""
    if dtype == FLOAT64 or (abs(number) <= 256 and not number % 1):  # All dtypes hold these.
        return float(number)
    with np.errstate(over="ignore"):
        return float(narrowed(np.array(rounded_to_odd(number)), dtype))


def rounded_to_odd(number: int | float) -> float:
    """A float64 that every narrower dtype rounds just as it would the number."""
    wide = float(number)
    if isinstance(number, float) or wide == number or wide / math.ulp(wide) % 2:
        return wide
    return math.nextafter(wide, math.inf if number > wide else -math.inf)


def narrowed(array: Array, dtype: DType) -> Array:
    """A value that float32 rounds onto a tie is moved off it, back towards where it came from."""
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
