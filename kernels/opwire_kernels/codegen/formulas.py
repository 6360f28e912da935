"""Primitives written as scalar programs, so that they can be fused with their neighbors.

Each takes its portable kernel's operands and args, and keeps that kernel's promises. One that works
along axes is given `count`, the length of a row, in place of the axes. The caller casts the result.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.codegen.tracer import Scalar, where
from opwire_kernels.portable import merging, scaling

F = TypeVar("F", bound=Callable[..., Scalar])

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_HEADROOM = 2.0**64
"""No sum of float64 values overflows once they are divided by this."""
_MAX_FLOAT32_FACTORS = 6
"""A product of this many float32 values is within float64's range."""


class Formula(NamedTuple):
    trace: Callable[..., Scalar]
    takes: Callable[..., bool]
    """Whether it serves for operands of a dtype, and the kernel's args."""
    cost: int
    """About how many instructions it has."""


FORMULAS: dict[str, Formula] = {}
"""By the names of the kernels that they can replace."""


def _formula(name: str, takes: Callable[..., bool], cost: int) -> Callable[[F], F]:
    def register(trace: F) -> F:
        FORMULAS[name] = Formula(trace, takes, cost)
        return trace

    return register


def _of_kinds(kinds: str) -> Callable[..., bool]:
    return lambda dtype, **_: dtype.kind in kinds and (dtype.kind != "f" or dtype.itemsize > 2)


def _is_float32(dtype: DType, **_: Any) -> bool:
    """These formulas stay in range by computing in float64."""
    return dtype == FLOAT32


def wide_sum(x: Scalar) -> Scalar:
    """In float64, for terms whose partial sums cannot overflow it."""
    return x.astype(FLOAT64).apply("sum" if x.dtype == FLOAT32 else "compensated_sum")


def _total(x: Scalar, finish: Callable[[Scalar], Scalar]) -> Scalar:
    """A linear function of the sum, which is right even if a partial sum overflows."""
    total = wide_sum(x)
    if x.dtype == FLOAT32:
        return finish(total)
    scaled = (x * (1 / _HEADROOM)).apply("sum")
    return where(abs(total) < np.inf, finish(total), finish(scaled) * _HEADROOM)


@_formula("reduce_sum", _of_kinds("fiu"), cost=3)
def reduce_sum(x: Scalar, *, count: Scalar) -> Scalar:
    return _total(x, lambda total: total) if x.dtype.kind == "f" else x.apply("sum")


@_formula("reduce_mean", _of_kinds("f"), cost=4)
def reduce_mean(x: Scalar, *, count: Scalar) -> Scalar:
    return _total(x, lambda total: total / count)


@_formula("extreme", _of_kinds("bfiu"), cost=1)
def extreme(x: Scalar, *, count: Scalar, largest: bool) -> Scalar:
    return x.apply("max" if largest else "min")


@_formula("count_nonzero", _of_kinds("b"), cost=2)
def count_nonzero(x: Scalar, *, count: Scalar) -> Scalar:
    return x.astype(np.int64).apply("sum")


@_formula("softmax", _of_kinds("f"), cost=8)
def softmax(x: Scalar, *, count: Scalar) -> Scalar:
    """In float64, since the power would magnify the rounding of a float32 difference."""
    powers = (x.astype(FLOAT64) - x.apply("max").astype(FLOAT64)).apply("exp")
    return powers * (1 / powers.apply("sum")) if x.dtype == FLOAT32 else powers / wide_sum(powers)


@_formula("log_softmax", _of_kinds("f"), cost=16)
def log_softmax(x: Scalar, *, count: Scalar) -> Scalar:
    shifted = x - x.apply("max")
    # The largest terms, each 1, are counted apart so that the small ones do not round away.
    is_top = (shifted == 0).astype(x.dtype)
    rest = wide_sum(shifted.apply("exp") - is_top) + (is_top.apply("sum") - 1).astype(FLOAT64)
    return shifted - rest.apply("log1p").astype(x.dtype)


@_formula("normalize", _is_float32, cost=12)
def normalize(x: Scalar, *, count: Scalar, epsilon: float, centers: bool) -> Scalar:
    x = x.astype(FLOAT64)
    deviation = x - x.apply("sum") / count if centers else x
    return deviation * _inverse_root(deviation, count, epsilon)


@_formula("standardize_bp", _is_float32, cost=24)
def standardize_bp(x: Scalar, gradient: Scalar, *, count: Scalar, epsilon: float) -> Scalar:
    x, g = x.astype(FLOAT64), gradient.astype(FLOAT64)
    deviation = x - x.apply("sum") / count
    factor = _inverse_root(deviation, count, epsilon)
    slope = (g * deviation).apply("sum") / count * factor * factor
    return (g - g.apply("sum") / count - deviation * slope) * factor


def _inverse_root(deviation: Scalar, count: Scalar, epsilon: float) -> Scalar:
    """1 over the root of the mean square plus epsilon, or 0 where that root is 0."""
    root = ((deviation * deviation).apply("sum") / count + epsilon).apply("sqrt")
    return where(root == 0, 0, 1 / root)


@_formula("fma", _is_float32, cost=6)
def fma(x: Scalar, y: Scalar, z: Scalar) -> Scalar:
    return x.astype(FLOAT64) * y.astype(FLOAT64) + z.astype(FLOAT64)


@_formula("sqrt_fma", _is_float32, cost=7)
def sqrt_fma(x: Scalar, y: Scalar, z: Scalar) -> Scalar:
    return fma(x, y, z).apply("sqrt")


@_formula("affine_map", _is_float32, cost=10)
def affine_map(*operands: Scalar) -> Scalar:
    result: Scalar = scaling.mapped(*[x.astype(FLOAT64) for x in operands])
    return result


@_formula("add_n", _is_float32, cost=8)
def add_n(*terms: Scalar, is_mean: bool) -> Scalar:
    if len(terms) <= 2 and not is_mean:
        return reduce(operator.add, terms)
    total: Scalar = merging.in_pairs(*[x.astype(FLOAT64) for x in terms])
    return total / len(terms) if is_mean else total


def _has_few_factors(dtype: DType, *, powers: tuple[int, ...]) -> bool:
    return dtype == FLOAT32 and sum(map(abs, powers)) <= _MAX_FLOAT32_FACTORS


@_formula("power_product", _has_few_factors, cost=20)
def power_product(*factors: Scalar, powers: tuple[int, ...]) -> Scalar:
    product = scaling.multiplied(powers, *[x.astype(FLOAT64) for x in factors]).astype(FLOAT32)
    zeros = [x == 0 for x, power in zip(factors, powers, strict=True) if power > 0]
    if not zeros:
        return product  # type: ignore[no-any-return]
    is_cancelled = reduce(operator.and_, [x == x for x in factors], reduce(operator.or_, zeros))
    return where(is_cancelled & (product != product), 0, product)


def small_power(x: Scalar, exponent: Scalar) -> Scalar | None:
    """x to a small constant power by multiplying, if that is as accurate as `power`."""
    if exponent.value == 2:
        return x * x
    if exponent.value in (3, 4) and (x.dtype == FLOAT32 or x.dtype.kind in "iu"):
        wide = x.astype(FLOAT64) if x.dtype == FLOAT32 else x
        square = wide * wide
        return (square * (wide if exponent.value == 3 else square)).astype(x.dtype)
    return None
