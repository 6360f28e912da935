"""Chooses how to run a fold. The choice, and so the result, never depends on the core count."""

import numpy as np

from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.segment import careful, grouped, scattered
from opwire_kernels.cpu.segment.work import Work
from opwire_kernels.cpu.simd import LANES
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.views import readable
from opwire_kernels.folding import Fold, Load, Operation
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.pool import empty
from opwire_kernels.portable.fold import tune
from opwire_kernels.table import Array, Namespace

_STRIP = 1 << 17
_MAX_STRIPS = 64
# Partial totals are worthwhile if each covers several rows, and a strip's fit in the cache.
_ROWS_PER_PARTIAL = 6
_CACHED_PARTIALS = 1 << 20
# For rows as wide as a tile, sorting is faster unless the partial totals fit the nearest caches.
_NEAR_PARTIALS = 1 << 15
# Fewer segments than this cannot be shared evenly among the cores.
_MANY_SEGMENTS = 16


def run_fold(xp: Namespace, fold: Fold) -> Array:
    def checked_ids() -> Array:
        return readable(checked_segment_ids(xp, fold.ids, fold.segments))

    (rows, width), segments = fold.rows.shape, fold.segments
    out = empty((segments, width), fold.rows.dtype)
    if fold.operation is Operation.ASSIGN:
        _assign(fold.rows, readable(fold.ids), fold.start, out)
        return out

    # The first two ways check each id as they go, which saves a pass over them.
    ids = readable(fold.ids) if fold.ids.dtype == np.int64 else checked_ids()
    suits_runs = width >= LANES and segments >= _MANY_SEGMENTS
    bounds = grouped.runs(ids, segments) if suits_runs else None
    work, strips = Work.of(fold, ids, bounds), _strips(rows, width, segments)
    if bounds is not None:
        is_done = grouped.fold_runs(work, bounds, out.ravel())
    elif strips:
        is_done = scattered.try_to_fold(work, ids, strips, out.ravel())
    else:
        is_done = grouped.fold(work, checked_ids(), out.ravel())
    if not is_done:
        careful.fold(work, checked_ids(), out.ravel())
    return out


def _assign(rows: Array, ids: Array, start: Array, out: Array) -> None:
    if len(ids) > len(out):  # Only the last row for each id needs to be read.
        last = np.full(len(out), -1)
        _note_last_rows(ids, last)
        rows.take(last, axis=0, out=out, mode="clip")
        if (unwritten := (last < 0).nonzero()[0]).size:
            out[unwritten] = start[unwritten]
    else:  # When NumPy writes to an index twice, the last write wins.
        out[...] = start
        columns = slice(None) if rows.shape[1] > 1 else 0  # NumPy indexes a vector much faster.
        out[:, columns][ids] = rows[:, columns]


@compiled
def _note_last_rows(ids: Array, last: Array) -> None:
    for row in range(len(ids)):
        last[np.uintp(ids[row])] = row


def _strips(rows: int, width: int, segments: int) -> int:
    """The number of strips for `scattered`, or 0 to use `grouped` instead."""
    worthwhile = rows // (_ROWS_PER_PARTIAL * segments + 1)
    strips = max(1, min(_MAX_STRIPS, rows * width // _STRIP, worthwhile))
    room = _CACHED_PARTIALS if width < grouped.TILE else _NEAR_PARTIALS
    suits = strips > 1 and segments * width <= room
    return strips if suits or width < LANES else 0


def _scratch(load: Load) -> int:
    """Partial totals or unwritten rows, and a few numbers for each row and each segment."""
    rows, width, segments, *_ = load
    held = max(_strips(rows, width, segments), rows > segments)
    return 8 * (rows + segments * (3 + held * width))


tune(kernel, run_fold, _scratch)
