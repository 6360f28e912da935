"""Short formulas whose steps may leave the range, worked out in their output, a block at a time."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu import affine, channels, threads
from opwire_kernels.cpu.blocks import WORTH_FROM, part_of
from opwire_kernels.cpu.grid import Grid
from opwire_kernels.cpu.table import kernel
from opwire_kernels.extended import Number, evaluate, if_in_range
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE, merging, scaling
from opwire_kernels.portable.reduction import reduced_shape
from opwire_kernels.table import Array, Namespace

_BLOCK_BYTES = 4 << 20
_EXTENDED_BLOCK = 1 << 13
_INTEGER_BLOCK = 1 << 15
_FEW = 1 << 12
_IDENTITIES = {np.add: -0.0, np.subtract: 0.0, np.multiply: 1.0, np.divide: 1.0}


class _InOutput(NDArrayOperatorsMixin):
    """An operand whose arithmetic goes into the output's memory, and so needs no temporaries."""

    def __init__(self, value: Array, out: Array) -> None:
        self.value, self.out = value, out

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **_: Any) -> Any:
        if inputs[0] is self and ufunc in _IDENTITIES and _is_all(inputs[1], _IDENTITIES[ufunc]):
            return self
        if ufunc is np.multiply and inputs[1] is self and _is_all(inputs[0], 1.0):
            return self
        arrays = [x.value if isinstance(x, _InOutput) else x for x in inputs]
        return _InOutput(ufunc(*arrays, out=self.out), self.out)


def _is_all(x: Any, number: float) -> bool:
    """By bits, which tell the two zeros apart. Only a small array is worth looking at."""
    is_small = isinstance(x, np.ndarray | np.generic) and x.size <= _FEW and x.dtype.kind == "f"
    return is_small and x.tobytes() == x.dtype.type(number).tobytes() * x.size


