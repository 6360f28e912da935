# mypy: ignore-errors
# ruff: noqa
"""The losses that are not cross entropies."""

import math
from dataclasses import KW_ONLY
from typing import Annotated

from opwire.legacy._adapter import ops
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Backward, Expansion
from opwire.legacy._fields import AlsoNamed, Axis, Flag, Floats, IArg, OptionalNumber, TArg
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import (
    check_ndim,
    check_not_negative,
    match_shape,
    position,
)
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.reduce import reduced_count
from opwire.legacy.weighting import Product, Weighted, WeightedLoss
from opwire.legacy.weights import weigh, weighted_sum


def _errors(predictions: Variable, labels: Variable) -> tuple[Variable, ...]:
    """As values and one scale, since a difference may overflow."""
    return ops.ScaledDifference(predictions, labels).results


class AbsoluteDifferenceLoss(WeightedLoss, name="absolute_difference_loss"):
    """|predictions - labels|, weighted and reduced."""

    def losses(self, predictions: Variable, labels: Variable) -> Product:
        errors, scale = _errors(predictions, labels)
        return Product([abs(errors), scale])


class AbsoluteDifferenceLossBp(Weighted, Backward, name="absolute_difference_loss_grad"):
    """Gradients of AbsoluteDifferenceLoss, or of its sum if it is not reduced."""

    forward = AbsoluteDifferenceLoss


class MeanSquaredErrorLoss(WeightedLoss, name="mean_sqerr_loss"):
    """(predictions - labels)^2, weighted and reduced."""

    def losses(self, predictions: Variable, labels: Variable) -> Product:
        return Product(2 * _errors(predictions, labels))


class MeanSquaredErrorLossBp(Weighted, Backward, name="mean_sqerr_loss_grad"):
    """Gradients of MeanSquaredErrorLoss, or of its sum if it is not reduced."""

    forward = MeanSquaredErrorLoss


class MeanPairwiseSquaredErrorLoss(WeightedLoss, name="mean_pairwssqerr_loss"):
    """Twice the mean squared gap between the errors of two of an example's elements.

    The first axis counts the examples. Their losses, which keep the other axes with a size of 1,
    are weighted and reduced.
    """

    differs = (
        "Past rank 2 it pairs all of an example's elements, where ND4J counts only those along "
        "axis 1, which can make the loss negative."
    )

    def losses(self, predictions: Variable, labels: Variable) -> Product:
        check_ndim("predictions", predictions, 1)
        errors, scale = _errors(predictions, labels)
        if errors.ndim == 1:
            return Product([errors * 0])
        # That is four times their variance, in which no large sums cancel.
        within = tuple(range(1, errors.ndim))
        deviations = errors - errors.mean(within, keep_dims=True)
        divisor = ops.Maximum(reduced_count(errors, within) - 1, 1).result / 4
        return Product(2 * (deviations, scale), [divisor], by_example=True)


class MeanPairwiseSquaredErrorLossBp(Weighted, Backward, name="mean_pairwssqerr_loss_grad"):
    """Gradients of MeanPairwiseSquaredErrorLoss, or of its sum if it is not reduced."""

    forward = MeanPairwiseSquaredErrorLoss
    differs = forward.differs


class HuberArgs(Weighted):
    _: KW_ONLY
    delta: TArg[OptionalNumber] = 1


class HuberLoss(HuberArgs, WeightedLoss, name="huber_loss"):
    """Half the squared error as far as delta, and a straight line beyond, weighted and reduced."""

    def losses(self, predictions: Variable, labels: Variable) -> Product:
        check_not_negative("delta", self.delta)
        errors, scale = _errors(predictions, labels)
        whole = ops.Unscale(errors, 1 / scale).result
        slopes = ops.ClipByValue(whole, -self.delta, self.delta).result
        return Product([slopes, errors - 0.5 / scale * slopes, scale])


class HuberLossBp(HuberArgs, Backward, name="huber_loss_grad"):
    """Gradients of HuberLoss, or of its sum if it is not reduced."""

    forward = HuberLoss


