"""How a number that an op takes as an attribute meets a tensor, whose dtype it never changes."""

import math

import numpy as np

from opwire.core.dtypes import BOOL, FLOAT64, DType, float_limits, is_float
from opwire.core.rounding import nearest
from opwire.core.spec import Array
from opwire.ir import Value
from opwire.ir.rules import check_scalar
from opwire.primitives.creation import element


def as_element(name: str, number: float, dtype: DType) -> Array:
    """The number in a dtype. Floats round it, and integers must hold it."""
    return np.array(element(name, number, dtype), dtype)


def in_one_dtype(x: Value, name: str, number: float, *, rounds: bool = True) -> tuple[Value, Array]:
    """The tensor and the number: in the tensor's dtype if that holds the number, or in float64.

    `rounds` accepts the nearest value in the tensor's dtype, if the number is within its range.
    """
    check_scalar(name, number, x.dtype)
    if not is_float(x.dtype):
        x = x.astype(np.uint8) if x.dtype == BOOL else x
        return x, np.array(int(number), x.dtype)
    is_held = is_in_range(number, x.dtype) and (rounds or nearest(number, x.dtype) == number)
    x = x if is_held else x.astype(FLOAT64)
    return x, as_element(name, number, x.dtype)


def is_in_range(number: float, dtype: DType) -> bool:
    """Whether rounding it to a float dtype would neither overflow nor underflow."""
    limits = float_limits(dtype)
    is_normal = float(limits.tiny) <= abs(number) <= float(limits.max)
    return is_normal or number == 0 or not math.isfinite(number)
