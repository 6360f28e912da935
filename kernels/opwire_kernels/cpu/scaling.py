"""Short formulas whose steps may overflow or underflow.

Each runs as a generated loop. Where a step leaves the range, the portable kernel takes over.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels.codegen.tracer import Scalar
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.copying import copied
from opwire_kernels.cpu.flags import INVALID, OUT_OF_RANGE
from opwire_kernels.cpu.grid import Grid, fill_blocks, part_of
from opwire_kernels.cpu.table import kernel
from opwire_kernels.extended import Number, evaluate, if_in_range
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE, merging, scaling
from opwire_kernels.portable.reduction import reduced_shape
from opwire_kernels.table import Array, Namespace

_BLOCK = 1 << 19
"""If a step leaves the range, the loop is retried in blocks of this size, to find where."""
_PORTABLE_BLOCK = 1 << 15
# The CPU cannot prefetch many more arrays at once, and a long loop is slow to compile.
_MAX_TERMS = 32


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
    formula: direct.Formula | None,
    portable: Callable[..., Array],
    arrays: Sequence[Array],
    **args: Any,
) -> Array:
    """With no formula, the portable kernel runs in blocks."""
    if not (shape := _large_shape(arrays)):
        return portable(*arrays, **args)

    def fills(out: Array, parts: Sequence[Array]) -> bool:
        return formula is not None and _fills(out, formula, parts, **args)

    def write(out: Array, *parts: Array) -> None:
        if not fills(out, parts):
            for block in Grid(out.shape, _PORTABLE_BLOCK):
                out[block] = portable(*[part_of(x, block) for x in parts], **args)

    out = empty(shape, arrays[0].dtype)
    return out if fills(out, arrays) else fill_blocks(write, out, arrays, _BLOCK, cost=2)


def _fills(out: Array, formula: direct.Formula, arrays: Sequence[Array], **args: Any) -> bool:
    """False if no loop suits, or if a step overflows, underflows or is invalid."""
    if not direct.is_worthwhile(out.size):
        return False
    return not direct.fill(out, formula, arrays, **args) & (OUT_OF_RANGE | INVALID)


def _product(*factors: Scalar, powers: tuple[int, ...]) -> Number:
    return scaling.multiplied(powers, *factors)


def _shifted_and_scaled(x: Scalar, origin: Scalar, factor: Scalar, offset: Scalar) -> Scalar:
    return (x - origin) * factor + offset


def _fma(x: Number, y: Number, z: Number) -> Number:
    return x * y + z


def _sqrt_fma(x: Scalar, y: Scalar, z: Scalar) -> Number:
    return _fma(x, y, z).apply("sqrt")


def _total(*terms: Scalar, is_mean: bool) -> Number:
    total = merging.in_pairs(*terms)
    return total / len(terms) if is_mean else total


@kernel("power_product", scratch=_scratch)
def power_product(xp: Namespace, *factors: Array, powers: tuple[int, ...]) -> Array:
    formula = _product if sum(map(abs, powers)) <= _MAX_TERMS else None
    return _evaluate(formula, partial(scaling.power_product, xp), factors, powers=powers)


@kernel("affine_map", scratch=_scratch)
def affine_map(xp: Namespace, *arrays: Array) -> Array:
    x, origin, gain, divisor, offset = arrays
    shape = _large_shape(arrays)
    is_per_channel = shape and np.broadcast(gain, divisor).size < WORTH_FROM
    factor = if_in_range(operator.truediv, gain, divisor) if is_per_channel else None
    if shape and factor is not None:  # The loop need not divide.
        if _fills(out := empty(shape, x.dtype), _shifted_and_scaled, [x, origin, factor, offset]):
            return out
        del out
    return _evaluate(scaling.mapped, partial(scaling.affine_map, xp), arrays)


@kernel("fma", scratch=_scratch)
def fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    return _evaluate(_fma, partial(evaluate, xp, _fma), (x, y, z))


@kernel("unscale", views=True, forwards=True)
def unscale(xp: Namespace, x: Array, scale: Array) -> Array:
    scale = scaling.first_element(scale) if scaling.is_repeated(scale) else scale
    if (scale == 1).all():
        return x
    if direct.is_worthwhile(x.size):
        return direct.evaluate(operator.truediv, [x, scale])[0][0]
    return x / scale


@kernel("add_n", scratch=partial(_scratch, if_small=PORTABLE["add_n"].scratch))
def add_n(xp: Namespace, *arrays: Array, is_mean: bool) -> Array:
    def write(out: Array, *parts: Array) -> None:
        out[...] = merging.add_n(xp, *parts, is_mean=is_mean)

    if is_mean and arrays[0].dtype.kind in "iu" and (shape := _large_shape(arrays)):
        return fill_blocks(write, empty(shape, np.float64), arrays, _PORTABLE_BLOCK, len(arrays))
    if len(arrays) > _MAX_TERMS and (shape := _large_shape(arrays)):
        size = 3 * _PORTABLE_BLOCK  # The scratch for so many arrays covers larger blocks.
        return fill_blocks(write, empty(shape, arrays[0].dtype), arrays, size, len(arrays))
    if len(arrays) == 1 and not is_mean:
        return copied(arrays[0])
    return _evaluate(_total, partial(merging.add_n, xp), arrays, is_mean=is_mean)


@kernel("sqrt_fma", scratch=_scratch)
def sqrt_fma(xp: Namespace, x: Array, y: Array, z: Array) -> Array:
    return _evaluate(_sqrt_fma, partial(scaling.sqrt_fma, xp), (x, y, z))


@kernel("scaled_difference", scratch=PORTABLE["scaled_difference"].scratch)
def scaled_difference(
    xp: Namespace, x: Array, y: Array, *, axis: tuple[int, ...]
) -> tuple[Array, Array]:
    if shape := _large_shape([x, y]):
        if _fills(difference := empty(shape, x.dtype), operator.sub, (x, y)):
            return difference, np.ones(reduced_shape(shape, axis), x.dtype)
        del difference
    return scaling.scaled_difference(xp, x, y, axis=axis)
