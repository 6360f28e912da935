from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

RATES = LR, BETA1, BETA2, EPSILON = 0.01, 0.9, 0.999, 1e-3
ITERATION = 4
WEIGHT1, WEIGHT2 = 1 - BETA1 ** (ITERATION + 1), 1 - BETA2 ** (ITERATION + 1)


def pairs(draw: Draw) -> Iterator[Pair]:
    g, m = draw.floats(), draw.floats()
    v, h = draw.floats(low=0.1), draw.floats(low=0.1)
    yield Pair(ops.ApplySgd(m, g, LR), lambda parameters, g: parameters - LR * g)
    yield Pair(ops.SgdUpdater(g, LR), lambda g: LR * g)
    yield Pair(ops.NesterovsUpdater(g, m, LR, BETA1), _nesterov)
    yield Pair(ops.RmsStep(m, g, v, BETA2, 1 - BETA2, LR, EPSILON), _rms_step)
    yield Pair(ops.AdaGradUpdater(g, v, LR, EPSILON), _adagrad)
    yield Pair(ops.RmsPropUpdater(g, v, LR, BETA2, EPSILON), _rmsprop)
    yield Pair(ops.AdaDeltaUpdater(g, v, h, BETA1, EPSILON), _adadelta)
    yield Pair(ops.AdamUpdater(g, v, m, *RATES, iteration=ITERATION), _adam)
    yield Pair(ops.AdaBeliefUpdater(g, v, m, *RATES, iteration=ITERATION), _adabelief)
    yield Pair(ops.AdaMaxUpdater(g, v, m, *RATES, iteration=ITERATION), _adamax)
    yield Pair(ops.NadamUpdater(g, v, m, *RATES, iteration=ITERATION), _nadam)
    yield Pair(ops.AmsGradUpdater(g, v, m, h, *RATES, iteration=ITERATION), _amsgrad)


def _rms_step(direction, x, state, decay, weight, size, epsilon):
    square = decay * state + weight * x * x
    return size * direction / (np.sqrt(square) + epsilon), square


def _nesterov(g, old):
    new = BETA1 * old - LR * g
    return BETA1 * old - (1 + BETA1) * new, new


def _adagrad(g, total):
    total = total + g * g
    return LR * g / (np.sqrt(total) + EPSILON), total


def _rmsprop(g, v):
    v = _squares(v, g)
    return LR * g / (np.sqrt(v) + EPSILON), v


def _adadelta(g, msg, msdx):
    msg = _mean(msg, g * g)
    update = g * np.sqrt((msdx + EPSILON) / (msg + EPSILON))
    return update, msg, _mean(msdx, update * update)


def _adam(g, v, m):
    v, m = _squares(v, g), _mean(m, g)
    return _corrected(m, v), v, m


def _adabelief(g, v, m):
    m = _mean(m, g)
    v = _squares(v, g - m) + EPSILON
    return _corrected(m, v), v, m


def _adamax(g, u, m):
    u, m = np.maximum(BETA2 * u, abs(g)) + 1e-32, _mean(m, g)
    return LR / WEIGHT1 * m / u, u, m


def _nadam(g, v, m):
    v, m = _squares(v, g), _mean(m, g)
    return LR / WEIGHT1 * _mean(m, g) / (np.sqrt(v) + EPSILON), v, m


def _amsgrad(g, v, m, h):
    v, m = _squares(v, g), _mean(m, g)
    h = np.maximum(h, v)
    return _corrected(m, h), v, m, h


def _mean(m, g):
    return BETA1 * m + (1 - BETA1) * g


def _squares(v, g):
    return BETA2 * v + (1 - BETA2) * g * g


def _corrected(m, v):
    return LR * WEIGHT2**0.5 / WEIGHT1 * m / (np.sqrt(v) + EPSILON)
