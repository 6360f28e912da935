"""Casting, and asking about dtypes."""

from typing import Any, NamedTuple

import numpy as np

from opwire.core.dtypes import DType, float_limits
from opwire.core.errors import excerpt
from opwire.functions.promotion import can_cast, dtype_of, result_type
from opwire.ir import Value

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "fV",
    "complex floating": "c",
    "numeric": "iufVc",
}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    resolution: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def astype(x: Value, dtype: Any, /, *, copy: bool = True) -> Value:
    """x in another dtype. Floats become integers by truncating and saturating, and NaN gives 0."""
    return x.astype(dtype_of(dtype))


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating-point dtype, or of an array's. For a complex one, of each part."""
    limits = float_limits(dtype_of(type))
    numbers = [float(getattr(limits, name)) for name in FloatInfo._fields[1:-1]]
    return FloatInfo._make([int(limits.bits), *numbers, dtype_of(limits.dtype)])


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer dtype, or of an array's."""
    limits = np.iinfo(dtype := dtype_of(type))
    return IntegerInfo(limits.bits, limits.max, limits.min, dtype)


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype is another, or of a kind such as "real floating", or any in a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return dtype_of(dtype) == dtype_of(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: expected a kind among {', '.join(_KINDS)}, got {excerpt(kind)}")
    return dtype_of(dtype).kind in _KINDS[kind]
