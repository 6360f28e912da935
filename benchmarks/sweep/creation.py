from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, size, dtype = draw.floats(), draw.size, draw.dtype
    yield Pair(ops.Fill(x.shape, 2.5, dtype=dtype), lambda: np.full(x.shape, 2.5, dtype))
    # `np.zeros` would leave the work to whatever first touches each page.
    yield Pair(ops.Create(x.shape, dtype=dtype), lambda: np.full(x.shape, 0, dtype))
    yield Pair(ops.ZerosAs(x), np.zeros_like)
    yield Pair(ops.OnesLike(x), np.ones_like)
    yield Pair(ops.FillAs(x, 2.5), lambda x: np.full_like(x, 2.5))
    yield Pair(
        ops.Range(1, 2, 1 / size, dtype=dtype), lambda: np.arange(1, 2, 1 / size).astype(dtype)
    )
    yield Pair(
        ops.Linspace(-1, 2, size, dtype=dtype), lambda: np.linspace(-1, 2, size, dtype=dtype)
    )
    ids, depth = draw.ints(draw.side, high=draw.side), draw.side
    yield Pair(
        ops.OneHot(ids, depth, dtype=dtype),
        lambda ids: (ids[:, None] == np.arange(depth)).astype(dtype),
    )
    yield Pair(ops.SequenceMask(ids), lambda lengths: np.arange(lengths.max()) < lengths[:, None])
