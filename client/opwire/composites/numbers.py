"""How a number that an op takes as an attribute meets a tensor, whose dtype it never changes."""

import math
from typing import Any

import ml_dtypes
import numpy as np

from opwire.core.dtypes import BOOL, FLOAT32, FLOAT64, DType, is_float, is_half
from opwire.core.rounding import nearest
from opwire.core.spec import Array
from opwire.ir.node import Value
from opwire.ir.rules import check_scalar


def widened(x: Value) -> Value:
    return x.astype(FLOAT32) if is_half(x.dtype) else x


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
    return x, np.array(nearest(number, x.dtype), x.dtype)


def is_in_range(number: float, dtype: DType) -> bool:
    """Whether rounding it to a float dtype would neither overflow nor underflow."""
    finfo: Any = ml_dtypes.finfo
    is_normal = float(finfo(dtype).smallest_normal) <= abs(number) <= float(finfo(dtype).max)
    return is_normal or number == 0 or not math.isfinite(number)
