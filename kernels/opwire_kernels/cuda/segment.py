"""Segment products by a stable sort. Atomics would multiply in a different order on each run."""

import numpy as np

from opwire_kernels.cuda.launch import NUMBERS, ceil_div, one_thread_each, operand, wide
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.layout import segment_rows
from opwire_kernels.table import Array, Namespace

_CHUNK = 64

MODULE = Module(
    "segment.cu",
    {"multiply_runs": [(source, t) for t in NUMBERS for source in (t, wide(t))]},
    CHUNK=_CHUNK,
)


def _scratch(data: Array, segment_ids: Array, *, num_segments: int) -> int:
    """For each id: itself, its key, and the sort's two sets of keys and places. Then the edges."""
    width = data.size // segment_ids.size
    return int(40 * segment_ids.size + 20 * width * (segment_ids.size // _CHUNK + 2))


@kernel("unsorted_segment_prod", scratch=_scratch)
def unsorted_segment_prod(
    xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int
) -> Array:
    ids = xp.ascontiguousarray(checked_segment_ids(xp, segment_ids, num_segments))
    rows = operand(xp, segment_rows(data, segment_ids))
    products = xp.ones((num_segments, *data.shape[segment_ids.ndim :]), rows.dtype)
    if num_segments:
        # A radix sort makes a pass for each byte of its keys.
        keys = xp.maximum(ids, -1).astype(np.min_scalar_type(-num_segments))
        _multiply_runs(xp, rows, ids, xp.argsort(keys, kind="stable"), products)
    return products.view(data.dtype)


def _multiply_runs(xp: Namespace, rows: Array, ids: Array, order: Array, products: Array) -> None:
    count, width = rows.shape
    chunks = ceil_div(count, _CHUNK)
    edges = edge_ids = None
    if chunks > 1:
        edges = xp.empty((2 * chunks, width), wide(rows.dtype))
        edge_ids = xp.empty(2 * chunks, xp.int64)
    multiply_runs = MODULE.function(xp, "multiply_runs", rows.dtype, products.dtype)
    args = rows, ids, order, count, width, edges, edge_ids, products
    multiply_runs(*one_thread_each(chunks * width), args)
    if chunks > 1:
        _multiply_runs(xp, edges, edge_ids, None, products)
