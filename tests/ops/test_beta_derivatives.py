"""The derivatives of betainc, against mpmath."""

import tracemalloc
from functools import cache

import numpy as np
import pytest

from opwire import InvalidArgumentError, ops
from opwire_kernels.backend import Backend
from opwire_kernels.portable import PORTABLE
from tests.ops.test_accuracy import mp, textbook_fraction

FIRST, SECOND = [(1, 0), (0, 1)], [(2, 0), (1, 1), (0, 2)]
SMALLEST_NORMAL = np.finfo(float).smallest_normal


def exact_density(a, b, x):
    a, b, x = map(mp.mpf, (a, b, x))
    return mp.exp((a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x)) / mp.beta(a, b)


def exact_derivatives(a, b, x):
    """By order, the derivative and the size against which to judge an error in it.

    They are central differences of one tail, which is never subtracted from 1.
    """
    a, b, x = map(mp.mpf, (a, b, x))
    flip = x > (a + 1) / (a + b + 2)
    da, db = a * mp.mpf("1e-18"), b * mp.mpf("1e-18")

    @cache
    def tail(i, j):
        p, q = a + i * da, b + j * db
        front = exact_density(p, q, x) * x * (1 - x)
        if flip:
            return -front / q * textbook_fraction(q, p, 1 - x)
        return front / p * textbook_fraction(p, q, x)

    def bend(i, j):
        return tail(i, j) - 2 * tail(0, 0) + tail(-i, -j)

    in_a, in_b = (tail(1, 0) - tail(-1, 0)) / (2 * da), (tail(0, 1) - tail(0, -1)) / (2 * db)
    mixed = (bend(1, 1) - bend(1, 0) - bend(0, 1)) / (2 * da * db)
    # A second derivative crosses zero, so its floor is the two first ones' product over the tail.
    rows = {
        (1, 0): (in_a, 0),
        (0, 1): (in_b, 0),
        (2, 0): (bend(1, 0) / da**2, abs(in_a * in_a / tail(0, 0))),
        (1, 1): (mixed, abs(in_a * in_b / tail(0, 0))),
        (0, 2): (bend(0, 1) / db**2, abs(in_b * in_b / tail(0, 0))),
    }
    return {key: (float(want), float(max(abs(want), floor))) for key, (want, floor) in rows.items()}


def points(low, high, count):
    """x lies where the function climbs, on each side of the flip, anywhere, and in both tails."""
    rng = np.random.default_rng(4)
    a, b = np.exp(rng.uniform(np.log(low), np.log(high), (2, count)))
    a[::5], b[::3] = np.ceil(a[::5]), np.ceil(b[::3])  # Whole numbers end the fraction early.
    flip = (a + 1) / (a + b + 2)
    choices = [
        rng.beta(np.maximum(a, 0.1), np.maximum(b, 0.1)),
        flip * (1 - 1e-14),
        flip * (1 + 1e-14),
        rng.random(count),
        10 ** rng.uniform(-300 / np.maximum(a, 1), 0),
        1 - 10 ** rng.uniform(-16, 0, count),
        np.full(count, 1e-300) ** (1 / np.maximum(a, 1)),
    ]
    return a, b, np.choose(np.arange(count) % len(choices), choices).clip(1e-300, 1 - 1e-16)


@cache
def references(low, high, count):
    return [exact_derivatives(*point) for point in zip(*points(low, high, count), strict=True)]


def derivative(a, b, x, orders):
    return ops.BetaIncDerivative(a, b, x, a_order=orders[0], b_order=orders[1])


def every_op(a, b, x):
    return [ops.BetaDensity(a, b, x), derivative(a, b, x, (0, 1)), derivative(a, b, x, (1, 1))]


@pytest.mark.parametrize("orders", FIRST + SECOND, ids=str)
@pytest.mark.parametrize(
    ("low", "high", "count", "rtol"),
    [(0.1, 100, 105, 1e-12), (1e-3, 1e6, 35, 1e-9), (1e-14, 1e4, 35, 1e-9)],
)
def test_derivatives(engine, orders, low, high, count, rtol):
    want, size = np.array([row[orders] for row in references(low, high, count)]).T
    assert (size > SMALLEST_NORMAL).mean() > 0.7
    error = np.abs(engine.execute(derivative(*points(low, high, count), orders)) - want)
    assert (error / np.maximum(size, SMALLEST_NORMAL)).max() <= rtol


@pytest.mark.parametrize(("low", "high", "rtol"), [(0.1, 100, 1e-12), (1e-30, 2e8, 1e-9)])
def test_density(engine, low, high, rtol):
    a, b, x = points(low, high, 210)
    want = [float(exact_density(*point)) for point in zip(a, b, x, strict=True)]
    got = engine.execute(ops.BetaDensity(a, b, x))
    np.testing.assert_allclose(got, want, rtol, atol=rtol * SMALLEST_NORMAL)


def test_an_element_does_not_depend_on_its_neighbours(portable):
    a, b, x = points(1e-3, 1e3, 21)
    alone = [list(map(portable.execute, every_op(*point))) for point in zip(a, b, x, strict=True)]
    together = list(map(portable.execute, every_op(a, b, x)))
    assert np.transpose(alone).tobytes() == np.array(together).tobytes()


@pytest.mark.parametrize(
    "op",
    [
        op
        for low, high in [(0.1, 100), (1e-7, 1e7), (1e4, 1e12)]
        for op in every_op(*points(low, high, 20_000))
    ],
    ids=repr,
)
def test_scratch_memory_is_within_what_the_kernel_declares(op):
    kernel = PORTABLE[op.op_name]
    tracemalloc.start()
    try:
        (result,) = Backend().run(kernel, op.inputs, op.args, [op.typed.dtype])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= result.nbytes + kernel.scratch_bytes(result.size, op.inputs, op.args)


@pytest.mark.parametrize("orders", [(0, 0), (3, 0), (1, 2), (-1, 2)], ids=str)
def test_other_orders_are_refused(orders):
    with pytest.raises(InvalidArgumentError, match="a_order"):
        derivative(2, 3, 0.5, orders)
