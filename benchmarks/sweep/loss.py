from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def weighted(forward, backward, inputs, losses, slopes) -> Iterator[Pair]:
    """Both are given predictions and labels. `slopes` has the losses' derivative by each."""

    def loss(predictions, weights, labels):
        return (weights * losses(predictions, labels)).sum() / np.count_nonzero(weights)

    def gradients(predictions, weights, labels):
        count = np.count_nonzero(weights)
        shares, (by_predictions, by_labels) = weights / count, slopes(predictions, labels)
        if shares.ndim < predictions.ndim:
            shares = shares[:, None]
        return shares * by_predictions, losses(predictions, labels) / count, shares * by_labels

    yield Pair(forward(*inputs), loss)
    yield Pair(backward(*inputs), gradients)


def pairs(draw: Draw) -> Iterator[Pair]:
    inputs = p, _, y = draw.floats(), draw.floats(low=0), draw.floats(low=0, high=1)
    by_row = p, draw.floats(draw.side, 1, low=0), y
    yield Pair(ops.L2Loss(p), lambda x: (x**2).sum() / 2)
    yield Pair(ops.ScaledPoisson(p, y), lambda p, y: ((e := np.exp(p)) - y * p, e, np.ones_like(p)))
    yield from weighted(
        ops.AbsoluteDifferenceLoss,
        ops.AbsoluteDifferenceLossBp,
        inputs,
        lambda p, y: np.abs(p - y),
        lambda p, y: _opposed(np.sign(p - y)),
    )
    yield from weighted(
        ops.MeanSquaredErrorLoss,
        ops.MeanSquaredErrorLossBp,
        inputs,
        lambda p, y: (p - y) ** 2,
        lambda p, y: _opposed(2 * (p - y)),
    )
    yield from weighted(
        ops.MeanPairwiseSquaredErrorLoss,
        ops.MeanPairwiseSquaredErrorLossBp,
        by_row,
        lambda p, y: 4 * np.var(p - y, 1, ddof=1, keepdims=True),
        lambda p, y: _opposed(((e := p - y) - e.mean(1, keepdims=True)) * (8 / (draw.side - 1))),
    )
    yield from weighted(
        ops.HuberLoss,
        ops.HuberLossBp,
        inputs,
        lambda p, y: np.where((e := np.abs(p - y)) <= 1, 0.5 * e**2, e - 0.5),
        lambda p, y: _opposed(np.clip(p - y, -1, 1)),
    )
    yield from weighted(
        ops.HingeLoss,
        ops.HingeLossBp,
        inputs,
        lambda p, y: np.maximum(1 - (2 * y - 1) * p, 0),
        _hinge_slopes,
    )
    yield from weighted(
        ops.CosineDistanceLoss,
        ops.CosineDistanceLossBp,
        by_row,
        lambda p, y: 1 - (p * y).sum(1, keepdims=True),
        lambda p, y: (-y, -p),
    )
    yield from weighted(
        ops.LogPoissonLoss,
        ops.LogPoissonLossBp,
        inputs,
        lambda p, y: np.exp(p) - y * p,
        lambda p, y: (np.exp(p) - y, -p),
    )


def _opposed(slopes):
    return slopes, -slopes


def _hinge_slopes(p, y):
    signs = 2 * y - 1
    is_short = signs * p < 1
    return -signs * is_short, -2 * p * is_short
