"""Rules for products, attention, normalizations and cross entropy."""

import math
from collections.abc import Sequence
from typing import Any

from opwire.composites.attention import scaled_dot_product_attention
from opwire.composites.batch_norm import batch_norm
from opwire.composites.layers import per_channel
from opwire.composites.normalization import layer_norm
from opwire.composites.sizes import counting
from opwire.core.dtypes import BOOL, float_limits
from opwire.importers.torch.rules.random import dropped
from opwire.importers.torch.rules.shape import moved, unflatten
from opwire.importers.torch.rules.table import add_rules, cast, rule
from opwire.ir import Value
from opwire.primitives.casting import widened
from opwire.primitives.checks import after, check_true
from opwire.primitives.comparison import where
from opwire.primitives.exponential import sqrt
from opwire.primitives.indexing import gather
from opwire.primitives.loss import sparse_cross_entropy
from opwire.primitives.matmul import matmul, xw_plus_b
from opwire.primitives.normalization import rms_normalize, standardize
from opwire.primitives.reduction import reduce_all
from opwire.primitives.shape import axis_size, reshape_as, size, stop_gradient
from opwire.primitives.softmax import log_softmax, softmax
from opwire.primitives.statistics import variance

_NONE, _MEAN, _SUM = range(3)
"""How a loss is reduced."""

add_rules({"matmul mm.default bmm.default mv dot": lambda x, y: x @ y})


@rule("linear")
def linear(x: Value, weights: Value, bias: Value | None) -> Value:
    if bias is not None and weights.ndim == 2 and bias.shape == weights.shape[:1]:
        return xw_plus_b(x, weights, bias, transpose_weights=True)
    y = matmul(x, weights, transpose_y=True)
    return y if bias is None else y + bias


@rule("addmm.default baddbmm.default")
def add_product(bias: Value, x: Value, y: Value, *, beta: float, alpha: float) -> Value:
    if alpha == beta == 1 and y.ndim == 2 and bias.shape == y.shape[1:] and x.dtype.kind != "i":
        return xw_plus_b(x, y, bias)
    product = matmul(x, y, alpha=alpha)
    return product + (bias if beta == 1 else bias * beta) if beta else product


