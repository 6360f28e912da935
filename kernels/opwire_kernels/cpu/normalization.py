"""Normalization along the last axes, as in layer norm, where it is not fused.

The arithmetic is in float64, where no square or sum of float32 can overflow or underflow. For
float64 inputs, the CPU's flags tell if one did.
"""

import math
from typing import Any

import numpy as np

from opwire_kernels.cpu import formula_blocks, standardizing  # noqa: F401  # Registers the kernel.
from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.rows import are_last_axes, padded, row_mean
from opwire_kernels.cpu.simd import LANES, itemsize, load, splat, store, total
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.portable.reduction import Axes, reduced_count
from opwire_kernels.table import Array, Namespace

_NORMALIZE = kernel["normalize"]
"""The general kernel, for the inputs that this one does not handle."""
_MAX_FLOAT64_ROW = 1 << 14
"""Running sums of more terms would be less accurate than the general kernel's pairwise ones."""


def _suits(x: Array, axis: Axes) -> bool:
    if not (x.size and are_last_axes(x, axis)):
        return False
    is_short = reduced_count(x.shape, axis) <= _MAX_FLOAT64_ROW
    return bool(x.dtype == np.float32 or (x.dtype == np.float64 and is_short))


def _scratch(x: Array, **args: Any) -> int:
    if x.dtype == np.float32 and _suits(x, args["axis"]):
        return int(4 * x.size)  # A view is first made contiguous.
    return int(_NORMALIZE.scratch_bytes(x.size, [x], args) + 8 * x.size)


@kernel("normalize", scratch=_scratch, cost=_NORMALIZE.cost)
def normalize(xp: Namespace, x: Array, *, axis: Axes, epsilon: float, centers: bool) -> Array:
    if _suits(x, axis) and (result := _by_rows(x, axis, centers, epsilon)) is not None:
        return result
    if centers and standardizing.suits(x, axis):
        return standardizing.standardized(x, axis, epsilon)
    return _NORMALIZE.run(xp, x, axis=axis, epsilon=epsilon, centers=centers)


def _by_rows(x: Array, axis: Axes, centers: bool, epsilon: float) -> Array | None:
    out, width = empty(x.shape, x.dtype), reduced_count(x.shape, axis)
    args = x.size // width, max(width, LANES), width, centers, epsilon, readable(x), out.ravel()
    if x.dtype == np.float64:
        return out if spread_in_range(_normalize, *args) else None
    spread(_normalize, *args)
    return out


@compiled
def _normalize(
    start: int, stop: int, width: int, centers: bool, epsilon: float, x: Array, out: Array
) -> None:
    """For float64, `rest` is the mean's rounding error, which matters where x barely varies."""
    is_float64 = itemsize(x) == 8
    for first in range(start * width, stop * width, width):
        end, squares = first + width, splat(0.0)
        mean = row_mean(x, first, end, 0.0) if centers else 0.0
        rest = row_mean(x, first, end, mean) if centers and is_float64 else 0.0
        for at in range(first, end, LANES):
            deviations = padded(load(x, at, end - at) - mean - rest, end - at, 0.0)
            squares += deviations * deviations
        root = math.sqrt(total(squares) / width + epsilon)
        divisor = math.inf if root == 0 else root
        factor = 1 / divisor
        for at in range(first, end, LANES):
            deviations = load(x, at, end - at) - mean - rest
            store(out, at, end - at, deviations / divisor if is_float64 else deviations * factor)
