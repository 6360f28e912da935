"""Connectionist temporal classification: a loss for labels whose timing is unknown."""

from opwire.autodiff.backward import Grads
from opwire.core.errors import mismatch
from opwire.ir import KernelCall, Value, composite, primitive, spec_of
from opwire.ir.params import Floats, Indices, Int
from opwire.ir.rules import check_ndim, match_shape
from opwire.primitives.masking import weighted

_EXAMPLE = {"tensors": [[[0]], [[[2, 0, 1], [0, 0, 3]]], [1], [2]]}
_LEAST_WORK_PER_FRAME = 1024
"""In elements. The kernel loops over the frames, and even a tiny frame takes this long."""


@composite(example=_EXAMPLE)
def ctc_loss(
    target_labels: Indices,
    logit_inputs: Floats,
    target_label_lengths: Indices,
    logit_input_lengths: Indices,
    *,
    blank_index: Int = -1,
) -> Value:
    """Minus the log probability of each target, over all its alignments with the frames.

    The logits are [batch, frames, classes] and the labels [batch, length]. Whatever lies past an
    example's lengths is ignored. A target that cannot fit in its frames has an infinite loss.
    """
    inputs = target_labels, logit_inputs, target_label_lengths, logit_input_lengths
    return _ctc(*inputs, blank_index=blank_index, with_gradient=False)


@ctc_loss.defvjp
def _(g: Value, out: Value, *inputs: Value, blank_index: int) -> Grads:
    of_sum = ctc_loss_grad(*inputs, blank_index=blank_index)
    return [None, weighted(of_sum, g[:, None, None]), None, None]


@composite(example=_EXAMPLE)
def ctc_loss_grad(
    target_labels: Indices,
    logit_inputs: Floats,
    target_label_lengths: Indices,
    logit_input_lengths: Indices,
    *,
    blank_index: Int = -1,
) -> Value:
    """Gradient of the sum of CtcLoss, which is 0 where a loss is infinite."""
    inputs = target_labels, logit_inputs, target_label_lengths, logit_input_lengths
    return _ctc.outputs(*inputs, blank_index=blank_index, with_gradient=True)[1]


ctc_loss_grad.defvjp(lambda g, out, *inputs, blank_index: [None] * len(inputs))


@primitive(name="ctc", internal=True)
def _ctc(
    labels: Indices,
    logits: Floats,
    label_lengths: Indices,
    logit_lengths: Indices,
    *,
    blank_index: int,
    with_gradient: bool,
) -> KernelCall:
    """The losses, from the forward recursion, and perhaps their gradient, from the backward one."""
    check_ndim("logit_inputs", logits, 3, 3)
    batch, frames, classes = logits.shape
    if classes is not None and blank_index not in range(-classes, classes):
        raise mismatch(f"one of {classes} classes", blank_index).within("blank_index")
    batch, _ = match_shape("target_labels", labels, (batch, None), "the batch")
    (batch,) = match_shape("target_label_lengths", label_lengths, (batch,), "the batch")
    (batch,) = match_shape("logit_input_lengths", logit_lengths, (batch,), "the batch")
    specs = [spec_of((batch,), logits.dtype), spec_of((batch, frames, classes), logits.dtype)]
    per_frame = max(2 * labels.size + batch, _LEAST_WORK_PER_FRAME) if batch else 0
    return KernelCall(
        specs[: 1 + with_gradient],
        extent=((frames or 0) + 1) * per_frame,
        blank_index=blank_index,
        with_gradient=with_gradient,
    )
