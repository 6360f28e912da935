"""Matrix products, cut into tiles that the cores share. Each tile runs on single-threaded BLAS."""

import itertools
import math

import numpy as np

from opwire_kernels.backend import DType
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu import blas, threads
from opwire_kernels.cpu.grid import even_slices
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
# Narrow tiles are slow, so long sums are cut too, but into no fewer terms than this.
_MIN_DEPTH = 1 << 13


def matmul(x: Array, y: Array) -> Array:
    """`np.matmul`, for operands of one dtype that are not empty."""
    if x.size * y.size // x.shape[-1] <= _UNTHREADED_BY_BLAS:
        return np.matmul(x, y)
    out = empty(product_shape(x.shape, y.shape), x.dtype)
    work = out.size * x.shape[-1] // _TERMS_PER_ELEMENT + x.size + y.size
    with blas.one_thread:
        if work < 2 * _ELEMENTS_PER_TILE:
            return np.matmul(x, y, out=out)
        x, y, whole = _readable_by_blas(x), _readable_by_blas(y), out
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
    """When sums are cut, each core holds a second copy of its part of the result."""
    each = _BYTES_PER_CALL * _TERMS_PER_ELEMENT // _MIN_DEPTH
    return min(8 * result_size, threads.CORES * each) if flops >= _BYTES_PER_CALL else 0


def _readable_by_blas(array: Array) -> Array:
    """Copy an array that BLAS cannot read, or NumPy would copy it again for every tile."""
    strides = array.strides[-2:]
    is_readable = array.flags.aligned and min(strides) == array.itemsize
    return array if is_readable else np.require(array, requirements=["C", "ALIGNED"])


def _tiles(shape: tuple[int, ...], most: int) -> list[Tile]:
    """BLAS packs each tile's operands again, so a product is cut only to keep all cores busy."""
    *batch, height, width = shape
    wanted, parts = min(most, _BATCH_PARTS_PER_CORE * threads.CORES), []
    for size in batch:
        parts.append(even_slices(size, wanted))
        wanted //= len(parts[-1])
    count = math.prod(map(len, parts))
    each = min(most // count, -(-threads.CORES // count))
    grids = [(down, each // down) for down in range(1, each + 1) if not each % down]
    down, across = min(grids, key=lambda grid: grid[0] * width + grid[1] * height)
    rows, columns = even_slices(height, down), even_slices(width, across)
    return [*itertools.product(itertools.product(*parts), rows, columns)]


def _calls(height: int, depth: int, width: int, dtype: DType) -> float:
    """How many calls of NumPy one product needs, if each does at most `_BYTES_PER_CALL` of work."""
    per_term = 1 / _TERMS_PER_ELEMENT if dtype.kind in "fc" else _ELEMENTS_PER_INTEGER_TERM
    streamed = (height + width) * depth + height * width + _ELEMENTS_PER_PRODUCT
    return (height * depth * width * per_term + streamed) * max(dtype.itemsize, 4) / _BYTES_PER_CALL


def _depth(height: int, inner: int, width: int, dtype: DType) -> int:
    """How many terms of a sum one call adds. That affects rounding, so it ignores the cores."""
    parts = min(math.ceil(_calls(height, inner, width, dtype)), max(inner // _MIN_DEPTH, 1))
    return -(-inner // parts)


def _multiply(
    start: int, stop: int, tiles: list[Tile], depth: int, x: Array, y: Array, out: Array
) -> None:
    """Each thread inherits the caller's `np.errstate`, so an overflow reaches the caller."""
    for part, rows, columns in tiles[start:stop]:
        _multiply_in_parts(x[*part, rows], y[*part, :, columns], out[*part, rows, columns], depth)


def _multiply_in_parts(x: Array, y: Array, out: Array, depth: int) -> None:
    """Halve the product until each part is quick enough to go without a checkpoint."""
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
            _multiply_in_parts(halves[0], halves[1], halves[2], depth)
    elif height >= width:
        for rows in even_slices(height, 2):
            _multiply_in_parts(x[..., rows, :], y, out[..., rows, :], depth)
    else:
        for columns in even_slices(width, 2):
            _multiply_in_parts(x, y[..., columns], out[..., columns], depth)