@rule("scaled_dot_product_attention")
def attention(
    queries: Value,
    keys: Value,
    values: Value,
    mask: Value | None,
    dropout_rate: float,
    is_causal: bool,
    *,
    scale: float | None,
    enable_gqa: bool,
) -> Value:
    """A query whose keys are all masked gives zeros."""
    if enable_gqa:
        heads = axis_size(queries, -3)
        keys, values = (
            gather(x, counting(heads) // (heads // axis_size(x, -3)), axis=-3)
            for x in (keys, values)
        )
    if is_causal:
        mask = counting(axis_size(queries, -2), 1) >= counting(axis_size(keys, -2))
    if is_causal or mask is None:
        return _attended(queries, keys, values, mask, dropout_rate, scale)
    # Such a query attends to every key meanwhile, so that its softmax and gradient hold no NaN.
    is_blind = reduce_all(
        ~mask if mask.dtype == BOOL else mask == -math.inf, axis=-1, keep_dims=True
    )
    mask = mask | is_blind if mask.dtype == BOOL else where(is_blind, 0, mask)
    return where(is_blind, 0, _attended(queries, keys, values, mask, dropout_rate, scale))


def _attended(
    queries: Value, keys: Value, values: Value, mask: Value | None, rate: float, scale: float | None
) -> Value:
    if not rate:
        return scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    queries, keys, values = map(widened, (queries, keys, values))
    if scale is None and keys.shape[-1] is None:
        queries, scale = queries / sqrt(cast(axis_size(keys, -1), keys.dtype)), 1
    scale = 1 / math.sqrt(keys.shape[-1] or 1) if scale is None else scale
    scores = matmul(queries, keys, transpose_y=True, alpha=scale)
    if mask is not None:
        scores += where(mask, 0, cast(-math.inf, scores.dtype)) if mask.dtype == BOOL else mask
    return dropped(softmax(scores), rate) @ values


def _affine(x: Value, gain: Value | None, bias: Value | None) -> Value:
    x = x if gain is None else x * gain
    return x if bias is None else x + bias


def _by_channel(x: Value, gain: Value | None, bias: Value | None) -> Value:
    return _affine(x, *[v if v is None else per_channel("weight", v, x, 1) for v in (gain, bias)])


@rule("layer_norm")
def layer_normalized(
    x: Value, shape: Sequence[int], gain: Value | None, bias: Value | None, epsilon: float, _: bool
) -> Value:
    if gain is not None and len(shape) == 1:
        return layer_norm(x, gain, bias, channels_first=False, epsilon=epsilon)
    return _affine(standardize(widened(x), axis=range(-len(shape), 0), epsilon=epsilon), gain, bias)


@rule("rms_norm")
def rms_normalized(x: Value, shape: Sequence[int], gain: Value | None, epsilon: Any) -> Value:
    x = widened(x)
    epsilon = float(float_limits(x.dtype).eps) if epsilon is None else epsilon
    return _affine(rms_normalize(x, axis=range(-len(shape), 0), epsilon=epsilon), gain, None)


@rule("group_norm")
def group_normalized(
    x: Value, count: int, gain: Value | None, bias: Value | None, epsilon: float, _: bool
) -> Value:
    groups = unflatten(widened(x), 1, [count, axis_size(x, 1) // count])
    y = standardize(groups, axis=range(2, groups.ndim), epsilon=epsilon)
    return _by_channel(reshape_as(y, x), gain, bias)


@rule("_native_batch_norm_legit_functional")
def batch_normalized(
    x: Value,
    gain: Value | None,
    bias: Value | None,
    mean: Value | None,
    spread: Value | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> list[Value | None]:
    """The result, two outputs for PyTorch's own gradient, and the new running statistics."""
    if not is_training:
        y = batch_norm(x, mean, spread, gain, bias, axis=1, epsilon=epsilon)
        return [y, None, None, mean, spread]
    x, axes = widened(x), [0, *range(2, x.ndim)]
    y = _by_channel(standardize(x, axis=axes, epsilon=epsilon), gain, bias)
    x = stop_gradient(x)
    if None in x.shape:  # As in PyTorch. The running variance would be NaN from then on.
        says = "a batch norm in training needs more than one value for each channel"
        check = check_true(size(x) != axis_size(x, 1), message=says)
        x, y = after(x, [check]), after(y, [check])
    pairs = (mean, x.mean(axes)), (spread, variance(x, axis=axes, bias_corrected=True))
    running = [
        None if old is None else widened(old) * (1 - momentum) + new * momentum
        for old, new in pairs
    ]
    return [y, None, None, *running]


add_rules(
    {
        "batch_norm": lambda *args: batch_normalized(*args[:-1])[0],
        "_native_batch_norm_legit_no_training": lambda x, gain, bias, mean, spread, *rates: (
            batch_normalized(x, gain, bias, mean, spread, False, *rates)[:3]
        ),
        "_native_batch_norm_legit.no_stats": lambda x, gain, bias, *settings: batch_normalized(
            x, gain, bias, None, None, *settings
        )[:3],
    }
)


@rule("cross_entropy_loss")
def cross_entropy(
    x: Value, target: Value, weights: Value | None, reduction: int, ignored: int, smoothing: float
) -> Value:
    classes = 1 if x.ndim > 1 else 0
    logits = moved(widened(x), classes, -1)
    logs = log_softmax(logits) if weights is None else log_softmax(logits) * weights
    if target.ndim == x.ndim:  # The target holds probabilities.
        losses = -(logs * moved(target, classes, -1)).sum(-1)
        counted, total = cast(True, BOOL), size(losses)
    else:
        counted = target.astype("int64") != ignored
        labels = where(counted, target, 0)
        losses, shares = sparse_cross_entropy(labels, logits), counted.astype(logits.dtype)
        if weights is not None:
            losses, shares = (v * gather(weights, labels) for v in (losses, shares))
        total = shares.sum()
    if smoothing:
        losses = losses * (1 - smoothing) - logs.mean(-1) * smoothing
    losses = where(counted, losses, 0)
    if reduction == _NONE:
        return losses
    return losses.sum() if reduction == _SUM else losses.sum() / total.astype(losses.dtype)
