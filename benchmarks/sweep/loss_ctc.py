from collections.abc import Iterator

import numpy as np
from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    batch, frames, classes, length = draw.side // 16, draw.side // 2, 32, min(draw.side // 8, 16)
    labels, logits = (
        draw.ints(batch, length, low=1, high=classes),
        draw.floats(batch, frames, classes),
    )
    inputs = labels, logits, np.full(batch, length), np.full(batch, frames)
    yield Pair(ops.CtcLoss(*inputs, blank_index=0), _loss)
    yield Pair(ops.CtcLossBp(*inputs, blank_index=0), _gradient)


def _emissions(labels, logits):
    states = np.zeros((len(labels), 2 * labels.shape[1] + 1), int)
    states[:, 1::2] = labels
    logs = special.log_softmax(logits, 2)
    return states, logs, np.take_along_axis(logs, states[:, None], 2).astype(float)


def _alphas(states, emitted):
    alphas = np.full(emitted.shape, -np.inf)
    alphas[:, 0, :2] = emitted[:, 0, :2]
    may_skip = states[:, 2:] != states[:, :-2]
    for frame in range(1, emitted.shape[1]):
        before = alphas[:, frame - 1]
        now = before.copy()
        now[:, 1:] = np.logaddexp(now[:, 1:], before[:, :-1])
        now[:, 2:] = np.logaddexp(now[:, 2:], np.where(may_skip, before[:, :-2], -np.inf))
        alphas[:, frame] = now + emitted[:, frame]
    return alphas


def _loss(labels, logits, *_):
    states, _, emitted = _emissions(labels, logits)
    return -special.logsumexp(_alphas(states, emitted)[:, -1, -2:], 1)


def _gradient(labels, logits, *_):
    states, logs, emitted = _emissions(labels, logits)
    betas = _alphas(states[:, ::-1], emitted[:, ::-1, ::-1])[:, ::-1, ::-1]
    visits = special.softmax(_alphas(states, emitted) + betas - emitted, 2)
    return np.exp(logs) - visits @ np.eye(logits.shape[2])[states]
