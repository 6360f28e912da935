# mypy: ignore-errors
# ruff: noqa
"""Cross entropies. An outcome with a label of 0 adds nothing, even if it is impossible."""

from dataclasses import KW_ONLY
from typing import Annotated

from opwire.legacy._adapter import ops
from opwire.core.spec import Shape, Spec, spec_of
from opwire.legacy._adapter import Backward, Expansion
from opwire.legacy._fields import (
    AlsoNamed,
    Axis,
    Floats,
    IArg,
    Indices,
    OptionalNumber,
    TArg,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_ndim, check_broadcasts, match_shape, position
from opwire.legacy._adapter import stretched
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.shape import matched
from opwire.legacy.weighting import Product, Weighted, WeightedLoss
from opwire.legacy.weights import weigh, weighted


def _of_sigmoid(logits: Variable, ones: Variable, zeros: Variable) -> Variable:
    """Given how much each of the two outcomes counts."""
    return weigh(ones, ops.SoftPlus(-logits).result) + weigh(zeros, ops.SoftPlus(logits).result)


def _of_softmax(logits: Variable, labels: Variable, axis: Axis) -> tuple[Variable, Variable]:
    """As values and a scale, whose product it is."""
    logs, scale = ScaledLogs(ops.LogSoftMax(logits, axis=axis).result, logits, axis=axis).results
    return 0 - weigh(labels, logs).sum(axis), scale


class ScaledLogs(Op, name="scaled_logs"):
    """`logs`, the LogSoftMax of the logits, as values and a scale, whose product it is.

    The scale lacks the axis. It is 2 where a logit is so far below the largest that its log has
    overflowed, and otherwise 1. Only the values have a gradient, which goes to `logs`.
    """

    logs: Floats
    logits: Floats
    _: KW_ONLY
    axis: IArg[Axis] = -1

    example = {"tensors": [[0, "-Infinity"], [1e308, -1e308]]}

    def infer(self) -> list[Spec]:
        shape = match_shape("logits", self.logits, self.logs.shape, "logs")
        axis = position(self.axis, shape)
        rest = (None,) * (len(shape) - 1) if axis is None else shape[:axis] + shape[axis + 1 :]
        return [spec_of(each, self.operand_dtype) for each in (shape, rest)]

    def vjp(self, g: Variable | None, _: Variable | None) -> Grads:
        scale = ops.ExpandDims(self.results[1], self.axis).result
        return [0 if g is None else ops.Unscale(g, scale).result, 0]


class LogLossArgs(Weighted):
    _: KW_ONLY
    epsilon: TArg[OptionalNumber] = 1e-7


class LogLoss(LogLossArgs, WeightedLoss, name="log_loss"):
    """The binary cross entropy of probabilities, weighted and reduced.

    `epsilon` is added to each probability, and to its complement, before the log is taken.
    """

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        others = 1 - predictions
        ones = self._term(labels, predictions, others)
        return 0 - ones - self._term(1 - labels, others, predictions)

    def _term(self, labels: Variable, chances: Variable, others: Variable) -> Variable:
        # Without an epsilon, the gradient of 0 ln 0 would be 0 / 0.
        margin = self.epsilon or (labels == 0) & (chances == 0)
        padded = chances + margin
        # Near 1, what rounding added to the chance would be most of its logarithm.
        rounding = ops.StopGradient((padded - 1) + (others - margin)).result
        return weigh(labels, ops.Log(padded).result - rounding)


class LogLossBp(LogLossArgs, Backward, name="log_loss_grad"):
    """Gradients of LogLoss, or of its sum if it is not reduced."""

    forward = LogLoss


class Smoothed(Weighted):
    _: KW_ONLY
    label_smoothing: Annotated[TArg[OptionalNumber], AlsoNamed("labels_smoothing")] = 0


class SigmoidCrossEntropyLoss(Smoothed, WeightedLoss, name="sigm_cross_entropy_loss"):
    """The binary cross entropy of predictions that are logits, weighted and reduced.

    `label_smoothing` moves each label that share of the way to 1/2.
    """

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        if share := self.label_smoothing:
            labels = labels * (1 - share) + share / 2
        return _of_sigmoid(predictions, labels, 1 - labels)


class SigmoidCrossEntropyLossBp(Smoothed, Backward, name="sigm_cross_entropy_loss_grad"):
    """Gradients of SigmoidCrossEntropyLoss, or of its sum if it is not reduced."""

    forward = SigmoidCrossEntropyLoss


class WeightedCrossEntropyLoss(Expansion, name="weighted_cross_entropy_with_logits"):
    """The binary cross entropy of logits, with the weights on its term for a target of 1."""

    targets: Values
    logits: Floats
    weights: Floats

    example = {"tensors": [[0, 1, 1], [-1, 0, 2], 3]}

    def expand(self, targets: Variable, logits: Variable, weights: Variable) -> Variable:
        targets = matched("targets", targets, logits, "logits")
        if set(weights.shape) == {1}:
            weights = weights.reshape(())
        check_broadcasts("weights", weights.shape, logits.shape)
        return _of_sigmoid(logits, stretched(weigh(weights, targets), logits), 1 - targets)


class SoftmaxCrossEntropyLoss(Smoothed, WeightedLoss, name="softmax_cross_entropy_loss"):
    """The cross entropy of predictions that are logits along the last axis, weighted and reduced.

    Two of ND4J's conventions hold. Losses that are not reduced have a rank of at least 2, so those
    of a matrix are a column. And `label_smoothing` moves each label that share of the way to 1/n,
    where n is the size of axis 1: reshape to a matrix for that to be the number of classes.
    """

    drops_last_axis = True

    def losses(self, predictions: Variable, labels: Variable) -> Product:
        check_ndim("predictions", predictions, 1)
        if share := self.label_smoothing:
            size = ops.SizeAt(labels, min(1, labels.ndim - 1)).result.astype(labels.dtype)
            labels = labels * (1 - share) + share / size
        return Product(_of_softmax(predictions, labels, -1))

    def expand(self, predictions: Variable, weights: Variable, labels: Variable) -> Variable:
        loss = super().expand(predictions, weights, labels)
        return loss.reshape(-1, 1) if self.loss_reduce == "none" and loss.ndim < 2 else loss


class SoftmaxCrossEntropyLossBp(Smoothed, Backward, name="softmax_cross_entropy_loss_grad"):
    """Gradients of SoftmaxCrossEntropyLoss, or of its sum if it is not reduced."""

    forward = SoftmaxCrossEntropyLoss


class DenseLabels(Op):
    logits: Floats
    labels: Values
    _: KW_ONLY
    axis: Annotated[IArg[Axis], AlsoNamed("classes_dim")] = -1

    example = {"tensors": [[[1, 2, 3], [3, 2, 1]], [[0, 0, 1], [0, 1, 0]]]}


class SoftmaxCrossEntropyWithLogitsLoss(
    DenseLabels, Expansion, name="softmax_cross_entropy_loss_with_logits"
):
    """The cross entropy between the labels and the softmax of the logits, along an axis."""

    tensorflow_names = ("SoftmaxCrossEntropyWithLogits",)

    def expand(self, logits: Variable, labels: Variable) -> Variable:
        position(self.axis, logits.shape)
        losses, scale = _of_softmax(logits, matched("labels", labels, logits, "logits"), self.axis)
        return losses * scale


class SoftmaxCrossEntropyWithLogitsLossBp(
    DenseLabels, Backward, name="softmax_cross_entropy_loss_with_logits_grad"
):
    """Gradients of the sum of SoftmaxCrossEntropyWithLogitsLoss."""

    forward = SoftmaxCrossEntropyWithLogitsLoss
    differs = "The labels' gradient is -ln(softmax), where ND4J takes ln(-softmax), which is NaN."


class SparseLabels(Op):
    labels: Indices
    logits: Floats

    example = {"tensors": [[2, 1], [[1, 2, 3], [3, 2, 1]]]}

    def _examples(self) -> Shape:
        check_ndim("logits", self.logits, 1)
        return match_shape(
            "labels", self.labels, self.logits.shape[:-1], "logits without their last axis"
        )


class SparseSoftmaxCrossEntropyLossWithLogits(
    SparseLabels, name="sparse_softmax_cross_entropy_loss_with_logits"
):
    """Minus the log softmax of the logits along their last axis, at each label's class."""

    tensorflow_names = ("SparseSoftmaxCrossEntropyWithLogits",)

    def infer(self) -> Spec:
        return spec_of(self._examples(), self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        slopes = SparseSoftmaxCrossEntropyLossWithLogitsBp(self.labels, self.logits).result
        return [None, weighted(slopes, g[..., None])]


class SparseSoftmaxCrossEntropyLossWithLogitsBp(
    SparseLabels, name="sparse_softmax_cross_entropy_loss_with_logits_grad"
):
    """Gradient of the sum of SparseSoftmaxCrossEntropyLossWithLogits."""

    def infer(self) -> Spec:
        return spec_of((*self._examples(), self.logits.shape[-1]), self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [None, ops.SoftmaxBp(self.logits, g).result]
