"""Short formulas whose steps may overflow or underflow, computed in place a block at a time."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opwire_kernels.cpu import affine, threads
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.grid import Grid, fill_blocks, part_of
from opwire_kernels.cpu.table import kernel
from opwire_kernels.extended import Number, evaluate, if_in_range
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE, merging, scaling
from opwire_kernels.portable.reduction import reduced_shape
from opwire_kernels.table import Array, Namespace

_BLOCK_BYTES = 4 << 20
_EXTENDED_BLOCK = 1 << 13
_INTEGER_BLOCK = 1 << 15
_MAX_SCANNED = 1 << 12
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
    """Whether a small array holds only this number. Bits are compared, to tell 0 from -0."""
    is_small = (
        isinstance(x, np.ndarray | np.generic) and x.size <= _MAX_SCANNED and x.dtype.kind == "f"
    )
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
    """The formula, or `portable` for the small blocks in which a step leaves the range.

    Each step overwrites the output, so the formula must be one chain of steps from operand k.
    """
    if not (shape := _large_shape(arrays)):
        return portable(*arrays)
    result = empty(shape, arrays[0].dtype)

    def in_place(out: Array, *parts: Array) -> Array:
        value = formula(*parts[:k], _InOutput(parts[k], out), *parts[k + 1 :]).value
        if value is not out:
            out[...] = value
        return out

    # For so small a result, blocks would cost more than they save.
    if result.nbytes <= 2 * _BLOCK_BYTES and if_in_range(in_place, result, *arrays) is not None:
        return result

    def write(out: Array, *parts: Array) -> None:
        if if_in_range(in_place, out, *parts) is None:
            for piece in Grid(out.shape, _EXTENDED_BLOCK):
                out[piece] = portable(*[part_of(x, piece) for x in parts])

    return fill_blocks(write, result, arrays, _BLOCK_BYTES // result.itemsize, cost=2)


def _large_shape(arrays: Sequence[Array]) -> tuple[int, ...] | None:
    """The shape to which the arrays broadcast, if it is large enough for blocks."""
    shapes = {x.shape for x in arrays}
    if math.prod(map(math.prod, shapes)) < WORTH_FROM:  # An upper bound that is quick to compute.
        return None
    shape = np.broadcast_shapes(*shapes)
    return shape if math.prod(shape) >= WORTH_FROM else None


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
    if (result := affine.in_one_pass(*arrays)) is not None:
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
    """The chain starts at the last array, which is deepest in the tree of sums."""

    def formula(*terms: Number) -> Number:
        total = merging.in_pairs(*terms)
        return total / len(terms) if is_mean else total

    def write(out: Array, *parts: Array) -> None:
        out[...] = portable(*parts)

    portable = partial(merging.add_n, xp, is_mean=is_mean)
    if is_mean and arrays[0].dtype.kind in "iu" and (shape := _large_shape(arrays)):
        return fill_blocks(write, empty(shape, np.float64), arrays, _INTEGER_BLOCK, len(arrays))
    return _in_blocks(formula, portable, arrays, len(arrays) - 1)


@kernel("sqrt_fma", scratch=_scratch)
def sqrt_fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    formula = partial(scaling.root_of_fma, xp)
    return _in_blocks(formula, partial(scaling.sqrt_fma, xp), (x, y, z), 0)


@kernel("scaled_difference", scratch=PORTABLE["scaled_difference"].scratch)
def scaled_difference(
    xp: Namespace, x: Array, y: Array, *, axis: tuple[int, ...]
) -> tuple[Array, Array]:
    if x.shape == y.shape and x.size >= WORTH_FROM:
        with suppress(FloatingPointError):
            size = _BLOCK_BYTES // x.itemsize
            difference = fill_blocks(_subtract_or_raise, empty(x.shape, x.dtype), (x, y), size)
            return difference, np.ones(reduced_shape(x.shape, axis), x.dtype)
    return scaling.scaled_difference(xp, x, y, axis=axis)


@np.errstate(over="raise", invalid="raise")
def _subtract_or_raise(out: Array, x: Array, y: Array) -> None:
    np.subtract(x, y, out)
