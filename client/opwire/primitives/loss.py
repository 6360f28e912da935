"""The parts of losses that need kernels: terms that may be out of range, and labels as indices."""

from collections.abc import Sequence

from opwire.autodiff.backward import Grads
from opwire.ir import Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Axis, Floats, Indices
from opwire.ir.rules import check_ndim, match_shape, position
from opwire.primitives.masking import weigh, weighted
from opwire.primitives.scaling import unscale
from opwire.primitives.shape import expand_dims
from opwire.primitives.softmax import softmax, softmax_grad

_SPARSE = {"tensors": [[2, 1], [[1, 2, 3], [3, 2, 1]]]}


@primitive(example={"tensors": [[0, "-Infinity"], [1e308, -1e308]]})
def scaled_logs(logs: Floats, logits: Floats, *, axis: Axis = -1) -> list[Spec]:
    """`logs`, the LogSoftMax of the logits, as values and a scale, whose product it is.

    The scale lacks the axis. It is 2 where a logit is so far below the largest that its log has
    overflowed, and otherwise 1. Only the values have a gradient, which goes to `logs`.
    """
    shape = match_shape("logits", logits, logs.shape, "logs")
    at = position(axis, shape)
    rest = tuple([n for k, n in enumerate(shape) if k != at])
    return [spec_of(shape, logs.dtype), spec_of(rest, logs.dtype)]


@scaled_logs.defvjp
def _(gs: Sequence[Value | None], outs: Sequence[Value], *inputs: Value, axis: int) -> Grads:
    return [0 if gs[0] is None else unscale(gs[0], expand_dims(outs[1], axis)), 0]


@primitive(example={"tensors": [[0, 710], [1, 2]]})
def scaled_poisson(x: Floats, counts: Floats) -> list[Spec]:
    """e^x - counts x, and e^x, each over a scale, and then that scale, which has no gradient.

    The scale is 1, or else a power of two that keeps the terms in range, and the counts' log
    factorials too. A count of 0 cancels an infinite x.
    """
    return [spec_of(match_shape("counts", counts, x.shape, "x"), x.dtype)] * 3


@scaled_poisson.defvjp
def _(gs: Sequence[Value | None], outs: Sequence[Value], x: Value, counts: Value) -> Grads:
    (g, of_rates, _), (_, rates, scale) = gs, outs
    if g is None:
        return [0 if of_rates is None else of_rates * rates, 0]
    dx = g * (rates - unscale(counts, scale))
    return [dx if of_rates is None else dx + of_rates * rates, -weigh(unscale(g, scale), x)]


@primitive(name="sparse_cross_entropy", internal=True)
def _sparse_cross_entropy(labels: Indices, logits: Floats, *, with_gradient: bool) -> list[Spec]:
    """The losses, and perhaps their gradient, which is made of the same exponentials."""
    check_ndim("logits", logits, 1)
    shape = match_shape("labels", labels, logits.shape[:-1], "logits without their last axis")
    specs = [spec_of(shape, logits.dtype), spec_of((*shape, logits.shape[-1]), logits.dtype)]
    return specs[: 1 + with_gradient]


@composite(name="sparse_softmax_cross_entropy_loss_with_logits", example=_SPARSE)
def sparse_cross_entropy(labels: Indices, logits: Floats) -> Value:
    """Minus the log softmax of the logits along their last axis, at each label's class."""
    return _sparse_cross_entropy(labels, logits, with_gradient=False)


@composite(name="sparse_softmax_cross_entropy_loss_with_logits_grad", example=_SPARSE)
def sparse_cross_entropy_grad(labels: Indices, logits: Floats) -> Value:
    """Gradient of the sum of SparseSoftmaxCrossEntropyLossWithLogits."""
    return _sparse_cross_entropy.outputs(labels, logits, with_gradient=True)[1]


@sparse_cross_entropy.defvjp
def _(g: Value, out: Value, labels: Value, logits: Value) -> Grads:
    return [None, weighted(sparse_cross_entropy_grad(labels, logits), g[..., None])]


@sparse_cross_entropy_grad.defvjp
def _(g: Value, out: Value, labels: Value, logits: Value) -> Grads:
    return [None, softmax_grad(softmax(logits), g)]
