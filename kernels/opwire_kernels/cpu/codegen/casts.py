"""`cast` on vectors, between any two dtypes."""

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen.vector import (
    BOOL,
    FLOAT32,
    FLOAT64,
    Vector,
    is_float,
    type_of,
    where,
    where_needed,
)

_UINT32 = np.dtype(np.uint32)


def cast(x: Vector, dtype: DType) -> Vector:
    if x.dtype == dtype:
        return x
    if _is_half(x.dtype):
        return cast(_from_half(x), dtype)
    if _is_half(dtype):
        return _to_half(_rounded_to_odd(x), dtype)
    if dtype == BOOL:
        return x != 0
    if is_float(dtype):
        resize = "fpext" if dtype == FLOAT64 else "fptrunc"
        return x.convert(x.pick(resize, "sitofp", "uitofp"), dtype)
    if is_float(x.dtype):
        return _saturated(x, dtype)
    if x.dtype == BOOL or x.dtype.itemsize < dtype.itemsize:
        return x.convert("sext" if x.dtype.kind == "i" else "zext", dtype)
    return x.convert("trunc" if x.dtype.itemsize > dtype.itemsize else "bitcast", dtype)


def truncated(x: Vector, dtype: DType) -> Vector:
    """Floats cast to an integer dtype. They must be within its range."""
    return x.convert("fptosi" if dtype.kind == "i" else "fptoui", dtype)


def _saturated(x: Vector, dtype: DType) -> Vector:
    limits = np.iinfo(dtype)
    end = limits.max + 1  # A power of two, so a float holds it exactly.
    inside = where(x < end, where(x < limits.min, limits.min, x), 0)
    return where(x >= end, limits.max, truncated(inside, dtype))


def _is_half(dtype: DType) -> bool:
    return dtype.itemsize == 2 and dtype.kind in "fV"


def _from_half(x: Vector) -> Vector:
    if x.dtype != np.float16:  # bfloat16 is the upper half of a float32.
        return (x.convert("zext", _UINT32) << 16).view(FLOAT32)
    halves = x.type.replace("i16", "half")
    narrow = x.builder.assign(f"bitcast {x} to {halves}")
    return x.assign(f"fpext {halves} {narrow} to {type_of(FLOAT32, x.lanes)}", FLOAT32)


def _to_half(x: Vector, dtype: DType) -> Vector:
    if dtype != np.float16:
        bits = x.bits
        nearest = bits + 0x7FFF + ((bits >> 16) & 1)
        return (where(x != x, bits | 0x400000, nearest) >> 16).convert("trunc", dtype)
    halves = x.type.replace("float", "half")
    narrow = x.builder.assign(f"fptrunc {x} to {halves}")
    return x.assign(f"bitcast {halves} {narrow} to {type_of(dtype, x.lanes)}", dtype)


def _rounded_to_odd(x: Vector) -> Vector:
    """x as a float32 that rounds to the same half as x does: a sticky bit marks lost digits."""
    if x.dtype == FLOAT32 or x.dtype.itemsize < 4:
        return cast(x, FLOAT32)
    if x.dtype.kind == "f" or x.dtype.itemsize == 4:
        return _shortened(cast(x, FLOAT64))

    def of_large() -> Vector:
        return _shortened(cast(where(abs(x).bits < 2**53, x, _with_sticky_bit(x, 11)), FLOAT64))

    # AVX2 converts 64-bit integers one at a time, but most are small enough to be exact.
    is_large = x >= 2**24 if x.dtype.kind == "u" else (x + 2**24).bits >> 25 != 0
    return where_needed(is_large, of_large, cast(cast(x, np.dtype(np.int32)), FLOAT32))


def _shortened(x: Vector) -> Vector:
    # 13 bits are two more than float16 has, and few enough to be exact in a subnormal float32.
    return cast(_with_sticky_bit(x.bits, 40).view(FLOAT64), FLOAT32)


def _with_sticky_bit(bits: Vector, count: int) -> Vector:
    """Clears the lowest `count` bits, and sets the next one if any of them was set."""
    mask = (1 << count) - 1
    return (bits | ((bits & mask) + mask)) & ~mask
