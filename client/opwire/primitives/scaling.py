"""Elementwise formulas that are right wherever their result fits, even if a step does not.

Each costs about as much as the plain formula, unless something does leave the dtype's range.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.autodiff.masked import MaskedGradient
from opwire.core.errors import mismatch
from opwire.ir import KernelCall, Spec, Value, composite, elementwise, primitive, spec_of
from opwire.ir.params import Floats, Ints
from opwire.ir.rules import broadcast_arrays, check_broadcasts, is_known
from opwire.primitives.shape import sum_as

_HIGHEST_POWER = 64


def check_product(arrays: Sequence[Value], powers: Ints) -> KernelCall:
    """The shape rule of `power_product`."""
    if len(powers) != len(arrays) or not all(0 < abs(p) <= _HIGHEST_POWER for p in powers):
        expected = f"{len(arrays)} number(s) from -{_HIGHEST_POWER} to {_HIGHEST_POWER}, but not 0"
        raise mismatch(expected, list(powers)).within("powers")
    spec = spec_of(broadcast_arrays(arrays), arrays[0].dtype)
    return KernelCall(spec, extent=max(sum(map(abs, powers)) // 4, 1) * spec.size, powers=powers)


@primitive(
    elementwise=True, example={"args": {"powers": [2, -1]}, "tensors": [[3e200, 6], [9e300, 4]]}
)
def power_product(arrays: Sequence[Floats], powers: Ints) -> KernelCall:
    """The product of the arrays, each to a whole power, even if a part of it is out of range.

    A factor of 0 cancels an infinite factor, and a divisor of 0.
    """
    return check_product(arrays, powers)


@power_product.defvjp
def _(g: Value, out: Value, arrays: Sequence[Value], *, powers: Ints) -> Grads:
    return [product_of_powers(gradient_factors(g, arrays, powers, k)) for k in range(len(arrays))]


def gradient_factors(
    g: Value, arrays: Sequence[Value], powers: Ints, k: int
) -> list[tuple[Any, int]]:
    """The factors of a product's gradient in its k-th array, each with its power."""
    lowered = [(x, p - (j == k)) for j, (x, p) in enumerate(zip(arrays, powers, strict=True))]
    factors: list[tuple[Any, int]] = [*lowered, (g, 1), (powers[k], int(powers[k] != 1))]
    return [(x, power) for x, power in factors if power]


def product(*factors: Any, over: Sequence[Any] = ()) -> Value:
    """The product of the factors over that of the divisors. Each is a value or a number."""
    terms: dict[int, list[Any]] = {}
    for group, power in (factors, 1), (over, -1):
        for x in group:
            terms.setdefault(power * id(x), [x, 0])[1] += power
    return product_of_powers(terms.values())


def product_of_powers(terms: Iterable[Sequence[Any]]) -> Value:
    """The product of (factor, power) pairs. Small tensors go first, which saves passes."""
    ordered = sorted(terms, key=lambda term: _rough_size(term[0]))
    return power_product([x for x, _ in ordered], [p for _, p in ordered])


def _rough_size(x: Any) -> int:
    return math.prod([1 << 10 if n is None else n for n in getattr(x, "shape", ())])


@primitive(elementwise=True, example={"tensors": [[1e308, 0], -1e308, 1, 4, 0]})
def affine_map(x: Floats, origin: Floats, gain: Floats, divisor: Floats, offset: Floats) -> None:
    """(x - origin) (gain / divisor) + offset, even if a part of that is out of range."""


@affine_map.defvjp
def _(g: Value, out: Value, *operands: Value) -> Grads:
    x, origin, gain, divisor, _ = operands
    dx = product(g, gain, over=[divisor])
    terms = affine(x, origin=origin, gain=g, divisor=divisor)
    by_gain = sum_as(terms, gain / divisor)  # Only that quotient's shape is used.
    return [dx, -dx, by_gain, product(by_gain, gain, -1, over=[divisor]), g]


@affine_map.defvjp_masked
def _(g: MaskedGradient, out: Value, *operands: Value) -> Grads:
    x, origin, gain, divisor, _ = operands
    dx = product(g.values, gain, over=[divisor])
    by_gain, by_divisor = (
        affine(x, origin=origin, gain=factor, divisor=divisor) for factor in (g.values, -dx)
    )
    return [g.passed_on(term) for term in (dx, -dx, by_gain, by_divisor, g.values)]


def affine(
    x: Value, *, origin: Any = 0.0, gain: Any = 1, divisor: Any = 1, offset: Any = -0.0
) -> Value:
    """`affine_map` with defaults. The zeros have the signs that change nothing."""
    return affine_map(x, origin, gain, divisor, offset)


@elementwise(example={"tensors": [[3, 1e308], 2, [1, -1e308]]})
def fma(x: Floats, y: Floats, z: Floats) -> Value:
    """x y + z, even if x y is out of range."""
    return affine(x, gain=y, offset=z)


fma.defvjp(lambda g, out, x, y, z: [g * y, g * x, g])


@primitive(elementwise=True, example={"tensors": [[3, 1e200], [3, 1e200], 16]})
def sqrt_fma(x: Floats, y: Floats, z: Floats) -> None:
    """The square root of x y + z, even if that is out of range."""


@sqrt_fma.defvjp
def _(g: Value, out: Value, x: Value, y: Value, z: Value) -> Grads:
    return [product(g, *other, 0.5, over=[out]) for other in ([y], [x], [])]


@composite(example={"tensors": [[2, 6], 2]})
def unscale(x: Floats, scale: Floats) -> Value | Spec:
    """x over a scale that broadcasts to it. On a CPU, a scale that is all 1 takes no time."""
    check_broadcasts("scale", scale.shape, x.shape)
    return x / scale if is_known(x.shape, scale.shape) else x.spec


unscale.defvjp(lambda g, out, x, scale: [unscale(g, scale), product(-1, g, x, over=[scale] * 2)])
