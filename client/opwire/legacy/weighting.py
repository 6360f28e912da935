# mypy: ignore-errors
# ruff: noqa
"""How a loss is weighted and reduced."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, ClassVar, Literal, NamedTuple, TypeAlias

from opwire.legacy._adapter import ops
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import AlsoNamed, Floats, IArg, Values
from opwire.legacy._adapter import Op
from opwire.ir.rules import check_broadcasts
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.reduce import reduced_count
from opwire.legacy.scaling import product
from opwire.legacy.shape import matched
from opwire.legacy.weights import MaskGradient, clear_masked, weighted_sum

LossReduce: TypeAlias = Literal["none", "sum", "mean_by_weight", "mean_by_nonzero_weight_count"]


class Weighted(Op):
    """The fields of a loss, and of its gradient."""

    predictions: Floats
    weights: Values
    labels: Values
    _: KW_ONLY
    loss_reduce: Annotated[IArg[LossReduce], AlsoNamed("reduction_mode")] = (
        "mean_by_nonzero_weight_count"
    )

    example = {"tensors": [[[0.2, 0.8], [0.6, 0.4]], 1, [[0, 1], [1, 0]]]}


class Product(NamedTuple):
    """Losses that are left as their factors, since only the weighted result has to fit the dtype.

    The first factor has the product's shape, and each divisor is one number. With `by_example`,
    the product is summed over every axis but the first, and those are kept.
    """

    factors: Sequence[Variable]
    over: Sequence[Variable] = ()
    by_example: bool = False


class WeightedLoss(Weighted, Expansion):
    """The weights broadcast to the losses. A mean over no weight at all is 0.

    A weight of 0 masks its loss and that loss's gradients, whatever the predictions and labels are.
    """

    drops_last_axis: ClassVar[bool] = False
    """The losses lack the last axis of the predictions."""

    def losses(self, predictions: Variable, labels: Variable) -> Variable | Product:
        raise NotImplementedError

    def expand(self, predictions: Variable, weights: Variable, labels: Variable) -> Variable:
        labels = matched("labels", labels, predictions, "predictions")
        weights = _fitted(weights, predictions.ndim - self.drops_last_axis)
        mask = weights != 0
        of_inputs = mask[..., None] if self.drops_last_axis and mask.ndim else mask
        losses = self.losses(*[MaskGradient(x, of_inputs).result for x in (predictions, labels)])
        factors, over, by_example = losses if isinstance(losses, Product) else Product([losses])
        like = weighted_sum(1, factors[0], by_example=True) if by_example else factors[0]
        check_broadcasts("weights", weights.shape, like.shape)
        if None in (*weights.shape, *like.shape):
            # SumAs is never run, but makes the same check once the sizes are known.
            weights = ops.BroadcastAs(weights, ops.SumAs(like, weights).result).result
        if self.loss_reduce == "none":
            if by_example:
                return weighted_sum(weights, *factors, over=over, by_example=True)
            return clear_masked(product(weights, *factors, over=over), weights)
        if self.loss_reduce == "sum":
            return weighted_sum(weights, *factors, over=over)
        # Broadcasting leaves a mean as it is, and a mean fits in the dtype where a sum may not.
        if self.loss_reduce == "mean_by_weight":
            mean = weights.mean()
            sign, divisors = ops.Sign(mean).result, [abs(mean), _size(like)]
        else:
            count = ops.CountNonZero(mask).result.astype(weights.dtype)
            sign, divisors = ops.Sign(count).result, [count, _size(like) / _size(weights)]
        # The sign is a factor so that no weight at all gives 0.
        return weighted_sum(weights, *factors, sign, over=[*over, *divisors])


def _size(x: Variable) -> Variable | float:
    """It is 1 for an empty tensor whose shape is known, so that it can be a divisor."""
    return reduced_count(x, ()) if None in x.shape else max(x.size, 1)


def _fitted(weights: Variable, ndim: int) -> Variable:
    """ND4J's scalars and vectors often have more axes than the losses, each of size 1."""
    if weights.ndim > ndim:
        long_axes = sum(size not in (1, None) for size in weights.shape)
        if ndim == 1 and long_axes <= 1:
            return weights.reshape(-1)
        if not long_axes:
            return weights.reshape(())
    return weights
