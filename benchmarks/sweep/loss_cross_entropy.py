from collections.abc import Iterator

import numpy as np
from scipy import special

from benchmarks.sweep.loss import weighted
from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

EPSILON = 1e-7


def pairs(draw: Draw) -> Iterator[Pair]:
    x, w, y = draw.floats(), draw.floats(low=0), draw.floats(low=0, high=1)
    row, classes = draw.floats(draw.side, low=0), draw.ints(draw.side, high=draw.side)
    logs, ones = special.log_softmax(x, -1), np.ones(draw.side, draw.dtype)
    yield Pair(ops.ScaledLogs(logs, x), lambda logs, _: (logs.copy(), ones))
    yield from weighted(
        ops.LogLoss,
        ops.LogLossBp,
        (draw.floats(low=0, high=1), w, y),
        lambda p, y: -y * np.log(p + EPSILON) - (1 - y) * np.log(1 - p + EPSILON),
        _log_loss_slopes,
    )
    yield from weighted(
        ops.SigmoidCrossEntropyLoss,
        ops.SigmoidCrossEntropyLossBp,
        (x, w, y),
        lambda x, y: np.logaddexp(0, x) - x * y,
        lambda x, y: (special.expit(x) - y, -x),
    )
    yield from weighted(
        ops.SoftmaxCrossEntropyLoss,
        ops.SoftmaxCrossEntropyLossBp,
        (x, row, y),
        _dense,
        _dense_slopes,
    )
    yield Pair(
        ops.WeightedCrossEntropyLoss(y, x, row),
        lambda y, x, w: (1 - y) * x + (1 + (w - 1) * y) * np.logaddexp(0, -x),
    )
    yield Pair(ops.SoftmaxCrossEntropyWithLogitsLoss(x, y), _dense)
    yield Pair(ops.SoftmaxCrossEntropyWithLogitsLossBp(x, y), _dense_slopes)
    yield Pair(
        ops.SparseSoftmaxCrossEntropyLossWithLogits(classes, x),
        lambda classes, x: -special.log_softmax(x, 1)[np.arange(len(x)), classes],
    )
    yield Pair(ops.SparseSoftmaxCrossEntropyLossWithLogitsBp(classes, x), _sparse_slopes)


def _log_loss_slopes(p, y):
    ones, zeros = p + EPSILON, 1 - p + EPSILON
    return (1 - y) / zeros - y / ones, np.log(zeros / ones)


def _dense(x, y):
    return -(y * special.log_softmax(x, 1)).sum(1)


def _dense_slopes(x, y):
    logs = special.log_softmax(x, 1)
    return np.exp(logs) * y.sum(1, keepdims=True) - y, -logs


def _sparse_slopes(classes, x):
    slopes = special.softmax(x, 1)
    slopes[np.arange(len(x)), classes] -= 1
    return slopes
