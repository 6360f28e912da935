"""Random graphs of the ops that the compiler fuses, and values to feed them."""

import math

import numpy as np

import opwire
from opwire import ops

SHAPES = [(), (0, 3), (1,), (9,), (5, 1), (3, 37), (41, 3), (2, 9, 11), (8, 1, 8), (3, 2, 2, 10)]
SPECIAL = [math.nan, math.inf, -math.inf, 0.0]

# Each gives the same bits on every path, so a difference cannot grow along the graph.
_UNARY = [
    lambda x: -x,
    abs,
    lambda x: x * 0.5,
    lambda x: x**2,
    lambda x: ops.Floor(x).result,
    lambda x: ops.RectifiedLinear(x).result,
    lambda x: (x > 0).astype(x.dtype),
]
_BINARY = [
    lambda x, y: x + y,
    lambda x, y: x - y,
    lambda x, y: x * y,
    lambda x, y: ops.Maximum(x, y).result,
    lambda x, y: ops.Select(x < y, y, x + 1).result,
]
# These round in their own ways, so they come only at a graph's ends.
_LAST = [
    lambda x: ops.Tanh(x).result,
    lambda x: ops.Exp(x / 8).result,
    lambda x: x**3,
    lambda x: x.mean(-1) if x.shape else x,
    lambda x: ops.SoftMax(x / 8, axis=0).result,
    lambda x: ops.LogSoftMax(x / 8).result,
    lambda x: ops.Standardize(x).result,
]


def random_graph(rng, shape, dtype, steps=14):
    """Some values to fetch, and the feeds. Sums are exact, since the values are small halves."""
    graph, feeds = opwire.Graph(), {}
    numbers = np.random.default_rng(rng.getrandbits(32))
    has_special = rng.random() < 0.4
    for k in range(3):
        own = tuple([1 if k and rng.random() < 0.4 else n for n in shape])[k == 2 :]
        data = (numbers.integers(-4, 5, own[::-1]) / 2).astype(dtype)
        if has_special:
            data = np.where(
                numbers.random(data.shape) < 0.02, numbers.choice(SPECIAL, data.shape), data
            )
        data = np.asarray(data, dtype).T
        feeds[graph.placeholder(f"x{k}", own, dtype)] = data if rng.random() < 0.2 else data.copy()
    values = list(feeds)
    for _ in range(steps):
        x = rng.choice(values[-3:] + values[:1])
        values.append(_step(rng, x, [y for y in values if _broadcast(x, y)]))
    exact = [values[-1], *rng.sample(values[3:], 2)]
    return exact, [rng.choice(_LAST)(rng.choice(values[-5:]))], feeds


def check_random_graph(client, portable, rng, shape):
    dtype = rng.choice(["float32", "float64"])
    exact, rounded, feeds = random_graph(rng, shape, dtype)
    got, want = (each.run(exact + rounded, feeds) for each in (client, portable))
    for k in range(len(exact)):
        np.testing.assert_array_equal(got[k], want[k], strict=True)
    tolerance = 16 * np.finfo(dtype).eps
    np.testing.assert_allclose(got[-1], want[-1], tolerance, tolerance, strict=True)


def _step(rng, x, others):
    kind, axes = rng.random(), rng.sample(range(x.ndim), rng.randint(min(x.ndim, 1), x.ndim))
    if kind < 0.2:
        return rng.choice(_UNARY)(x)
    if kind < 0.6 or not x.shape:
        return rng.choice(_BINARY)(x, rng.choice(others))
    if kind < 0.85:
        axes = rng.choice([axes, [-1]])
        # Clipping keeps the sum exact, and lets NaN and infinities by.
        terms = ops.Select(
            abs(x) < math.inf, ops.Floor(ops.ClipByValue(x, -9, 9).result).result, x
        ).result
        reduce = rng.choice([terms.sum, terms.sum, x.max, x.min])
        return reduce(axes, keep_dims=rng.random() < 0.7)
    views = [
        lambda: x[..., None],
        lambda: x[None],
        lambda: x[::-1],
        lambda: x[..., 1:],
        lambda: x.T,
    ]
    return rng.choice([*views, lambda: ops.BroadcastTo(x, (2, *x.shape)).result])()


def _broadcast(x, y):
    pairs = list(zip(x.shape[::-1], y.shape[::-1], strict=False))
    return all(1 in pair or pair[0] == pair[1] for pair in pairs) and x.size * y.size < 1 << 22
