"""Losses, and their gradients."""

from functools import wraps
from typing import Any

from opwire.autodiff.pullback import pullback
from opwire.composites import cross_entropy, loss
from opwire.ir import Definition, Value, composite
from opwire.ops.api import declare
from opwire.primitives.ctc import ctc_loss, ctc_loss_grad
from opwire.primitives.loss import sparse_cross_entropy, sparse_cross_entropy_grad


def _gradients_op(forward: Definition, doc: str) -> Definition:
    """ND4J's `_grad` op for a loss. It has the loss's signature, and an output for each input."""

    @wraps(forward.function)
    def gradients(**fields: Any) -> list[Value]:
        return pullback(forward(**fields), [fields[name] for name in forward.signature.inputs])

    return composite(gradients, name=f"{forward.name}_grad", doc=doc, example=forward.example)


def _declare_weighted(
    class_name: str,
    forward: Definition,
    *,
    differs: str = "",
    gradient_differs: bool = True,
    i_args: str = "",
    **also_named: str,
) -> None:
    """A weighted loss, and the op for its gradients."""
    shared: dict[str, Any] = {
        "i_args": f"loss_reduce {i_args}",
        "also_named": {"loss_reduce": "reduction_mode", **also_named},
    }
    doc = f"Gradients of {class_name}, or of its sum if it is not reduced."
    declare(class_name, forward, differs=differs, **shared)
    declare(
        f"{class_name}Bp", _gradients_op(forward, doc), differs=differs * gradient_differs, **shared
    )


_declare_weighted("AbsoluteDifferenceLoss", loss.absolute_difference_loss)
_declare_weighted("MeanSquaredErrorLoss", loss.squared_error_loss)
_declare_weighted(
    "MeanPairwiseSquaredErrorLoss",
    loss.pairwise_squared_error_loss,
    differs="Past rank 2 it pairs all of an example's elements, where ND4J counts only those along "
    "axis 1, which can make the loss negative.",
)
_declare_weighted("HuberLoss", loss.huber_loss)
_declare_weighted("HingeLoss", loss.hinge_loss)
_declare_weighted(
    "CosineDistanceLoss",
    loss.cosine_distance_loss,
    differs="The mean by nonzero weight count includes perfect predictions, which ND4J's loss "
    "leaves out although its gradient counts them.",
    gradient_differs=False,
    axis="dimension",
)
_declare_weighted(
    "LogPoissonLoss",
    loss.log_poisson_loss,
    differs="The full loss is finite at a label of 0, whose log factorial is 0; ND4J gives NaN.",
    i_args="full",
    full="compute_full_loss",
)
declare("L2Loss", loss.l2_loss, tensorflow="L2Loss")

_declare_weighted("LogLoss", cross_entropy.log_loss)
_declare_weighted(
    "SigmoidCrossEntropyLoss",
    cross_entropy.sigmoid_cross_entropy_loss,
    label_smoothing="labels_smoothing",
)
_declare_weighted(
    "SoftmaxCrossEntropyLoss",
    cross_entropy.softmax_cross_entropy_loss,
    label_smoothing="labels_smoothing",
)
declare("WeightedCrossEntropyLoss", cross_entropy.weighted_cross_entropy_with_logits)
declare(
    "SoftmaxCrossEntropyWithLogitsLoss",
    cross_entropy.softmax_cross_entropy,
    tensorflow="SoftmaxCrossEntropyWithLogits",
    also_named={"axis": "classes_dim"},
)
declare(
    "SoftmaxCrossEntropyWithLogitsLossBp",
    _gradients_op(
        cross_entropy.softmax_cross_entropy,
        "Gradients of the sum of SoftmaxCrossEntropyWithLogitsLoss.",
    ),
    differs="The labels' gradient is -ln(softmax), where ND4J takes ln(-softmax), which is NaN.",
    also_named={"axis": "classes_dim"},
)
declare(
    "SparseSoftmaxCrossEntropyLossWithLogits",
    sparse_cross_entropy,
    tensorflow="SparseSoftmaxCrossEntropyWithLogits",
)
declare("SparseSoftmaxCrossEntropyLossWithLogitsBp", sparse_cross_entropy_grad)

_CTC_DIFFERS = (
    "It normalizes the logits, as ND4J's gradient assumes. Lengths that are too long are "
    "errors, where ND4J clips them, and an empty target has its true loss rather than -inf."
)
declare("CtcLoss", ctc_loss, differs=_CTC_DIFFERS)
declare("CtcLossBp", ctc_loss_grad, differs=_CTC_DIFFERS)
