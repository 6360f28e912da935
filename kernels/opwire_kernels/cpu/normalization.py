"""Normalizing float32 along its last axes, where models do it.

The work is in float64, in which no square or sum of float32 can leave the range.
"""

import math
from typing import Any

from opwire_kernels.cpu import formula_blocks  # noqa: F401  # It has the general kernels.
from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.rows import is_rows, padded
from opwire_kernels.cpu.simd import LANES, load, splat, store, total
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.portable.reduce import Axes, reduced_count
from opwire_kernels.table import Array, Namespace


def _tune(op_name: str, centers: bool) -> None:
    general = kernel[op_name]

    def scratch(x: Array, **args: Any) -> int:
        if is_rows(x, args["axis"]):
            return int(4 * x.size)  # A view is first laid out.
        return general.scratch_bytes(x.size, [x], args)

    @kernel(op_name, scratch=scratch, cost=general.cost)
    def normalize(xp: Namespace, x: Array, *, axis: Axes, epsilon: float) -> Array:
        if not (x.size and is_rows(x, axis)):
            return general.run(xp, x, axis=axis, epsilon=epsilon)
        out, width = empty(x.shape, x.dtype), reduced_count(x.shape, axis)
        args = width, centers, epsilon, readable(x), out.ravel()
        spread(_normalize, x.size // width, max(width, LANES), *args)
        return out


@compiled
def _normalize(
    start: int, stop: int, width: int, centers: bool, epsilon: float, x: Array, out: Array
) -> None:
    for first in range(start * width, stop * width, width):
        end, sums, squares = first + width, splat(0.0), splat(0.0)
        if centers:
            for at in range(first, end, LANES):
                sums += padded(load(x, at, end - at), end - at, 0.0)
        mean = total(sums) / width
        for at in range(first, end, LANES):
            deviations = padded(load(x, at, end - at) - mean, end - at, 0.0)
            squares += deviations * deviations
        divisor = math.sqrt(total(squares) / width + epsilon)
        factor = 0.0 if divisor == 0 else 1 / divisor
        for at in range(first, end, LANES):
            store(out, at, end - at, (load(x, at, end - at) - mean) * factor)


_tune("standardize", centers=True)
_tune("rms_normalize", centers=False)
