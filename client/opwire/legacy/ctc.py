# mypy: ignore-errors
# ruff: noqa
"""Connectionist temporal classification: a loss for labels whose timing is unknown."""

from dataclasses import KW_ONLY

from opwire.core.errors import mismatch
from opwire.core.spec import Spec, spec_of
from opwire.legacy._fields import Floats, IArg, Indices, Int
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_ndim, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.weights import weighted

_LEAST_WORK_PER_FRAME = 1024
"""In elements. Frames take turns, and each turn takes time however little there is to do."""


class Alignment(Op):
    target_labels: Indices
    logit_inputs: Floats
    target_label_lengths: Indices
    logit_input_lengths: Indices
    _: KW_ONLY
    blank_index: IArg[Int] = -1

    differs = (
        "It normalizes the logits, as ND4J's gradient assumes. Lengths that are too long are "
        "errors, where ND4J clips them, and an empty target has its true loss rather than -inf."
    )
    example = {"tensors": [[[0]], [[[2, 0, 1], [0, 0, 3]]], [1], [2]]}

    def extent(self) -> int:
        batch, frames, _ = (size or 0 for size in self.logit_inputs.shape)
        states = 2 * self.target_labels.size + batch
        return max(super().extent(), batch and (frames + 1) * max(states, _LEAST_WORK_PER_FRAME))

    def _batch(self) -> int | None:
        check_ndim("logit_inputs", self.logit_inputs, 3, 3)
        batch, _, classes = self.logit_inputs.shape
        if classes is not None and self.blank_index not in range(-classes, classes):
            raise mismatch(f"one of {classes} classes", self.blank_index).within("blank_index")
        batch, _ = match_shape("target_labels", self.target_labels, (batch, None), "the batch")
        for name in ("target_label_lengths", "logit_input_lengths"):
            (batch,) = match_shape(name, getattr(self, name), (batch,), "the batch")
        return batch


class CtcLoss(Alignment, name="ctc_loss"):
    """Minus the log probability of each target, over all its alignments with the frames.

    The logits are [batch, frames, classes] and the labels [batch, length]. Whatever lies past an
    example's lengths is ignored. A target that cannot fit in its frames has an infinite loss.
    """

    def infer(self) -> Spec:
        return spec_of((self._batch(),), self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        slopes = CtcLossBp(*self.inputs, blank_index=self.blank_index).result
        return [None, weighted(slopes, g[:, None, None]), None, None]


class CtcLossBp(Alignment, name="ctc_loss_grad"):
    """Gradient of the sum of CtcLoss, which is 0 where a loss is infinite."""

    def infer(self) -> Spec:
        return spec_of((self._batch(), *self.logit_inputs.shape[1:]), self.operand_dtype)
