"""How a loss is weighted and reduced."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal, TypeAlias

from opwire import ops
from opwire.declare.expansion import Expansion
from opwire.declare.families import Elementwise
from opwire.declare.fields import AlsoNamed, Floats, IArg, Values
from opwire.declare.op import Grads, Op
from opwire.declare.rules import check_stretches
from opwire.graph.gradients import stretched
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.ops.shape import matched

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
