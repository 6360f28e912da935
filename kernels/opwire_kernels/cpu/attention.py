"""Scaled dot-product attention that never holds the whole matrix of scores."""

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels import pool
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.program import DType, Shape
from opwire_kernels.cpu import flags, threads
from opwire_kernels.cpu.codegen import jit, parallel
from opwire_kernels.cpu.codegen.memory import CACHE_LINE
from opwire_kernels.cpu.codegen.vector import fma, is_float
from opwire_kernels.cpu.gemm import attention, panels, tiles
from opwire_kernels.cpu.gemm.blocking import TERMS_PER_ELEMENT, panel_count, panel_stride
from opwire_kernels.cpu.gemm.routines import address_of
from opwire_kernels.cpu.table import kernel
from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Array, Namespace

# With these, work is never so small that it runs on the event loop, where nothing may compile.
_MIN_ELEMENTS, _COST = 1 << 9, 16
_BLOCK_KEYS, _MAX_FEATURES = 128, 512
# A larger scale could bring back a product that underflowed.
_MAX_SCALE = 2.0**32
# One panel of queries takes all its keys without a checkpoint: at this much, for some 0.2 s.
_MAX_PANEL_WORK = 1 << 28
_CAREFUL_SCORES = 1 << 16


def _takes(queries: Any, keys: Any, values: Any, *mask: Any, scale: float | None, **_: Any) -> bool:
    if not (tiles.IS_TUNED and is_float(queries.dtype)) or scale is None or abs(scale) > _MAX_SCALE:
        return False
    if any(x.dtype != queries.dtype for x in mask):
        return False
    if keys.shape[-2] * (keys.shape[-1] + values.shape[-1] + 32) > _MAX_PANEL_WORK:
        return False
    is_narrow = max(queries.shape[-1], values.shape[-1]) <= _MAX_FEATURES
    return bool(is_narrow and max(queries.size, keys.size) >= _MIN_ELEMENTS)


