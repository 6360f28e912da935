"""Draws follow their distributions, and depend on nothing but their keys."""

import numpy as np
import pytest
from scipy import special, stats

import opwire
import opwire.array as xp
from opwire.array import random

N = 4000
WEIGHTS = np.array([0.1, 0, 0.6, 0.3])


@pytest.fixture
def key(portable):
    return random.key(5, device=portable)


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda k: random.uniform(k, N, "float32"), stats.uniform()),
        (lambda k: random.uniform(k, N, low=-2, high=xp.ones_like(k)), stats.uniform(-2, 3)),
        (lambda k: random.normal(k, N, loc=1, scale=3), stats.norm(1, 3)),
        (lambda k: random.lognormal(k, N, sigma=0.5), stats.lognorm(0.5)),
        (lambda k: random.exponential(k, N, scale=2), stats.expon(scale=2)),
        (lambda k: random.gamma(k, 2.5, N, scale=2), stats.gamma(2.5, scale=2)),
        (lambda k: random.beta(k, 0.02, 3, N), stats.beta(0.02, 3)),
        (lambda k: random.integers(k, N, 3 << 62, dtype="uint64") / 2**62, stats.uniform(0, 3)),
        (lambda k: random.integers(k, N, -(2**63), 2**63) / 2**63, stats.uniform(-1, 2)),
        (lambda k: random.split(k, N) / 2**64, stats.uniform()),
    ],
)
def test_continuous(key, draw, distribution):
    assert stats.kstest(np.asarray(draw(key)), distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("draw", "chances"),
    [
        (lambda k: random.integers(k, N, -2, 3, "int8") + 2, [0.2] * 5),
        (lambda k: random.bernoulli(k, 0.3, N), [0.7, 0.3]),
        (lambda k: random.binomial(k, 3, 0.4, N), stats.binom(3, 0.4).pmf(range(4))),
        (lambda k: random.poisson(k, 2, N), stats.poisson(2).pmf(range(20))),
        (lambda k: random.choice(k, 4, N, p=WEIGHTS), WEIGHTS),
        (lambda k: random.categorical(k, special.xlogy(1, [WEIGHTS] * 2), shape=(N, 2)), WEIGHTS),
    ],
)
def test_discrete(key, draw, chances):
    drawn = np.asarray(draw(key)).ravel()
    shares = np.bincount(drawn, minlength=len(chances)) / drawn.size
    assert (abs(shares - chances) <= 4 * np.sqrt(np.divide(chances, N))).all()


def test_without_replacement(key):
    order = np.asarray(random.permutation(key, 500))
    assert sorted(order) == [*range(500)]
    assert abs(stats.spearmanr(order, range(500)).statistic) < 0.2
    rows = np.arange(1000).reshape(500, 2)
    np.testing.assert_array_equal(random.permutation(key, rows), rows[order])
    assert len(set(np.asarray(random.choice(key, 50, (5, 8), replace=False)).flat)) == 40
    assert sorted(np.asarray(random.choice(key, 4, 3, False, WEIGHTS))) == [0, 2, 3]


def test_a_key_decides_the_draw_on_any_backend(key, as_if_large):
    def draws(key):
        keys = [key, *random.split(key), random.fold_in(key, 0), random.fold_in(key, 1)]
        return np.asarray(xp.stack([random.integers(k, 9, 10**15) for k in keys]))

    np.testing.assert_array_equal(draws(key), draws(random.key(5, device=as_if_large)))
    assert len(np.unique(draws(key))) == 45


def test_a_key_passes_through_jit_and_loops(key):
    def step(key, _):
        key, own = random.split(key)
        return key, random.normal(own, 2)

    _, drawn = opwire.scan(step, key, xp.zeros_like(key, shape=3))
    compiled = opwire.jit(step)
    for row in np.asarray(drawn):
        np.testing.assert_array_equal(step(key, 0)[1], row)
        key, again = compiled(key, 0)
        np.testing.assert_array_equal(again, row)


@pytest.mark.parametrize(
    "draw",
    [
        lambda k: random.normal(random.split(k)),
        lambda k: random.normal(k, 2, scale=-1),
        lambda k: random.normal(k, 2, loc=[1, 2, 3]),
        lambda k: random.uniform(k, low=1, high=0),
        lambda k: random.integers(k, 2, xp.ones_like(k, "int64"), 1),
        lambda k: random.choice(k, 4, 4, False, WEIGHTS),
        lambda k: random.choice(k, 4, p=-WEIGHTS),
    ],
)
def test_bad_arguments(key, draw):
    with pytest.raises((ValueError, TypeError)):
        np.asarray(draw(key))
