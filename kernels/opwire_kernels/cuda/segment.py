"""Folds by a stable sort. Atomics would combine rows in a different order on each run."""

from typing import Any

import numpy as np

from opwire_kernels.cuda.launch import NUMBERS, ceil_div, one_thread_each, wide
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.folding import Fold, Load
from opwire_kernels.portable.fold import finishing_bytes, from_totals, tune
from opwire_kernels.table import Array, Namespace

_CHUNK = 64

# Rows and totals. Totals of float32 stay wide if they have yet to meet a start or a divisor.
_INSTANCES = [*((source, t) for t in NUMBERS for source in (t, wide(t))), ("float32", "float64")]
MODULE = Module("segment.cu", {"fold_runs": _INSTANCES}, CHUNK=_CHUNK)


def _totals(xp: Namespace, fold: Fold, ids: Array, dtype: Any) -> Array:
    totals = xp.full((fold.segments, fold.rows.shape[1]), fold.identity, dtype)
    # A radix sort makes a pass for each byte of its keys.
    keys = xp.maximum(ids, -1).astype(np.min_scalar_type(-fold.segments))
    rows, ids = xp.ascontiguousarray(fold.rows), xp.ascontiguousarray(ids)
    _fold_runs(xp, fold, rows, ids, xp.argsort(keys, kind="stable"), totals)
    return totals


def _fold_runs(
    xp: Namespace, fold: Fold, rows: Array, ids: Array, order: Array, totals: Array
) -> None:
    count, width = rows.shape
    chunks = ceil_div(count, _CHUNK)
    edges = edge_ids = None
    if chunks > 1:
        edges = xp.empty((2 * chunks, width), wide(rows.dtype))
        edge_ids = xp.empty(2 * chunks, xp.int64)
    fold_runs = MODULE.function(xp, "fold_runs", rows.dtype, totals.dtype)
    rule = int(fold.operation.among_rows), wide(rows.dtype).type(fold.identity)
    args = *rule, rows, ids, order, count, width, edges, edge_ids, totals
    fold_runs(*one_thread_each(chunks * width), args)
    if chunks > 1:
        _fold_runs(xp, fold, edges, edge_ids, None, totals)


def _scratch(load: Load) -> int:
    """For each id: itself, its key, and the sort's two sets of keys and places. Then the edges."""
    return 40 * load.rows + 20 * load.width * (load.rows // _CHUNK + 2) + finishing_bytes(load)


tune(kernel, lambda xp, fold: from_totals(xp, fold, _totals), _scratch)
