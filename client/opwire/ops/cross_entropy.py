"""Cross entropies. An outcome with a label of 0 adds nothing, even if it is impossible."""

from dataclasses import KW_ONLY
from typing import Annotated

from opwire import ops
from opwire.declare.expansion import Backward, Expansion
from opwire.declare.fields import (
    AlsoNamed,
    Axis,
    Floats,
    IArg,
    Indices,
    OptionalNumber,
    TArg,
    Values,
)
from opwire.declare.op import Grads, Op
from opwire.declare.rules import check_ndim, check_stretches, match_shape, position
from opwire.graph.gradients import stretched
from opwire.graph.variable import Variable
from opwire.ops.shape import matched
from opwire.ops.weighting import Weighted, WeightedLoss
from opwire.ops.weights import weigh, weighted
from opwire.tensors.spec import Shape, Spec, spec_of


def _of_sigmoid(logits: Variable, ones: Variable, zeros: Variable) -> Variable:
    """Given how much each of the two outcomes counts."""
    return weigh(ones, ops.SoftPlus(-logits).result) + weigh(zeros, ops.SoftPlus(logits).result)


def _of_softmax(logits: Variable, labels: Variable, axis: Axis) -> Variable:
    return 0 - weigh(labels, ops.LogSoftMax(logits, axis=axis).result).sum(axis)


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
        check_stretches("weights", weights.shape, logits.shape)
        return _of_sigmoid(logits, stretched(weigh(weights, targets), logits), 1 - targets)


class SoftmaxCrossEntropyLoss(Smoothed, WeightedLoss, name="softmax_cross_entropy_loss"):
    """The cross entropy of predictions that are logits along the last axis, weighted and reduced.

    Two of ND4J's conventions hold. Losses that are not reduced have a rank of at least 2, so those
    of a matrix are a column. And `label_smoothing` moves each label that share of the way to 1/n,
    where n is the size of axis 1: reshape to a matrix for that to be the number of classes.
    """

    drops_last_axis = True

    def losses(self, predictions: Variable, labels: Variable) -> Variable:
        check_ndim("predictions", predictions, 1)
        if share := self.label_smoothing:
            size = ops.SizeAt(labels, min(1, labels.ndim - 1)).result.astype(labels.dtype)
            labels = labels * (1 - share) + share / size
        return _of_softmax(predictions, labels, -1)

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
        return _of_softmax(logits, matched("labels", labels, logits, "logits"), self.axis)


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
