"""Sliding one vector along another. CuPy's `correlate` may take an FFT, which loses small terms."""

from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def flops(x: Array, taps: Array, *, full: bool) -> int:
    return int(2 * taps.size * (x.size + taps.size if full else x.size - taps.size + 1))


def summed_in(dtype: Any) -> Any:
    return dtype if dtype.kind in "iu" else np.result_type(dtype, np.float64)


@kernel("sliding_dot", scratch=80, cost=16, flops=flops, splits=True)
def sliding_dot(xp: Namespace, x: Array, taps: Array, *, full: bool) -> Array:
    x, taps = x.astype(summed_in(x.dtype)), taps.astype(summed_in(x.dtype))
    if full and taps.size > x.size:
        return sliding_dot(xp, taps[::-1], x[::-1], full=True)
    size, width = x.size, taps.size
    totals = xp.zeros(size + width - 1 if full else size - width + 1, x.dtype)
    if totals.size < width:
        for k in range(totals.size):
            checkpoint()
            totals[k] = (x[k : k + width] * taps).sum(dtype=x.dtype)
        return totals
    for k in range(width):
        checkpoint()
        if full:
            totals[width - 1 - k : width - 1 - k + size] += x * taps[k]
        else:
            totals += x[k : k + totals.size] * taps[k]
    return totals
