"""Cheap elementwise kernels as one loop each, which LLVM vectorizes.

NumPy makes a pass for each step of a formula, and here the passes are nearly all of the cost. The
arrays are flat, and the output overlaps no input.
"""

from typing import Any

from opwire_kernels.cpu.compiler import compiled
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
