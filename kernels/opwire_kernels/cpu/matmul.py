"""Matrix products in tiles, each on one thread of BLAS, over the other kernels' cores."""

import itertools
import math

import numpy as np

from opwire_kernels.backend import DType
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu import blas, threads
from opwire_kernels.pool import empty
from opwire_kernels.portable.integer_product import product_shape
from opwire_kernels.table import Array

Tile = tuple[tuple[slice, ...], slice, slice]
"""Part of the batch, and the rows and columns of its products."""

_UNTHREADED_BY_BLAS = 1 << 13
_TERMS_PER_ELEMENT = 16
"""How many terms BLAS adds up in the time that it takes to stream an element."""
_ELEMENTS_PER_TILE = 1 << 18
_BATCH_PARTS_PER_CORE = 4

# A call of NumPy's cannot be cancelled, so it gets about a quarter of a second of work at most.
_BYTES_PER_CALL = 1 << 32
_ELEMENTS_PER_PRODUCT = 64
_ELEMENTS_PER_INTEGER_TERM = 8
# Thin parts are slow, so a large product's sums are cut too, but to no fewer terms than this.
_LEAST_DEPTH = 1 << 13


def matmul(x: Array, y: Array) -> Array:
    """NumPy's, for operands of one dtype that are not empty."""
    if x.size * y.size // x.shape[-1] <= _UNTHREADED_BY_BLAS:
        return np.matmul(x, y)
    out = empty(product_shape(x.shape, y.shape), x.dtype)
    work = out.size * x.shape[-1] // _TERMS_PER_ELEMENT + x.size + y.size
    with blas.one_thread:
        if work < 2 * _ELEMENTS_PER_TILE:
            return np.matmul(x, y, out=out)
        x, y, whole = _laid_out(x), _laid_out(y), out
        if y.ndim == 1:
            y, whole = y[:, None], whole[..., None]
        if x.ndim == 1:
            x, whole = x[None], whole[..., None, :]
        x, y = [np.broadcast_to(v, whole.shape[:-2] + v.shape[-2:]) for v in (x, y)]
        tiles = _tiles(whole.shape, work // _ELEMENTS_PER_TILE)
        depth = _depth(x.shape[-2], x.shape[-1], y.shape[-1], x.dtype)
        threads.spread(_multiply, len(tiles), work // len(tiles), tiles, depth, x, y, whole)
    return out


def partial_sum_bytes(flops: int, result_size: int) -> int:
    """Each core holds part of the result a second time while it adds up a sum that was cut."""
    each = _BYTES_PER_CALL * _TERMS_PER_ELEMENT // _LEAST_DEPTH
    return min(8 * result_size, threads.CORES * each) if flops >= _BYTES_PER_CALL else 0


def _laid_out(array: Array) -> Array:
    """Once, or NumPy would copy what BLAS cannot read for every tile."""
    strides = array.strides[-2:]
    is_readable = array.flags.aligned and min(strides) == array.itemsize
    return array if is_readable else np.require(array, requirements=["C", "ALIGNED"])


def _tiles(shape: tuple[int, ...], most: int) -> list[Tile]:
    """BLAS packs each tile's operands anew, so a product is cut only for cores that would idle."""
    *batch, height, width = shape
    wanted, parts = min(most, _BATCH_PARTS_PER_CORE * threads.CORES), []
    for size in batch:
        parts.append(_cuts(size, wanted))
        wanted //= len(parts[-1])
    count = math.prod(map(len, parts))
    each = min(most // count, -(-threads.CORES // count))
    grids = [(down, each // down) for down in range(1, each + 1) if not each % down]
    down, across = min(grids, key=lambda grid: grid[0] * width + grid[1] * height)
    return [
        *itertools.product(itertools.product(*parts), _cuts(height, down), _cuts(width, across))
    ]


def _cuts(size: int, most: int) -> list[slice]:
    count = min(size, most)
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]


def _calls(height: int, depth: int, width: int, dtype: DType) -> float:
    """One product's work, as a multiple of what a call may do."""
    per_term = 1 / _TERMS_PER_ELEMENT if dtype.kind == "f" else _ELEMENTS_PER_INTEGER_TERM
    streamed = (height + width) * depth + height * width + _ELEMENTS_PER_PRODUCT
    return (height * depth * width * per_term + streamed) * max(dtype.itemsize, 4) / _BYTES_PER_CALL


def _depth(height: int, inner: int, width: int, dtype: DType) -> int:
    """How many terms of a sum one call adds. It affects rounding, so the cores play no part."""
    parts = min(math.ceil(_calls(height, inner, width, dtype)), max(inner // _LEAST_DEPTH, 1))
    return -(-inner // parts)


def _multiply(
    start: int, stop: int, tiles: list[Tile], depth: int, x: Array, y: Array, out: Array
) -> None:
    """Every thread has the caller's `np.errstate`, by which the caller learns of an overflow."""
    for part, rows, columns in tiles[start:stop]:
        _in_brief_calls(x[*part, rows], y[*part, :, columns], out[*part, rows, columns], depth)


def _in_brief_calls(x: Array, y: Array, out: Array, depth: int) -> None:
    *batch, height, width = out.shape
    if out.size == 1 or math.prod(batch) * _calls(height, depth, width, out.dtype) <= 1:
        checkpoint()
        np.matmul(x[..., :depth], y[..., :depth, :], out=out)
        for first in range(depth, x.shape[-1], depth):
            checkpoint()
            out += np.matmul(x[..., first : first + depth], y[..., first : first + depth, :])
    elif math.prod(batch) > 1:
        axis = int(np.argmax(batch))
        for halves in zip(*[np.array_split(v, 2, axis) for v in (x, y, out)], strict=True):
            _in_brief_calls(halves[0], halves[1], halves[2], depth)
    elif height >= width:
        for rows in _cuts(height, 2):
            _in_brief_calls(x[..., rows, :], y, out[..., rows, :], depth)
    else:
        for columns in _cuts(width, 2):
            _in_brief_calls(x, y[..., columns], out[..., columns], depth)
