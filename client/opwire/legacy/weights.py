# mypy: ignore-errors
# ruff: noqa
"""Building blocks in which a weight of 0 masks its value, even one that is not finite."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

from opwire.core.errors import mismatch
from opwire.core.spec import Spec, Tensor, spec_of
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import Anything, BArg, Flag, Floats, IArg, Ints, Many, Role
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_broadcasts
from opwire.legacy._adapter import stretched
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.scaling import PowerProduct, power_product


class Weigh(Elementwise, name="weigh"):
    """x times y, where 0 cancels even an infinity."""

    x: Floats
    y: Floats

    example = {"tensors": [[0, 2], ["Infinity", 3]]}

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        return [weigh(g, y), weigh(g, x)]


def weigh(x: Variable, y: Variable) -> Variable:
    return Weigh(x, y).result


class Masked(Op):
    x: Floats
    mask: Anything

    example = {"tensors": [[1, "NaN", 3], [True, False, False]]}

    def infer(self) -> Spec:
        return spec_of(self.x.shape, self.operand_dtype)


class ClearMasked(Masked, name="clear_masked"):
    """x, with 0 in place of each NaN or infinity where the mask, which broadcasts, is 0."""

    def infer(self) -> Spec:
        check_broadcasts("mask", self.mask.shape, self.x.shape)
        return super().infer()

    def vjp(self, g: Variable) -> Grads:
        return [g, 0]


def clear_masked(x: Variable, mask: Tensor) -> Variable:
    return ClearMasked(x, mask).result


def weighted(x: Variable, weights: Variable) -> Variable:
    """x times the weights, and 0 wherever they are."""
    return clear_masked(x * weights, weights)


class MaskGradient(Masked, name="mask_gradient"):
    """x itself. Its gradient goes through ClearMasked.

    Put it on an input whose masked elements have no effect on the result.
    """

    def vjp(self, g: Variable) -> Grads:
        return [clear_masked(g, self.mask), 0]


class WeightedSum(Op, name="weighted_sum"):
    """The sum of the arrays' PowerProduct, even if a term is out of range.

    The first array holds the weights, and a weight of 0 drops its term even if that is NaN. Only
    an array of one element may have a negative power. `by_example` gives a sum for each place
    along the first axis, and keeps the other axes with a size of 1.
    """

    arrays: Annotated[Many, Role.FLOATS]
    powers: IArg[Ints]
    _: KW_ONLY
    by_example: BArg[Flag] = False

    example = {"args": {"powers": [1, 2, -1]}, "tensors": [[1, 0, 2], [3e200, "NaN", 1], 9e300]}

    def infer(self) -> Spec:
        shape = self._terms().specs[0].shape
        for x, power in zip(self.arrays, self.args["powers"], strict=True):
            if power < 0 and set(x.shape) - {1, None}:
                raise mismatch("a divisor of one element", list(x.shape)).within("arrays")
        sums = (*shape[:1], *[1] * (len(shape) - 1)) if self.by_example else ()
        return spec_of(sums, self.operand_dtype)

    def extent(self) -> int:
        return max(self._terms().specs[0].size, super().extent())

    def vjp(self, g: Variable) -> Grads:
        pairs = list(zip(self.operands, self.args["powers"], strict=True))
        terms = self._terms().result  # Only its shape is used.

        def slope(k: int, x: Variable, power: int) -> Variable:
            factors: list[Any] = [(y, p - (j == k)) for j, (y, p) in enumerate(pairs)]
            factors += [(g, 1), (power, int(power != 1))]
            arrays, powers = [y for y, p in factors if p], [p for _, p in factors if p]
            # An x that broadcasts has the sum of its terms' slopes, which need not be laid out.
            if set(x.shape) <= {1}:
                return stretched(WeightedSum(arrays, powers).result, x)
            if x.shape == (terms.shape[0], *[1] * (terms.ndim - 1)) and None not in x.shape:
                slopes = WeightedSum(arrays, powers, by_example=True).result
                if slopes.shape == x.shape != terms.shape:
                    return slopes
            return stretched(power_product(zip(arrays, powers, strict=True)), terms)

        return [slope(k, *pair) for k, pair in enumerate(pairs)]

    def _terms(self) -> PowerProduct:
        return PowerProduct(self.arrays, self.powers)


def weighted_sum(
    weights: Any, *factors: Variable, over: Sequence[Any] = (), by_example: bool = False
) -> Variable:
    counts = Counter(factors)
    powers = [1, *counts.values(), *[-1] * len(over)]
    return WeightedSum([weights, *counts, *over], powers, by_example=by_example).result
