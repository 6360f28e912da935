"""Scalars with an unbounded exponent, for compiled loops. `opwire_kernels.extended` has arrays.

The exponent stays 0 until a value nears overflow or underflow, so most steps are one operation.
"""

import math
from typing import TypeAlias

import numpy as np

from opwire_kernels import float64
from opwire_kernels.cpu.compiler import helper, inlined
from opwire_kernels.cpu.simd import rarely

Extended: TypeAlias = tuple[float, float]
"""(value, exponent), which stands for value * 2^exponent."""

_MAX_SHIFT = 2200.0


@inlined
def extended(value: float) -> Extended:
    return np.float64(value), 0.0


@inlined
def rounded(a: Extended) -> float:
    return _shifted(*a) if a[1] else a[0]


@inlined
def times(a: Extended, b: Extended) -> Extended:
    product = a[0] * b[0]
    if rarely(not _is_normal(product)) and a[0] and b[0]:
        a, b = _normalized(a), _normalized(b)
        product = a[0] * b[0]
    return product, a[1] + b[1]


@inlined
def weighted(a: Extended, b: Extended) -> Extended:
    """`times`, but zero times infinity counts as zero."""
    product = times(a, b)
    if rarely(math.isnan(product[0])) and not (math.isnan(a[0]) or math.isnan(b[0])):
        return 0.0, 0.0
    return product


@inlined
def over(a: Extended, b: Extended) -> Extended:
    if rarely(not _is_normal(a[0] / b[0])):
        a, b = _normalized(a), _normalized(b)
    return a[0] / b[0], a[1] - b[1]


@inlined
def plus(a: Extended, b: Extended) -> Extended:
    total = a[0] + b[0]
    if rarely(a[1] != b[1] or math.isinf(total)):
        return _aligned_sum(a, b)
    return total, a[1]


@inlined
def _is_normal(value: float) -> bool:
    return (abs(value) >= float64.SMALLEST_NORMAL) & (abs(value) <= float64.LARGEST)


@helper
def _normalized(a: Extended) -> Extended:
    if not math.isfinite(a[0]):
        return a[0], 0.0
    mantissa, exponent = math.frexp(a[0])
    return mantissa, a[1] + exponent


@helper
def _shifted(value: float, exponent: float) -> float:
    if exponent < -_MAX_SHIFT and math.isfinite(value):  # Common in a long product.
        return value * 0.0
    return math.ldexp(value, int(max(-_MAX_SHIFT, min(exponent, _MAX_SHIFT))))


@helper
def _aligned_sum(a: Extended, b: Extended) -> Extended:
    if not (a[0] and b[0]):
        return a[0] + b[0], a[1] if a[0] else b[1]
    a, b = _normalized(a), _normalized(b)
    top = max(a[1], b[1])
    total = _shifted(a[0], a[1] - top) + _shifted(b[0], b[1] - top)
    return (_shifted(total, top), 0.0) if abs(top) < 900 else (total, top)
