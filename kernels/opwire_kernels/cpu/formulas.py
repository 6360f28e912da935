"""Cheap elementwise kernels as one loop each, which LLVM vectorizes.

NumPy makes a pass for each step of a formula, and here the passes are nearly all of the cost. The
arrays are flat, and the output overlaps no input.
"""

from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.table import Array


@compiled
def clip(x: Array, out: Array, low: Any, high: Any) -> None:
    for at in range(len(out)):
        raised = low if x[at] <= low else x[at]
        out[at] = high if raised > high else raised


@compiled
def gate(x: Array, gradient: Array, out: Array, low: Any, high: Any) -> None:
    """The gradient where x is from low to high, 0 where it is outside, and NaN where x is NaN."""
    for at in range(len(out)):
        value, passed = x[at], gradient[at]
        shut = value if value != value else type(value)(0)
        out[at] = passed if (value >= low) & (value <= high) else shut


@compiled
def select(cond: Array, x: Array, y: Array, out: Array) -> None:
    for at in range(len(out)):
        chosen, otherwise = x[at], y[at]
        out[at] = chosen if cond[at] else otherwise


@compiled
def are_normal(x: Array, tiny: Any) -> bool:
    """Whether no element is infinite, or less than `tiny`."""
    is_outside = False
    for at in range(len(x)):
        is_outside |= (x[at] < tiny) | (x[at] == np.inf)
    return not is_outside


@compiled
def shift(x: Array, out: Array, number: float) -> None:
    """In float64."""
    for at in range(len(out)):
        out[at] = x[at] + number


@compiled
def truncate(x: Array, out: Array, start: Any, end: Any, largest: Any) -> None:
    """Floats as integers, whose range is from start to just before end. NaN gives 0."""
    for at in range(len(out)):
        raised = start if x[at] < start else x[at]
        inside = type(largest)(raised if raised < end else type(end)(0))
        out[at] = largest if raised >= end else inside


@compiled
def to_bfloat16(x: Array, out: Array) -> None:
    """`rounding.narrowed`, to the bits of bfloat16, from a dtype that float64 holds."""
    for at in range(len(out)):
        out[at] = _bfloat16_bits(np.float64(x[at]))


@compiled
def wide_integers_to_bfloat16(x: Array, out: Array) -> None:
    """Most are small enough for float32, which a first pass assumes and checks."""
    magnitudes = np.uint64(0)
    for at in range(len(out)):
        magnitudes |= np.uint64(abs(x[at]))
        bits = np.float32(np.int32(x[at])).view(np.uint32)
        out[at] = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    if magnitudes < 2**24:
        return
    for at in range(len(out)):
        # Past 2^53, the low bits that float64 would round become one bit that it keeps.
        wide, low = np.float64(x[at]), x[at] & type(x[at])(0x7FF)
        if abs(wide) >= 2.0**53 and low:
            wide = np.float64((x[at] - low) | type(x[at])(0x800))
        out[at] = _bfloat16_bits(wide)


@inlined
def _bfloat16_bits(wide: Any) -> Any:
    near = np.float32(wide)
    bits = near.view(np.uint32)
    is_odd, exact, rounded = (bits >> 16) & 1 == 1, abs(wide), abs(near)
    rises_at_a_tie = (exact > rounded) | ((exact == rounded) & is_odd)
    return (bits | 0x400000 if near != near else bits + 0x7FFF + rises_at_a_tie) >> 16
