"""How a loss is weighted and reduced.

The weights broadcast to the losses, and a mean over no weight at all is 0. A weight of 0 masks its
loss and that loss's gradients, whatever the predictions and labels are.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from opwire.ir import Definition, Value, composite
from opwire.ir.params import Floats, Values
from opwire.ir.rules import check_broadcasts
from opwire.primitives.arithmetic import sign
from opwire.primitives.axes import reduced_count
from opwire.primitives.masking import clear_masked, mask_gradient, weighted_total
from opwire.primitives.reduction import count_nonzero
from opwire.primitives.scaling import product
from opwire.primitives.shape import broadcast_as, matched, sum_as

LossReduce: TypeAlias = Literal["none", "sum", "mean_by_weight", "mean_by_nonzero_weight_count"]

_EXAMPLE = {"tensors": [[[0.2, 0.8], [0.6, 0.4]], 1, [[0, 1], [1, 0]]]}


class Product(NamedTuple):
    """Losses that are left as their factors, since only the weighted result has to fit the dtype.

    The first factor has the product's shape, and each divisor is one number. With `by_example`,
    the product is summed over every axis but the first, and those are kept.
    """

    factors: Sequence[Value]
    over: Sequence[Value] = ()
    by_example: bool = False


def weighted_loss(
    name: str, drops_last_axis: bool = False
) -> Callable[[Callable[..., Product]], Definition]:
    """Makes an op of `losses(predictions, labels, **attrs)`, adding weights and a reduction.

    With `drops_last_axis`, the losses lack the predictions' last axis. If they are not reduced,
    ND4J gives those a rank of at least 2.
    """

    def define(losses: Callable[..., Product]) -> Definition:
        def loss(
            predictions: Floats,
            weights: Values,
            labels: Values,
            *,
            loss_reduce: LossReduce = "mean_by_nonzero_weight_count",
            **attrs: Any,
        ) -> Value:
            labels = matched("labels", labels, predictions, "predictions")
            weights = _squeezed(weights, predictions.ndim - drops_last_axis)
            mask = weights != 0
            of_inputs = mask[..., None] if drops_last_axis and mask.ndim else mask
            terms = losses(*[mask_gradient(x, of_inputs) for x in (predictions, labels)], **attrs)
            result = _reduced(terms, weights, mask, loss_reduce)
            is_column = drops_last_axis and loss_reduce == "none" and result.ndim < 2
            return result.reshape(-1, 1) if is_column else result

        shared, own = ([*inspect.signature(f).parameters.values()] for f in (loss, losses))
        loss.__signature__ = inspect.Signature(shared[:-1] + own[2:])  # type: ignore[attr-defined]
        return composite(loss, name=name, doc=inspect.getdoc(losses), example=_EXAMPLE)

    return define


def _reduced(losses: Product, weights: Value, mask: Value, how: LossReduce) -> Value:
    factors, over, by_example = losses
    like = weighted_total(1, factors[0], by_example=True) if by_example else factors[0]
    check_broadcasts("weights", weights.shape, like.shape)
    if None in (*weights.shape, *like.shape):
        # The sum is never computed, but makes the same check once the sizes are known.
        weights = broadcast_as(weights, sum_as(like, weights))
    if how == "none" and not by_example:
        return clear_masked(product(weights, *factors, over=over), weights)
    if how in ("none", "sum"):
        return weighted_total(weights, *factors, over=over, by_example=how == "none")
    # Broadcasting leaves a mean as it is, and a mean fits in the dtype where a sum may not.
    if how == "mean_by_weight":
        total = weights.mean()
        divisors = [abs(total), _size(like)]
    else:
        total = count_nonzero(mask).astype(weights.dtype)
        divisors = [total, _size(like) / _size(weights)]
    # The sign is a factor so that no weight at all gives 0.
    return weighted_total(weights, *factors, sign(total), over=[*over, *divisors])


def _size(x: Value) -> Value | float:
    """The number of elements, as a divisor: an empty tensor of a known shape counts as 1."""
    return reduced_count(x, ()) if None in x.shape else max(x.size, 1)


def _squeezed(weights: Value, ndim: int) -> Value:
    """The weights without surplus axes of size 1, which ND4J's scalars and vectors often have."""
    long_axes = sum(size not in (1, None) for size in weights.shape)
    if weights.ndim <= ndim or long_axes > (ndim == 1):
        return weights
    return weights.reshape(-1 if ndim == 1 else ())
