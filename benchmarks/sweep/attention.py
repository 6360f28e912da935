from collections.abc import Iterator

from scipy import special

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

HEADS, WIDTH = 2, 16


def pairs(draw: Draw) -> Iterator[Pair]:
    q, k, v, g = (draw.floats(4, WIDTH, draw.side // 2) for _ in range(4))
    projections = [draw.floats(HEADS, WIDTH // HEADS, WIDTH) / 4 for _ in range(3)]
    multi_head = q[:2], k[:2], v[:2], *projections, draw.floats(WIDTH, WIDTH)
    yield Pair(ops.DotProductAttention(q, k, v), lambda q, k, v: v @ _weights(q, k))
    yield Pair(
        ops.DotProductAttentionBp(q, k, v, g), lambda q, k, v, g: _back(q, k, v, g, _weights(q, k))
    )
    yield Pair(ops.ShiftScores(_t(k) @ q, k, q), lambda scores, *_: scores.copy())
    yield Pair(ops.MultiHeadDotProductAttention(*multi_head), _multi_head)
    yield Pair(ops.MultiHeadDotProductAttentionBp(*multi_head, g[:2]), _multi_head_back)


def _t(x):
    return x.swapaxes(-1, -2)


def _weights(q, k):
    return special.softmax(_t(k) @ q / k.shape[-2] ** 0.5, -2)


def _back(q, k, v, g, weights):
    by_weights = _t(v) @ g
    by_scores = weights * (by_weights - (weights * by_weights).sum(-2, keepdims=True))
    by_scores /= k.shape[-2] ** 0.5
    return k @ by_scores, q @ _t(by_scores), g @ _t(weights)


def _multi_head(q, k, v, wq, wk, wv, wo):
    heads = wv @ v[:, None] @ _weights(wq @ q[:, None], wk @ k[:, None])
    return wo.T @ heads.reshape(q.shape)


def _multi_head_back(q, k, v, wq, wk, wv, wo, g):
    inputs, matrices = (q[:, None], k[:, None], v[:, None]), (wq, wk, wv)
    projected = [w @ x for w, x in zip(matrices, inputs, strict=True)]
    weights = _weights(*projected[:2])
    heads = projected[2] @ weights
    slopes = _back(*projected, (wo @ g).reshape(heads.shape), weights)
    return (
        *[(_t(w) @ slope).sum(1) for w, slope in zip(matrices, slopes, strict=True)],
        *[(slope @ _t(x)).sum(0) for x, slope in zip(inputs, slopes, strict=True)],
        (heads.reshape(q.shape) @ _t(g)).sum(0),
    )
