"""The promised errors, against mpmath."""

from functools import cache

import mpmath
import numpy as np
import pytest

from opwire import ops

mp = mpmath.mp.clone()
mp.dps = 90  # 1 - tail can cancel some 60 digits.


def exact_betainc(a, b, x):
    """The hypergeometric series, on the side of the mean where its terms only shrink."""
    a, b, x = map(mp.mpf, (float(a), float(b), float(x)))
    if x in (0, 1):
        return x
    flip = x > (a + 1) / (a + b + 2)
    if flip:
        a, b, x = b, a, 1 - x
    front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - mp.log(mp.beta(a, b))) / a
    if a + b < 1e4:
        tail = front * mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)
    else:
        tail = front * textbook_fraction(a, b, x)
    return 1 - tail if flip else tail


def textbook_fraction(a, b, x):
    """DLMF 8.17.22, where the series would need millions of terms."""
    p_old, p, q_old, q = 0, 1, 1, 1
    for n in range(1, 10**6):
        m = n // 2
        top = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        term = top * x / ((a + n - 1) * (a + n))
        p_old, p, q_old, q = p, p + term * p_old, q, q + term * q_old
        if n % 16 == 0 and abs(p * q_old / (q * p_old) - 1) < 1e-60:
            return p / q
    raise AssertionError("no convergence")


@cache
def betainc_points(low, high, dtype, count):
    """Half of the x lie where the function climbs, and the rest anywhere, the tails included."""
    rng = np.random.default_rng(1)
    a, b = np.exp(rng.uniform(np.log(low), np.log(high), (2, count)))
    tiny = 10 ** rng.uniform(-15, 0, count)
    climbing = rng.beta(np.maximum(a, 0.1), np.maximum(b, 0.1))
    x = np.choose(np.arange(count) % 6, [climbing] * 3 + [rng.random(count), tiny, 1 - tiny])
    a, b, x = (v.astype(dtype) for v in (a, b, x))
    return a, b, x, np.array([float(exact_betainc(*point)) for point in zip(a, b, x, strict=True)])


def ulps(got, want):
    narrow = np.abs(want).astype(got.dtype)
    is_normal = narrow >= np.finfo(got.dtype).smallest_normal
    assert is_normal.mean() > 0.5
    return (np.abs(got - want) / np.spacing(narrow))[is_normal]


@pytest.mark.parametrize(
    ("low", "high", "count", "rtol"),
    [(0.1, 100, 900, 1e-12), (1e-30, 2e8, 450, 1e-9), (1e3, 2e8, 90, 1e-9), (1e-3, 1e4, 300, 1e-9)],
)
def test_betainc_float64(engine, low, high, count, rtol):
    a, b, x, want = betainc_points(low, high, "float64", count)
    np.testing.assert_allclose(engine.execute(ops.BetaInc(a, b, x)), want, rtol, atol=3e-308)


@pytest.mark.parametrize(("low", "high", "count"), [(0.1, 100, 600), (1e-30, 2e8, 300)])
def test_betainc_float32(engine, low, high, count):
    a, b, x, want = betainc_points(low, high, "float32", count)
    assert ulps(engine.execute(ops.BetaInc(a, b, x)), want).max() <= 2


@pytest.mark.parametrize(("dtype", "limit"), [("float32", 1), ("float64", 8)])
@pytest.mark.parametrize("reach", [0.01, 0.2, 1])
def test_power_gradients(engine, dtype, limit, reach):
    """x and the result each cover `reach` of the dtype's exponents, so x^y often leaves them."""
    rng = np.random.default_rng(2)
    widest = 0.98 * reach * np.log(float(np.finfo(dtype).max))
    log_x, log_g, log_result = rng.uniform(-widest, widest, (3, 400))
    x, y, g = (
        v.astype(dtype) for v in (np.exp(log_x), (log_result - log_g) / log_x, np.exp(log_g))
    )
    points = [list(map(mp.mpf, point)) for point in np.stack([x, y, g], 1).tolist()]
    exact = [(g * y * x ** (y - 1), g * x**y * mp.log(x)) for x, y, g in points]
    for got, want in zip(engine.execute(ops.PowBp(x, y, g)), np.array(exact, float).T, strict=True):
        fits = np.abs(want) < np.finfo(dtype).max
        assert ulps(got[fits], want[fits]).max() <= limit
        assert np.isinf(got[~fits]).all()
