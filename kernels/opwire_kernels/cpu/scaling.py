"""Short formulas whose steps may overflow or underflow.

Each runs as a generated loop. Where a step leaves the range, the portable kernel takes over.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels.cpu import affine, threads
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.codegen.tracing import MAX_INPUTS, try_formula
from opwire_kernels.cpu.grid import Grid, fill_blocks, part_of
from opwire_kernels.cpu.table import kernel
from opwire_kernels.extended import Number, evaluate
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE, merging, scaling
from opwire_kernels.portable.reduction import reduced_shape
from opwire_kernels.table import Array, Namespace

_BLOCK = 1 << 19
"""If a step leaves the range, the loop is retried in blocks of this size, to find where."""
_PORTABLE_BLOCK = 1 << 15


def _large_shape(arrays: Sequence[Array]) -> tuple[int, ...] | None:
    """The shape to which the arrays broadcast, if it is large enough for a loop."""
    shapes = {x.shape for x in arrays}
    if math.prod(map(math.prod, shapes)) < WORTH_FROM:  # An upper bound that is quick to compute.
        return None
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    return shape if math.prod(shape) >= WORTH_FROM else None


def _scratch(*arrays: Array, if_small: Any = scaling.scratch_bytes, **args: Any) -> int:
    if not (shape := _large_shape(arrays)):
        return int(if_small(*arrays, **args))
    return min(threads.CORES * _PORTABLE_BLOCK, math.prod(shape)) * (96 + 16 * len(arrays))


def _evaluate(
    formula: Callable[..., Number], portable: Callable[..., Array], arrays: Sequence[Array]
) -> Array:
    if not (shape := _large_shape(arrays)):
        return portable(*arrays)

    def write(out: Array, *parts: Array) -> None:
        if not try_formula(formula, out, parts):
            for block in Grid(out.shape, _PORTABLE_BLOCK):
                out[block] = portable(*[part_of(x, block) for x in parts])

    out = empty(shape, arrays[0].dtype)
    if try_formula(formula, out, arrays):
        return out
    return fill_blocks(write, out, arrays, _BLOCK, cost=2)


@kernel("power_product", scratch=_scratch)
def power_product(xp: Namespace, *factors: Array, powers: tuple[int, ...]) -> Array:
    portable = partial(scaling.power_product, xp, powers=powers)
    return _evaluate(partial(scaling.multiplied, powers), portable, factors)


@kernel("affine_map", scratch=_scratch)
def affine_map(xp: Namespace, *arrays: Array) -> Array:
    if (result := affine.by_channel(*arrays)) is not None:
        return result
    return _evaluate(scaling.mapped, partial(scaling.affine_map, xp), arrays)


@kernel("fma", scratch=_scratch)
def fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    def formula(x: Number, y: Number, z: Number) -> Number:
        return x * y + z

    return _evaluate(formula, partial(evaluate, xp, formula), (x, y, z))


@kernel("unscale", views=True, forwards=True)
def unscale(xp: Namespace, x: Array, scale: Array) -> Array:
    scale = scaling.first_element(scale) if scaling.is_repeated(scale) else scale
    return x / scale if (scale != 1).any() else x


@kernel("add_n", scratch=partial(_scratch, if_small=PORTABLE["add_n"].scratch))
def add_n(xp: Namespace, *arrays: Array, is_mean: bool) -> Array:
    def formula(*terms: Number) -> Number:
        total = merging.in_pairs(*terms)
        return total / len(terms) if is_mean else total

    def write(out: Array, *parts: Array) -> None:
        out[...] = portable(*parts)

    portable = partial(merging.add_n, xp, is_mean=is_mean)
    if is_mean and arrays[0].dtype.kind in "iu" and (shape := _large_shape(arrays)):
        return fill_blocks(write, empty(shape, np.float64), arrays, _PORTABLE_BLOCK, len(arrays))
    if len(arrays) > MAX_INPUTS and (shape := _large_shape(arrays)):
        size = 3 * _PORTABLE_BLOCK  # The scratch for so many arrays covers larger blocks.
        return fill_blocks(write, empty(shape, arrays[0].dtype), arrays, size, len(arrays))
    return _evaluate(formula, portable, arrays)


@kernel("sqrt_fma", scratch=_scratch)
def sqrt_fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    formula = partial(scaling.root_of_fma, xp)
    return _evaluate(formula, partial(scaling.sqrt_fma, xp), (x, y, z))


@kernel("scaled_difference", scratch=PORTABLE["scaled_difference"].scratch)
def scaled_difference(
    xp: Namespace, x: Array, y: Array, *, axis: tuple[int, ...]
) -> tuple[Array, Array]:
    if x.shape == y.shape and x.size >= WORTH_FROM:
        if try_formula(operator.sub, difference := empty(x.shape, x.dtype), (x, y)):
            return difference, np.ones(reduced_shape(x.shape, axis), x.dtype)
        del difference
    return scaling.scaled_difference(xp, x, y, axis=axis)
