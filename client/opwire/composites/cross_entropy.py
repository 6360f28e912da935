"""Cross entropies. An outcome with a label of 0 adds nothing, even if it is impossible."""

from opwire.autodiff.backward import as_gradient_of
from opwire.composites.smooth_rectifier import softplus
from opwire.composites.weighting import Product, weighted_loss
from opwire.ir import Value, composite
from opwire.ir.params import Axis, Floats, Scalar, Values
from opwire.ir.rules import check_broadcasts, check_ndim, position
from opwire.primitives.exponential import log
from opwire.primitives.loss import scaled_logs
from opwire.primitives.masking import weigh
from opwire.primitives.shape import matched, size_at, stop_gradient
from opwire.primitives.softmax import log_softmax


@weighted_loss("log_loss")
def log_loss(predictions: Value, labels: Value, *, epsilon: Scalar = 1e-7) -> Product:
    """The binary cross entropy of probabilities, weighted and reduced.

    `epsilon` is added to each probability, and to its complement, before the log is taken.
    """

    def term(labels: Value, probabilities: Value, complements: Value) -> Value:
        # Without an epsilon, the gradient of 0 ln 0 would be 0 / 0.
        margin = epsilon or (labels == 0) & (probabilities == 0)
        padded = probabilities + margin
        # Near 1, the rounding error of a probability would be most of its logarithm.
        rounding = stop_gradient((padded - 1) + (complements - margin))
        return weigh(labels, log(padded) - rounding)

    others = 1 - predictions
    return Product([0 - term(labels, predictions, others) - term(1 - labels, others, predictions)])


@weighted_loss("sigm_cross_entropy_loss")
def sigmoid_cross_entropy_loss(
    predictions: Value, labels: Value, *, label_smoothing: Scalar = 0
) -> Product:
    """The binary cross entropy of predictions that are logits, weighted and reduced.

    `label_smoothing` moves each label that share of the way to 1/2.
    """
    if label_smoothing:
        labels = labels * (1 - label_smoothing) + label_smoothing / 2
    return Product([_of_sigmoid(predictions, labels, 1 - labels)])


@composite(example={"tensors": [[0, 1, 1], [-1, 0, 2], 3]})
def weighted_cross_entropy_with_logits(targets: Values, logits: Floats, weights: Floats) -> Value:
    """The binary cross entropy of logits, with the weights on its term for a target of 1."""
    targets = matched("targets", targets, logits, "logits")
    if weights.shape and weights.shape == (1,) * weights.ndim:
        weights = weights.reshape(())
    check_broadcasts("weights", weights.shape, logits.shape)
    return _of_sigmoid(logits, as_gradient_of(logits, weigh(weights, targets)), 1 - targets)


@weighted_loss("softmax_cross_entropy_loss", drops_last_axis=True)
def softmax_cross_entropy_loss(
    predictions: Value, labels: Value, *, label_smoothing: Scalar = 0
) -> Product:
    """The cross entropy of predictions that are logits along the last axis, weighted and reduced.

    Two of ND4J's conventions hold. Losses that are not reduced have a rank of at least 2, so those
    of a matrix are a column. And `label_smoothing` moves each label that share of the way to 1/n,
    where n is the size of axis 1: reshape to a matrix for that to be the number of classes.
    """
    check_ndim("predictions", predictions, 1)
    if label_smoothing:
        size = size_at(labels, min(1, labels.ndim - 1)).astype(labels.dtype)
        labels = labels * (1 - label_smoothing) + label_smoothing / size
    return Product(_of_softmax(predictions, labels, -1))


@composite(
    name="softmax_cross_entropy_loss_with_logits",
    example={"tensors": [[[1, 2, 3], [3, 2, 1]], [[0, 0, 1], [0, 1, 0]]]},
)
def softmax_cross_entropy(logits: Floats, labels: Values, *, axis: Axis = -1) -> Value:
    """The cross entropy between the labels and the softmax of the logits, along an axis."""
    position(axis, logits.shape)
    losses, scale = _of_softmax(logits, matched("labels", labels, logits, "logits"), axis)
    return losses * scale


def _of_sigmoid(logits: Value, ones: Value, zeros: Value) -> Value:
    """The cross entropy, given how much each of the two outcomes counts."""
    return weigh(ones, softplus(-logits)) + weigh(zeros, softplus(logits))


def _of_softmax(logits: Value, labels: Value, axis: int) -> tuple[Value, Value]:
    """The cross entropy as values and a scale, whose product it is."""
    logs, scale = scaled_logs.outputs(log_softmax(logits, axis=axis), logits, axis=axis)
    return 0 - weigh(labels, logs).sum(axis), scale
