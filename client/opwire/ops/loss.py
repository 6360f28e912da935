"""What weighted losses share, and the losses that are not cross entropies."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Literal, TypeAlias

from opwire import ops
from opwire.declare.expansion import Backward, Expansion
from opwire.declare.families import Elementwise
from opwire.declare.fields import AlsoNamed, Axis, Flag, Floats, IArg, OptionalNumber, TArg, Values
from opwire.declare.op import Grads, Op
from opwire.declare.rules import check_ndim, check_stretches, match_shape, position
from opwire.errors import mismatch
from opwire.graph.gradients import stretched
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.ops.reduce import reduced_count

LossReduce: TypeAlias = Literal["none", "sum", "mean_by_weight", "mean_by_nonzero_weight_count"]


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


def matched(name: str, x: Variable, like: Variable, whose: str) -> Variable:
    """x, which must have the other's shape. What is unknown now is left for the run to check."""
    match_shape(name, x, like.shape, whose)
    return ops.Reshapeas(x, like).result if None in (*x.shape, *like.shape) else x


def check_not_negative(name: str, number: float) -> None:
    if not number >= 0:
        raise mismatch("a number that is not negative", number).within(name)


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


class WeightedLoss(Weighted, Expansion):
    """The weights broadcast to the losses. A mean over no weight at all is 0."""

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        raise NotImplementedError

    def expand(self, predictions: Variable, weights: Variable, labels: Variable) -> Variable:
        losses = self.losses(predictions, matched("labels", labels, predictions, "predictions"))
        weights = _fitted(weights, losses)
        terms = stretched(weigh(losses, weights), losses)
        if self.loss_reduce == "none":
            return terms
        if self.loss_reduce == "sum":
            return terms.sum()
        if self.loss_reduce == "mean_by_nonzero_weight_count":
            weights = (weights != 0).astype(weights.dtype)
        # Broadcasting leaves a mean as it is, and a mean fits in float32 where a sum may not.
        return ops.DivideNoNan(_mean_or_zero(terms), _mean_or_zero(weights)).result


def _mean_or_zero(x: Variable) -> Variable:
    return where(ops.Size(x).result == 0, 0, x.mean())


def _fitted(weights: Variable, losses: Variable) -> Variable:
    """ND4J's scalars and vectors often have surplus axes of size 1."""
    if weights.ndim > losses.ndim:
        long_axes = sum(size not in (1, None) for size in weights.shape)
        if losses.ndim == 1 and long_axes <= 1:
            weights = weights.reshape(-1)
        elif not long_axes:
            weights = weights.reshape(())
    check_stretches("weights", weights.shape, losses.shape)
    return weights


class AbsoluteDifferenceLoss(WeightedLoss, name="absolute_difference_loss"):
    """|predictions - labels|, weighted and reduced."""

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        return abs(predictions - labels)


class AbsoluteDifferenceLossBp(Weighted, Backward, name="absolute_difference_loss_grad"):
    """Gradients of AbsoluteDifferenceLoss, or of its sum if it is not reduced."""

    forward = AbsoluteDifferenceLoss


class MeanSquaredErrorLoss(WeightedLoss, name="mean_sqerr_loss"):
    """(predictions - labels)^2, weighted and reduced."""

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        return (predictions - labels) ** 2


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

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        check_ndim("predictions", predictions, 1)
        errors = predictions - labels
        if errors.ndim == 1:
            return errors * 0
        # That is four times their variance, in which no large sums cancel.
        within = tuple(range(1, errors.ndim))
        squares = ((errors - errors.mean(within, keep_dims=True)) ** 2).sum(within, keep_dims=True)
        return ops.DivideNoNan(squares, (reduced_count(errors, within) - 1) / 4).result


class MeanPairwiseSquaredErrorLossBp(Weighted, Backward, name="mean_pairwssqerr_loss_grad"):
    """Gradients of MeanPairwiseSquaredErrorLoss, or of its sum if it is not reduced."""

    forward = MeanPairwiseSquaredErrorLoss
    differs = forward.differs


class HuberArgs(Weighted):
    _: KW_ONLY
    delta: TArg[OptionalNumber] = 1


class HuberLoss(HuberArgs, WeightedLoss, name="huber_loss"):
    """Half the squared error as far as delta, and a straight line beyond, weighted and reduced."""

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        check_not_negative("delta", self.delta)
        errors = predictions - labels
        slopes = ops.ClipByValue(errors, -self.delta, self.delta).result
        return slopes * (errors - 0.5 * slopes)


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
        return 1 - (predictions * labels).sum(self.axis, keep_dims=True)


class CosineDistanceLossBp(CosineArgs, Backward, name="cosine_distance_loss_grad"):
    """Gradients of CosineDistanceLoss, or of its sum if it is not reduced."""

    forward = CosineDistanceLoss


class PoissonArgs(Weighted):
    _: KW_ONLY
    full: Annotated[IArg[Flag], AlsoNamed("compute_full_loss")] = False


class LogPoissonLoss(PoissonArgs, WeightedLoss, name="log_poisson_loss"):
    """Minus the log likelihood of counts, given the logs of their rates, weighted and reduced.

    `full` adds the term that only the labels decide: their log factorials, by Stirling's formula.
    """

    differs = "The full loss is finite at a label of 0, whose log factorial is 0; ND4J gives NaN."

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        losses = ops.Exp(predictions).result - weigh(labels, predictions)
        if not self.full:
            return losses
        is_zero = labels == 0
        counts = labels + is_zero
        stirling = (counts + 0.5) * ops.Log(counts).result - counts + math.log(math.tau) / 2
        return losses + where(is_zero, 0, stirling)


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
        return (x**2).sum() / 2
