"""Sliding one vector along another, a block of windows at a time."""

import numpy as np

from opwire_kernels import pool
from opwire_kernels.cpu import blas
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.portable import correlation as portable
from opwire_kernels.table import Array, Namespace

_BLOCK = 1 << 15


@kernel("sliding_dot", scratch=80, cost=16)
def sliding_dot(xp: Namespace, x: Array, taps: Array, *, full: bool) -> Array:
    if full and taps.size > x.size:
        x, taps = taps[::-1], x[::-1]
    if full and not np.isfinite(taps).all():  # Times the zeros around x, it would give NaN.
        return portable.sliding_dot(xp, x, taps, full=True)
    wide, width, margin = portable.summed_in(x.dtype), taps.size, (taps.size - 1) * full
    conjugates = np.conj(taps.astype(wide))  # NumPy conjugates them again.
    totals = pool.empty((x.size + 2 * margin - width + 1,), x.dtype)

    def slide(start: int, stop: int) -> None:
        for at in range(start, stop, _BLOCK):
            out = totals[at : min(at + _BLOCK, stop)]
            first, end = at - margin, at - margin + out.size + width - 1
            part = x[max(first, 0) : end].astype(wide, copy=False)
            if part.size < end - first:
                part = np.pad(part, (max(-first, 0), max(end - x.size, 0)))
            out[...] = np.correlate(part, conjugates)

    with blas.one_thread:
        spread(slide, totals.size, width)
    return totals