class HingeLoss(WeightedLoss, name="hinge_loss"):
    """max(0, 1 - predictions) for a label of 1, and its mirror for 0, weighted and reduced."""

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        return ops.RectifiedLinear(1 - (2 * labels - 1) * predictions).result


class HingeLossBp(Weighted, Backward, name="hinge_loss_grad"):
    """Gradients of HingeLoss, or of its sum if it is not reduced."""

    forward = HingeLoss


class CosineArgs(Weighted):
    _: KW_ONLY
    axis: Annotated[IArg[Axis], AlsoNamed("dimension")] = -1


class CosineDistanceLoss(CosineArgs, WeightedLoss, name="cosine_distance_loss"):
    """1 less the dot product along an axis, weighted and reduced.

    The vectors must already have a length of 1. The axis stays in the losses, with a size of 1.
    """

    differs = (
        "The mean by nonzero weight count includes perfect predictions, which ND4J's loss leaves "
        "out although its gradient counts them."
    )

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        position(self.axis, predictions.shape)
        return 1 - ops.SumOfProducts(predictions, labels, axis=self.axis, keep_dims=True).result


class CosineDistanceLossBp(CosineArgs, Backward, name="cosine_distance_loss_grad"):
    """Gradients of CosineDistanceLoss, or of its sum if it is not reduced."""

    forward = CosineDistanceLoss


class ScaledPoisson(Op, name="scaled_poisson"):
    """e^x - counts x, and e^x, each over a scale, and then that scale, which has no gradient.

    The scale is 1, or else a power of two that keeps the terms in range, and the counts' log
    factorials too. A count of 0 cancels an infinite x.
    """

    x: Floats
    counts: Floats

    example = {"tensors": [[0, 710], [1, 2]]}

    def infer(self) -> list[Spec]:
        shape = match_shape("counts", self.counts, self.x.shape, "x")
        return [spec_of(shape, self.operand_dtype)] * 3

    def vjp(self, g: Variable | None, of_rates: Variable | None, _: Variable | None) -> Grads:
        (x, counts), (_, rates, scale) = self.operands, self.results
        if g is None:
            return [0 if of_rates is None else of_rates * rates, 0]
        dx = g * (rates - ops.Unscale(counts, scale).result)
        by_counts = -weigh(ops.Unscale(g, scale).result, x)
        return [dx if of_rates is None else dx + of_rates * rates, by_counts]


class PoissonArgs(Weighted):
    _: KW_ONLY
    full: Annotated[IArg[Flag], AlsoNamed("compute_full_loss")] = False


class LogPoissonLoss(PoissonArgs, WeightedLoss, name="log_poisson_loss"):
    """Minus the log likelihood of counts, given the logs of their rates, weighted and reduced.

    `full` adds the term that only the labels decide: their log factorials, by Stirling's formula.
    """

    differs = "The full loss is finite at a label of 0, whose log factorial is 0; ND4J gives NaN."

    def losses(self, predictions: Variable, labels: Variable) -> Product:
        losses, _, scale = ScaledPoisson(predictions, labels).results
        if self.full:
            is_zero = labels == 0
            counts = labels + is_zero
            log = ops.Log(counts).result
            rest = ops.Unscale((log + math.log(math.tau)) / 2, scale).result
            stirling = ops.Unscale(counts, scale).result * (log - 1) + rest
            losses = losses + where(is_zero, 0, stirling)
        return Product([losses, scale])


class LogPoissonLossBp(PoissonArgs, Backward, name="log_poisson_loss_grad"):
    """Gradients of LogPoissonLoss, or of its sum if it is not reduced."""

    forward = LogPoissonLoss
    differs = forward.differs


class L2Loss(Expansion, name="l2_loss"):
    """Half the sum of the squares."""

    x: Floats

    tensorflow_names = ("L2Loss",)
    example = {"tensors": [[1, 2, 3]]}

    def expand(self, x: Variable) -> Variable:
        return weighted_sum(0.5, x, x)
