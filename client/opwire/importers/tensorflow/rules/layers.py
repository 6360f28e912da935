"""Rules for TensorFlow's neural-network layers and losses."""

from opwire import ops
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.numerics import count_reduced, normalized, standardized
from opwire.importers.tensorflow.rules.table import RULES, DirectRule, rule
from opwire.ir.rules import check_ndim

RULES |= {
    "ApplyGradientDescent": lambda x, rate, g: x - rate * g,
    "BiasAdd": lambda x, bias, *, data_format: ops.BiasAdd(x, bias, nchw=data_format == "NCHW"),
    "BiasAddGrad": lambda g, *, data_format: ops.Sum(g, axis=_all_but_channels(g, data_format)),
    "LRN": DirectRule(ops.LocalResponseNormalization, depth_radius="depth"),
}


def _all_but_channels(x: Variable, data_format: str) -> list[int]:
    check_ndim("x", x, 2)
    channels = 1 if data_format.startswith("NC") else x.ndim - 1
    return [axis for axis in range(x.ndim) if axis != channels]


@rule("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    x: Variable,
    scale: Variable,
    offset: Variable,
    mean: Variable,
    variance: Variable,
    *,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> RuleResult:
    """Only the first three outputs. The others are TensorFlow's scratch space."""
    x, axes = x.astype(scale.dtype), _all_but_channels(x, data_format)
    gain, shift = (ops.ExpandDims(v, axes).result for v in (scale, offset))
    if not is_training:
        centre, spread = (ops.ExpandDims(v, axes).result for v in (mean, variance))
        return normalized(x, centre, spread, gain, shift, epsilon), mean, variance
    own_mean, own_variance = ops.Moments(x, axis=axes).results
    count, rate = count_reduced(x, tuple(axes)), exponential_avg_factor
    fresh = own_mean, own_variance * (count / ops.Maximum(count - 1, 1).result)
    running = [
        new if rate == 1 else (1 - rate) * old + rate * new
        for old, new in zip((mean, variance), fresh, strict=True)
    ]
    return standardized(x, axes, gain, shift, epsilon), *running


@rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(logits: Variable, labels: Variable) -> RuleResult:
    """The loss, and softmax(logits) - labels, which TensorFlow uses as its gradient."""
    logits, labels = (ops.BroadcastAs(v, logits == labels).result for v in (logits, labels))
    logs = ops.LogSoftMax(logits).result
    # For a probability near 1, exp(log) - label would cancel, so expm1 is used instead.
    near_one = ops.Expm1(logs).result + (1 - labels)
    slopes = ops.Select(logs > -0.5, near_one, ops.Exp(logs).result - labels)
    return ops.SoftmaxCrossEntropyWithLogitsLoss(logits, labels), slopes


@rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(logits: Variable, labels: Variable) -> RuleResult:
    return (
        ops.SparseSoftmaxCrossEntropyLossWithLogits(labels, logits),
        ops.SparseSoftmaxCrossEntropyLossWithLogitsBp(labels, logits),
    )
