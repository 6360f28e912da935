"""Segment reductions and scatters, by a stable sort. Atomics would vary from run to run."""

from typing import Any

import numpy as np

from opwire_kernels.checks import all_finite
from opwire_kernels.cuda.launch import NUMBERS, ceil_div, one_thread_each, wide
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.extended import Extended, balanced, without_overflow
from opwire_kernels.folding import Fold, Load, Operation
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.portable.fold import by_sorting, combining, segment_sizes, tune
from opwire_kernels.table import Array, Namespace

_CHUNK = 64

# The dtypes of rows and totals. A float32 total stays in float64 if another step follows.
_INSTANCES = [*((source, t) for t in NUMBERS for source in (t, wide(t))), ("float32", "float64")]
MODULE = Module("segment.cu", {"fold_runs": _INSTANCES}, CHUNK=_CHUNK)


def run_fold(xp: Namespace, fold: Fold) -> Array:
    if fold.operation is Operation.ASSIGN:
        return by_sorting(xp, fold)
    fold = fold._replace(ids=xp.ascontiguousarray(checked_segment_ids(xp, fold.ids, fold.segments)))
    # A radix sort makes a pass for each byte of its keys.
    keys = xp.maximum(fold.ids, -1).astype(np.min_scalar_type(-fold.segments))
    order = xp.argsort(keys, kind="stable")
    del keys

    def unscaled(rows: Array, start: Array | None = None) -> Array:
        return _unscaled(xp, fold._replace(rows=rows, start=start), order)

    operands = [fold.rows] if fold.start is None else [fold.rows, fold.start]
    plain, among_rows = unscaled(*operands), fold.operation.among_rows
    adds = among_rows is Operation.ADD and plain.dtype == np.float64
    multiplies = among_rows is Operation.MULTIPLY and plain.dtype.kind == "f"
    if not (adds or multiplies) or all_finite(xp, plain):
        return plain
    if adds:
        return without_overflow(xp, unscaled, plain, *operands)
    del plain
    return _scaled_products(xp, fold, order)


def _unscaled(xp: Namespace, fold: Fold, order: Array) -> Array:
    """Combines each segment's rows, and then its initial value, with no care for overflow."""
    operation, rows, ids, segments, start, power = fold
    if start is None and not power:
        return _totals(xp, fold, order, rows.dtype)
    totals = _totals(xp, fold, order, xp.float64 if rows.dtype.kind == "f" else rows.dtype)
    if start is None:
        totals /= xp.maximum(segment_sizes(xp, ids, segments), 1)[:, None] ** power
    else:
        if operation is Operation.DIVIDE:  # A divisor that overflowed must show in the quotient.
            xp.copyto(totals, xp.nan, where=xp.isinf(totals))
        getattr(xp, operation.ufunc)(start, totals, out=totals)
    return totals.astype(rows.dtype, copy=False)


def _scaled_products(xp: Namespace, fold: Fold, order: Array) -> Array:
    factors, exponents = balanced(xp, fold.rows[order], 0)
    in_order = fold._replace(ids=fold.ids[order])
    factors = _totals(xp, in_order._replace(rows=factors), None, xp.float64)
    adding = in_order._replace(operation=Operation.ADD, rows=exponents.view(xp.uint64))
    products = Extended(xp, factors, _totals(xp, adding, None, xp.uint64).view(xp.int64))
    if fold.start is not None:
        products = combining(xp, fold.operation)(Extended(xp, fold.start), products)
    return products.rounded().astype(fold.rows.dtype, copy=False)


def _totals(xp: Namespace, fold: Fold, order: Array | None, dtype: Any) -> Array:
    totals = xp.full((fold.segments, fold.rows.shape[1]), fold.identity, dtype)
    _fold_runs(xp, fold, xp.ascontiguousarray(fold.rows), fold.ids, order, totals)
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
    rows, width, segments, _, multiplies = load
    sorting = 48 * rows  # Each id, its key, and the sort's two sets of keys and places.
    edges = 20 * width * (rows // _CHUNK + 2)
    second_try = 48 * rows + 88 * segments if multiplies else 8 * rows + 17 * segments
    return sorting + edges + 24 * segments + width * second_try


tune(kernel, run_fold, _scratch)
