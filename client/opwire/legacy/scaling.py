# mypy: ignore-errors
# ruff: noqa
"""Building blocks for formulas whose intermediate results may not fit the dtype.

Each is right wherever its own result fits, and costs about as much as the plain formula unless
something does leave the range.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

from opwire.legacy._adapter import ops
from opwire.core.errors import mismatch
from opwire.core.spec import Shape, Spec, spec_of
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import AlsoTensor, Axes, Floats, IArg, Ints, Many, Role
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import broadcast, check_ndim, check_broadcasts
from opwire.autodiff.masked import MaskedGradient
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.reduce import OverAxes, Reduction, reduced_axes, reduced_shape

_HIGHEST_POWER = 64


class PowerProduct(Elementwise, name="power_product"):
    """The product of the arrays, each to a whole power, even if a part of it is out of range.

    A factor of 0 cancels an infinite factor, and a divisor of 0.
    """

    arrays: Annotated[Many, Role.FLOATS]
    powers: IArg[Ints]

    example = {"args": {"powers": [2, -1]}, "tensors": [[3e200, 6], [9e300, 4]]}

    def infer(self) -> Spec:
        powers, count = self._powers, len(self.arrays)
        if len(powers) != count or not all(0 < abs(p) <= _HIGHEST_POWER for p in powers):
            expected = f"{count} number(s) from -{_HIGHEST_POWER} to {_HIGHEST_POWER}, but not 0"
            raise mismatch(expected, list(powers)).within("powers")
        return super().infer()

    def extent(self) -> int:
        return max(sum(map(abs, self._powers)) // 4, 1) * self.specs[0].size

    def vjp(self, g: Variable) -> Grads:
        pairs = list(zip(self.operands, self._powers, strict=True))

        def slope(k: int, power: int) -> Variable:
            terms: list[Any] = [(x, p - (j == k)) for j, (x, p) in enumerate(pairs)]
            terms += [(g, 1), (power, int(power != 1))]
            return power_product([(x, p) for x, p in terms if p])

        return [slope(k, power) for k, power in enumerate(self._powers)]

    @property
    def _powers(self) -> tuple[int, ...]:
        powers: tuple[int, ...] = self.args["powers"]
        return powers


def product(*factors: Any, over: Sequence[Any] = ()) -> Variable:
    """The product of the factors over that of the divisors. Each is a variable or a number."""
    terms: dict[int, list[Any]] = {}
    for group, power in (factors, 1), (over, -1):
        for x in group:
            terms.setdefault(power * id(x), [x, 0])[1] += power
    return power_product(terms.values())


def power_product(terms: Iterable[Sequence[Any]]) -> Variable:
    """Of pairs of a factor and its power. Small ones meet first, sparing passes over the large."""
    ordered = sorted(terms, key=lambda term: _rough_size(term[0]))
    return PowerProduct([x for x, _ in ordered], [p for _, p in ordered]).result


def _rough_size(x: Any) -> int:
    return math.prod([1 << 10 if n is None else n for n in getattr(x, "shape", ())])


class AffineMap(Elementwise, name="affine_map"):
    """(x - origin) (gain / divisor) + offset, even if a part of that is out of range."""

    x: Floats
    origin: Floats
    gain: Floats
    divisor: Floats
    offset: Floats

    example = {"tensors": [[1e308, 0], -1e308, 1, 4, 0]}

    def vjp(self, g: Variable) -> Grads:
        x, origin, gain, divisor, _ = self.operands
        dx = product(g, gain, over=[divisor])
        terms = affine(x, origin=origin, gain=g, divisor=divisor)
        by_gain = ops.SumAs(terms, gain / divisor).result  # Only that quotient's shape is used.
        return [dx, -dx, by_gain, product(by_gain, gain, -1, over=[divisor]), g]

    def masked_vjp(self, g: MaskedGradient) -> Grads:
        x, origin, gain, divisor, _ = self.operands
        dx = product(g.values, gain, over=[divisor])
        by_gain, by_divisor = (
            affine(x, origin=origin, gain=factor, divisor=divisor) for factor in (g.values, -dx)
        )
        return [g.passed_on(term) for term in (dx, -dx, by_gain, by_divisor, g.values)]


def affine(
    x: Variable, *, origin: Any = 0.0, gain: Any = 1, divisor: Any = 1, offset: Any = -0.0
) -> Variable:
    """The zeros have the signs that change nothing."""
    return AffineMap(x, origin, gain, divisor, offset).result


class Fma(Elementwise, name="fma"):
    """x y + z, even if x y is out of range."""

    x: Floats
    y: Floats
    z: Floats

    example = {"tensors": [[3, 1e308], 2, [1, -1e308]]}

    def vjp(self, g: Variable) -> Grads:
        x, y, _ = self.operands
        return [g * y, g * x, g]


class SqrtFma(Elementwise, name="sqrt_fma"):
    """The square root of x y + z, even if that is out of range."""

    x: Floats
    y: Floats
    z: Floats

    example = {"tensors": [[3, 1e200], [3, 1e200], 16]}

    def vjp(self, g: Variable) -> Grads:
        x, y, _ = self.operands
        return [product(g, *other, 0.5, over=[self.result]) for other in ([y], [x], [])]


class ScaledReduction(Reduction):
    x: Floats

    def infer(self) -> Any:
        return [super().infer()] * 2


class ScaledSum(ScaledReduction, name="scaled_sum"):
    """The sum along the axes as a value and a scale, like ScaledNorm."""

    def vjp(self, g: Variable | None, _: Variable | None) -> Grads:
        return [0 if g is None else ops.SumBp(self.x, g / self.results[1], **self.args).result]


class ScaledNorm(ScaledReduction, name="scaled_norm"):
    """The Euclidean length along the axes as a value and a scale, whose product it is.

    The scale is 1, or else 2^64 or 2^-64 where the length is near an end of the dtype's range,
    or past it. Only the value has a gradient.
    """

    def vjp(self, g: Variable | None, _: Variable | None) -> Grads:
        if g is None:
            return [0]
        (x,), (norm, scale) = self.operands, self.results
        if not self.keep_dims:
            like = x.sum(self.axis, keep_dims=True)  # Only its shape is used.
            g, norm, scale = (ops.Reshapeas(v, like).result for v in (g, norm, scale))
        return [product(x, g, over=[where(norm == 0, 1, norm), scale, scale])]


def scaled_norm(x: Variable, axis: Axes = ()) -> tuple[Variable, ...]:
    """The value and the scale, with the axes kept."""
    return ScaledNorm(x, axis=axis, keep_dims=True).results


def unit(x: Variable, axis: Axes = ()) -> Variable:
    """x over its length along the axes. A vector of zeros has no direction, and gives NaN."""
    norm, scale = scaled_norm(x, axis)
    return product(x, over=[where(norm == 0, float("nan"), norm), scale])


class OfPair(Op):
    """x and y have one rank, and broadcast."""

    x: Floats
    y: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(2)] = ()

    example = {"args": {"axis": [1]}, "tensors": [[[1, 2], [3, 4]], [[1, 0], [4, 3]]]}

    def kernel_args(self) -> dict[str, Any]:
        return self.args | {"axis": reduced_axes(self.axis, self._shape())}

    def _shape(self) -> Shape:
        check_ndim("y", self.y, self.x.ndim, self.x.ndim)
        return broadcast(x=self.x, y=self.y)


class PairReduction(OfPair, OverAxes):
    def infer(self) -> Spec:
        return spec_of(reduced_shape(self._shape(), self.axis, self.keep_dims), self.operand_dtype)

    def extent(self) -> int:
        return max(spec_of(self._shape(), self.operand_dtype).size, super().extent())


class SumOfProducts(PairReduction, name="sum_of_products"):
    """The sum of x times y along the axes, even if a product or a partial sum is out of range.

    x and y have one rank, and broadcast.
    """

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        spread = ops.SumBp(x * y, g, axis=self.axis).result  # Only the product's shape is used.
        return [spread * y, spread * x]


class ScaledDifference(OfPair, name="scaled_difference"):
    """x - y as values and a scale, whose product it is. x and y have one rank, and broadcast.

    The scale keeps the axes, and is 2 for each sub-tensor along them in which a difference is
    infinite, and otherwise 1. Only the values have a gradient.
    """

    def infer(self) -> list[Spec]:
        shapes = self._shape(), reduced_shape(self._shape(), self.axis, keep_dims=True)
        return [spec_of(shape, self.operand_dtype) for shape in shapes]

    def vjp(self, g: Variable | None, _: Variable | None) -> Grads:
        if g is None:
            return [0, 0]
        dx = Unscale(g, self.results[1]).result
        return [dx, -dx]


class Unscale(Op, name="unscale"):
    """x over a scale that broadcasts to it. While the scale is all 1, it takes no time."""

    x: Floats
    scale: Floats

    example = {"tensors": [[2, 6], 2]}

    def infer(self) -> Spec:
        check_broadcasts("scale", self.scale.shape, self.x.shape)
        return spec_of(self.x.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        dx = Unscale(g, self.scale).result
        return [dx, product(-1, g, self.x, over=[self.scale] * 2)]
