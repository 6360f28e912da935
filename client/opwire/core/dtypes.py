"""The dtypes that opwire carries, and how they combine."""

from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from opwire.core.errors import InvalidArgumentError, mismatch

DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)

INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
COMPLEXES = (COMPLEX64, COMPLEX128)

# `dtype.name` is worked out afresh on each use, which takes longer than a small op does.
NAMES: dict[DType, str] = {dtype: dtype.name for dtype in (BOOL, *INTEGERS, *FLOATS, *COMPLEXES)}
_BY_NAME = {name: dtype for dtype, name in NAMES.items()}

# ND4J's numbers for them, which its arg lists hold. It has no complex dtypes.
CODES = {BOOL: 1, FLOAT16: 3, FLOAT32: 5, FLOAT64: 6, BFLOAT16: 17} | {
    dtype: code for code, dtype in enumerate(INTEGERS, 7)
}


def as_dtype(given: object) -> DType:
    """The dtype that a name, a NumPy dtype or a scalar type stands for, in native byte order."""
    if type(given) is str and given in _BY_NAME:
        return _BY_NAME[given]
    if isinstance(given, np.dtype) and given in NAMES:
        return _BY_NAME[NAMES[given]]
    name = np.dtype(given).name if isinstance(given, np.dtype | type) else given
    dtype = _BY_NAME.get(name.strip().lower()) if isinstance(name, str) else None
    if dtype is None:
        raise mismatch(f"a dtype among {', '.join(_BY_NAME)}", name)
    return dtype


def is_float(dtype: DType) -> bool:
    return dtype.kind in "fV"  # NumPy files bfloat16 under "void".


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def is_inexact(dtype: DType) -> bool:
    """A float or a complex dtype."""
    return dtype.kind in "fVc"


def real_dtype(dtype: DType) -> DType:
    """That of a complex dtype's parts. Any other dtype is its own."""
    return FLOAT32 if dtype == COMPLEX64 else FLOAT64 if dtype == COMPLEX128 else dtype


def complex_dtype(dtype: DType) -> DType:
    """The complex dtype that is as precise as this one. Integers count as float64."""
    is_narrow = dtype == COMPLEX64 or (is_float(dtype) and dtype != FLOAT64)
    return COMPLEX64 if is_narrow else COMPLEX128


def is_half(dtype: DType) -> bool:
    return dtype.itemsize == 2 and is_float(dtype)


def float_limits(dtype: DType) -> Any:
    """NumPy's `finfo`, for bfloat16 too."""
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


@cache
def promote(dtypes: frozenset[DType], float_valued: bool) -> DType:
    """The dtype in which operands of these dtypes meet."""
    if any(map(is_complex, dtypes)):
        return complex_dtype(promote(frozenset(map(real_dtype, dtypes)), True))
    if floats := {dtype for dtype in dtypes if is_float(dtype)}:
        return max({FLOAT32, *floats}, key=_width) if len(floats) > 1 else floats.pop()
    if float_valued or not dtypes:
        return FLOAT64
    common = np.result_type(*dtypes)
    if is_float(common):
        names = " and ".join(sorted(NAMES[dtype] for dtype in dtypes))
        raise InvalidArgumentError(f"no integer dtype holds both {names}; cast one of them")
    return common


def _width(dtype: DType) -> int:
    return dtype.itemsize