def _scratch(queries: Any, keys: Any, values: Any, *_: Any, **__: Any) -> int:
    steps, features = keys.shape[-2], max(keys.shape[-1], values.shape[-1])
    rows = min(max(_CAREFUL_SCORES // max(steps, features), 1), queries.shape[-2])
    careful = 48 * rows * (steps + features)
    return int(max(_scratch_bytes(_buffer_bytes(features)), careful))


def _flops(queries: Any, keys: Any, values: Any, *_: Any, **__: Any) -> int:
    products = math.prod(np.broadcast_shapes(*[x.shape[:-2] for x in (queries, keys, values)]))
    scores = products * queries.shape[-2] * keys.shape[-2]
    return int(2 * scores * (keys.shape[-1] + values.shape[-1]))


@kernel(
    "scaled_dot_product_attention",
    takes=_takes,
    scratch=_scratch,
    cost=_COST,
    flops=_flops,
    splits=True,
    views=True,
)
def scaled_dot_product_attention(
    xp: Namespace, *inputs: Array, scale: float, nan_to_zero: bool
) -> Array:
    """Heads lie side by side in the output's memory, so that joining them copies nothing."""
    dtype, layouts = inputs[0].dtype, tuple([(x.shape, x.strides) for x in inputs])
    layout = _layout(layouts, dtype, nan_to_zero)
    out = pool.empty(layout.stored_shape, dtype).transpose(layout.order)
    scratch, status = np.empty(layout.scratch_bytes, np.uint8), np.zeros(1, np.int64)
    operands = inputs if len(inputs) > 3 else (*inputs, _NO_MASK)
    arrays = *layout.tables, np.array(scale, dtype), scratch, status, *operands, out
    raised = parallel.spread(_code(dtype), layout.items, layout.cost, arrays)
    if raised & flags.OVERFLOW or status[0]:
        del scratch, arrays
        _by_formula(xp, out, inputs, scale, nan_to_zero)
    return out


_NO_MASK = np.zeros(1)


class _Layout(NamedTuple):
    stored_shape: Shape
    order: Shape
    tables: tuple[Array, Array]
    scratch_bytes: int
    items: int
    cost: int


@lru_cache(1024)
def _layout(inputs: tuple[tuple[Shape, Shape], ...], dtype: DType, nan_to_zero: bool) -> _Layout:
    (*_, queries, features), _, (*_, keys, value_features) = [shape for shape, _ in inputs[:3]]
    batch = np.broadcast_shapes(*[shape[:-2] for shape, _ in inputs])
    shape = (*batch, queries, value_features)
    order = (0, 2, 1, 3) if len(shape) == 4 else tuple(range(len(shape)))
    stored = tuple([shape[k] for k in order])
    out = shape, tuple([math.prod(stored[k + 1 :]) * dtype.itemsize for k in order])
    mask = inputs[3] if len(inputs) > 3 else ((), ())
    strides = [
        [0] * (len(shape) - len(sizes))
        + [step * (n > 1) for n, step in zip(sizes, steps, strict=True)]
        for sizes, steps in (*inputs[:3], mask, out)
    ]
    axes = [(size, *[own[k] for own in strides]) for k, size in enumerate(batch) if size > 1][::-1]
    settings = attention.Settings(
        address_of(tiles.multiply, dtype, fma),
        address_of(panels.pack, dtype),
        len(axes),
        queries,
        keys,
        features,
        value_features,
        block_keys=-(-keys // -(-keys // _BLOCK_KEYS)),
        nan_to_zero=nan_to_zero,
        buffer_bytes=_buffer_bytes(max(features, value_features)),
    )
    table = [*settings, *[step for own in strides for step in own[-2:]]]
    width = min(queries * dtype.itemsize + tiles.REGISTER, tiles.PANEL_BYTES) // dtype.itemsize
    terms = width * (keys + 16) * (features + value_features + 32)
    return _Layout(
        stored,
        order,
        (np.array(table, np.int64), np.array(axes, np.int64)),
        _scratch_bytes(settings.buffer_bytes),
        math.prod(batch) * panel_count(queries, dtype),
        2 * terms // TERMS_PER_ELEMENT + keys * (features + value_features),
    )


@cache
def _code(dtype: DType) -> jit.Compiled:
    return jit.Compiled(attention.render(dtype))


def _buffer_bytes(features: int) -> int:
    return panel_stride(max(features, _BLOCK_KEYS))


def _scratch_bytes(buffer_bytes: int) -> int:
    return threads.CORES * len(attention.Buffers._fields) * buffer_bytes + CACHE_LINE


def _by_formula(
    xp: Namespace, out: Array, inputs: tuple[Array, ...], scale: float, nan_to_zero: bool
) -> None:
    """The composite's steps, each right over the whole range, on a few queries at a time."""
    matmul, softmax = PORTABLE["matmul"].run, PORTABLE["softmax"].run
    batch, height = out.shape[:-2], out.shape[-2]
    queries, keys, values = [np.broadcast_to(x, batch + x.shape[-2:]) for x in inputs[:3]]
    masks = [np.broadcast_to(x, (*batch, height, keys.shape[-2])) for x in inputs[3:]]
    step = max(_CAREFUL_SCORES // max(*keys.shape[-2:], out.shape[-1]), 1)
    for head in np.ndindex(batch):
        for first in range(0, height, step):
            checkpoint()
            rows = (*head, slice(first, first + step))
            scores = matmul(
                xp, queries[rows], keys[head], transposes=(False, True, False), alpha=scale
            )
            for mask in masks:
                scores += mask[rows]
            weights = softmax(xp, scores, axis=(1,)).astype(out.dtype)
            if nan_to_zero:
                weights[np.isnan(weights)] = 0
            out[rows] = matmul(xp, weights, values[head], transposes=(False,) * 3, alpha=1)