def _scratch(*arrays: Array, **_: Any) -> int:
    size = math.prod(np.broadcast_shapes(*{x.shape for x in arrays}))
    if size < WORTH_FROM:
        return scaling.scratch_bytes(*arrays)
    each = 2 * _BLOCK_BYTES + _EXTENDED_BLOCK * (88 + 16 * len(arrays))
    return min(threads.CORES, 8 * size // _BLOCK_BYTES + 1) * each


def _merge_scratch(*arrays: Array, is_mean: bool) -> int:
    """Each level of the tree of sums may hold a block."""
    return _scratch(*arrays) * len(arrays).bit_length()


def _in_blocks(
    formula: Callable[..., Number], portable: Callable[..., Array], arrays: Sequence[Array], k: int
) -> Array:
    """The formula must be one chain of steps from its k-th operand on."""
    shapes = {x.shape for x in arrays}
    if math.prod(map(math.prod, shapes)) < WORTH_FROM:  # A bound that is quicker to work out.
        return portable(*arrays)
    if math.prod(shape := np.broadcast_shapes(*shapes)) < WORTH_FROM:
        return portable(*arrays)
    result = empty(shape, arrays[0].dtype)

    def plainly(out: Array, *parts: Array) -> Array:
        value = formula(*parts[:k], _InOutput(parts[k], out), *parts[k + 1 :]).value
        if value is not out:
            out[...] = value
        return out

    # Cutting up so little would cost more than it saves.
    if result.nbytes <= 2 * _BLOCK_BYTES and if_in_range(plainly, result, *arrays) is not None:
        return result
    ranked = [x[(None,) * (len(shape) - x.ndim)] for x in arrays]
    size = _BLOCK_BYTES // result.itemsize
    grid = Grid(shape, size)

    def fill(start: int, stop: int) -> None:
        for block in map(grid.block, range(start, stop)):
            checkpoint()
            out, parts = result[block], [part_of(x, block) for x in ranked]
            if if_in_range(plainly, out, *parts) is None:
                finer = Grid(out.shape, _EXTENDED_BLOCK)
                for piece in map(finer.block, range(finer.count)):
                    out[piece] = portable(*[part_of(x, piece) for x in parts])

    threads.spread(fill, grid.count, 2 * size)
    return result


@kernel("power_product", scratch=_scratch)
def power_product(xp: Namespace, *factors: Array, powers: tuple[int, ...]) -> Array:
    sizes = [x.size for x in factors]
    portable = partial(scaling.power_product, xp, powers=powers)
    formula = partial(scaling.multiplied, powers)
    return _in_blocks(formula, portable, factors, sizes.index(max(sizes)))


@kernel("affine_map", scratch=_scratch)
def affine_map(
    xp: Namespace, x: Array, origin: Array, gain: Array, divisor: Array, offset: Array
) -> Array:
    arrays = x, origin, gain, divisor, offset
    for in_one_pass in (channels.mapped, affine.mapped):
        if (result := in_one_pass(*arrays)) is not None:
            return result
    return _in_blocks(scaling.mapped, partial(scaling.affine_map, xp), arrays, 0)


@kernel("fma", scratch=_scratch)
def fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    def formula(x: Number, y: Number, z: Number) -> Number:
        return x * y + z

    return _in_blocks(formula, partial(evaluate, xp, formula), (x, y, z), 0)


@kernel("unscale", views=True, forwards=True)
def unscale(xp: Namespace, x: Array, scale: Array) -> Array:
    scale = scaling.first_element(scale) if scaling.is_repeated(scale) else scale
    return x / scale if (scale != 1).any() else x


@kernel("add_n", scratch=_merge_scratch)
def add_n(xp: Namespace, *arrays: Array, is_mean: bool) -> Array:
    """The last array is in the deepest sum, so the most steps can go into the output."""

    def formula(*terms: Number) -> Number:
        total = merging.in_pairs(*terms)
        return total / len(terms) if is_mean else total

    portable = partial(merging.add_n, xp, is_mean=is_mean)
    if is_mean and arrays[0].dtype.kind in "iu":
        return _mean_of_integers(portable, arrays)
    return _in_blocks(formula, portable, arrays, len(arrays) - 1)


def _mean_of_integers(portable: Callable[..., Array], arrays: Sequence[Array]) -> Array:
    if math.prod(shape := np.broadcast_shapes(*{x.shape for x in arrays})) < WORTH_FROM:
        return portable(*arrays)
    result, grid = empty(shape, np.float64), Grid(shape, _INTEGER_BLOCK)
    ranked = [x[(None,) * (len(shape) - x.ndim)] for x in arrays]

    def fill(start: int, stop: int) -> None:
        for block in map(grid.block, range(start, stop)):
            checkpoint()
            result[block] = portable(*[part_of(x, block) for x in ranked])

    threads.spread(fill, grid.count, len(arrays) * _INTEGER_BLOCK)
    return result


@kernel("sqrt_fma", scratch=_scratch)
def sqrt_fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    formula = partial(scaling.root_of_fma, xp)
    return _in_blocks(formula, partial(scaling.sqrt_fma, xp), (x, y, z), 0)


@kernel("scaled_difference", scratch=PORTABLE["scaled_difference"].scratch)
def scaled_difference(
    xp: Namespace, x: Array, y: Array, *, axis: tuple[int, ...]
) -> tuple[Array, Array]:
    if x.shape == y.shape and x.size >= WORTH_FROM:
        result, grid = empty(x.shape, x.dtype), Grid(x.shape, _BLOCK_BYTES // x.itemsize)
        failures = []

        def fill(start: int, stop: int) -> None:
            for block in map(grid.block, range(start, stop)):
                if if_in_range(np.subtract, x[block], y[block], result[block]) is None:
                    failures.append(block)

        threads.spread(fill, grid.count, _BLOCK_BYTES // x.itemsize)
        if not failures:
            return result, np.ones(reduced_shape(x.shape, axis), x.dtype)
        result = None
    return scaling.scaled_difference(xp, x, y, axis=axis)
