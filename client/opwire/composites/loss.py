"""The losses that are not cross entropies. A difference may overflow, so errors have a scale."""

import math

from opwire.composites.clipping import clip
from opwire.composites.rectifier import relu
from opwire.composites.weighting import Product, weighted_loss
from opwire.ir import Value, composite
from opwire.ir.params import Axis, Flag, Floats, Scalar
from opwire.ir.rules import check_ndim, check_not_negative, position
from opwire.primitives.arithmetic import maximum
from opwire.primitives.axes import reduced_count
from opwire.primitives.comparison import where
from opwire.primitives.exponential import log
from opwire.primitives.loss import scaled_poisson
from opwire.primitives.masking import weighted_total
from opwire.primitives.norm import scaled_difference, sum_of_products
from opwire.primitives.scaling import unscale


@weighted_loss("absolute_difference_loss")
def absolute_difference_loss(predictions: Value, labels: Value) -> Product:
    """|predictions - labels|, weighted and reduced."""
    errors, scale = scaled_difference.outputs(predictions, labels)
    return Product([abs(errors), scale])


@weighted_loss("mean_sqerr_loss")
def squared_error_loss(predictions: Value, labels: Value) -> Product:
    """(predictions - labels)^2, weighted and reduced."""
    return Product(2 * scaled_difference.outputs(predictions, labels))


@weighted_loss("mean_pairwssqerr_loss")
def pairwise_squared_error_loss(predictions: Value, labels: Value) -> Product:
    """Twice the mean squared gap between the errors of two of an example's elements.

    The first axis counts the examples. Their losses, which keep the other axes with a size of 1,
    are weighted and reduced.
    """
    check_ndim("predictions", predictions, 1)
    errors, scale = scaled_difference.outputs(predictions, labels)
    if errors.ndim == 1:
        return Product([errors * 0])
    # The loss is four times the errors' variance, in which no large sums cancel.
    within = tuple(range(1, errors.ndim))
    deviations = errors - errors.mean(within, keep_dims=True)
    divisor = maximum(reduced_count(errors, within) - 1, 1) / 4
    return Product(2 * (deviations, scale), [divisor], by_example=True)


@weighted_loss("huber_loss")
def huber_loss(predictions: Value, labels: Value, *, delta: Scalar = 1) -> Product:
    """Half the squared error as far as delta, and a straight line beyond, weighted and reduced."""
    check_not_negative("delta", delta)
    errors, scale = scaled_difference.outputs(predictions, labels)
    slopes = clip(unscale(errors, 1 / scale), -delta, delta)
    return Product([slopes, errors - 0.5 / scale * slopes, scale])


@weighted_loss("hinge_loss")
def hinge_loss(predictions: Value, labels: Value) -> Product:
    """max(0, 1 - predictions) for a label of 1, and its mirror for 0, weighted and reduced."""
    return Product([relu(1 - (2 * labels - 1) * predictions)])


@weighted_loss("cosine_distance_loss")
def cosine_distance_loss(predictions: Value, labels: Value, *, axis: Axis = -1) -> Product:
    """1 less the dot product along an axis, weighted and reduced.

    The vectors must already have a length of 1. The axis stays in the losses, with a size of 1.
    """
    position(axis, predictions.shape)
    return Product([1 - sum_of_products(predictions, labels, axis=axis, keep_dims=True)])


@weighted_loss("log_poisson_loss")
def log_poisson_loss(predictions: Value, labels: Value, *, full: Flag = False) -> Product:
    """Minus the log likelihood of counts, given the logs of their rates, weighted and reduced.

    `full` adds the term that only the labels decide: their log factorials, by Stirling's formula.
    """
    losses, _, scale = scaled_poisson.outputs(predictions, labels)
    if full:
        is_zero = labels == 0
        counts = labels + is_zero
        logs = log(counts)
        rest = unscale((logs + math.log(math.tau)) / 2, scale)
        losses += where(is_zero, 0, unscale(counts, scale) * (logs - 1) + rest)
    return Product([losses, scale])


@composite
def l2_loss(x: Floats) -> Value:
    """Half the sum of the squares."""
    return weighted_total(0.5, x, x)
