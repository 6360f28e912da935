"""Derivatives keep their relative accuracy where the usual formulas cancel or leave the range."""

import itertools

import mpmath
import numpy as np
import pytest

from opwire import ops
from tests.support.derivatives import RTOL, derivative, exactly

each_dtype = pytest.mark.parametrize("dtype", RTOL)


def rational_tanh(x):
    y = abs(x) * 2 / 3
    return 1.7159 * mpmath.sign(x) * (1 - 1 / (1 + y + y**2 + 1.41645 * y**4))


UNARY = {
    ops.ASin: mpmath.asin,
    ops.ACos: mpmath.acos,
    ops.ATanh: mpmath.atanh,
    ops.ATan: mpmath.atan,
    ops.ASinh: mpmath.asinh,
    ops.RationalTanh: rational_tanh,
}


@each_dtype
@pytest.mark.parametrize("op", UNARY)
def test_second_derivatives(engine, op, dtype):
    huge = 1e100 if dtype is np.float64 else 1e12
    sizes = [huge**-2, 1 / huge, 1e-5, 0.5, 0.9999]
    if op not in (ops.ASin, ops.ACos, ops.ATanh):
        sizes += [3, huge**0.4, huge]
    x = np.array([*sizes, *np.negative(sizes)], dtype)
    want = [exactly(UNARY[op], [each], [2], digits=330) for each in x]
    got = derivative(engine, op, [x], [(0, 1), (0, 1)])
    np.testing.assert_allclose(got, want, RTOL[dtype], atol=np.finfo(dtype).tiny)


@pytest.mark.parametrize("by", [(0,), (1,), (0, 0), (0, 1), (1, 1)])
def test_relative_error_of_very_different_numbers(portable, by):
    x, y = np.array([[1e-30, -1, 2, 1e20, 3], [1, -1e-30, -1e-9, 3, 5]])
    orders = by.count(0), by.count(1)
    want = [
        exactly(lambda x, y: abs(x - y) / (abs(x) + abs(y)), point, orders, digits=120)
        for point in zip(x, y, strict=True)
    ]
    got = derivative(portable, ops.RelativeError, [x, y], [(k, 1) for k in by])
    np.testing.assert_allclose(got, want, 1e-12, atol=1e-100)


def log_total(*x):
    return mpmath.log(sum(map(mpmath.exp, x)))


def dot(weights, values):
    return sum(w * v for w, v in zip(weights, values, strict=True))


def chances(*x):
    return [mpmath.exp(each - log_total(*x)) for each in x]


def ctc(*x):
    """Two frames with the same logits, a target of class 1, and class 3 as the blank."""
    _, label, _, blank = chances(*x)
    return -mpmath.log(label * label + 2 * label * blank)


G, H, ONE_HOT = [1, 3, 3, -2], [2, -1, -1, 0.5], [0, 1, 0, 0]
SATURATING = {
    "softmax": (lambda x: ops.SoftMax(x), G, lambda *x: dot(G, chances(*x))),
    "log_softmax": (lambda x: ops.LogSoftMax(x), ONE_HOT, lambda *x: x[1] - log_total(*x)),
    "logsumexp": (ops.LogSumExp, 1, log_total),
    "weighted": (
        lambda x: ops.SoftmaxCrossEntropyLoss(x, 3, np.array(ONE_HOT, x.dtype), loss_reduce="sum"),
        1,
        lambda *x: 3 * (log_total(*x) - x[1]),
    ),
    "dense": (
        lambda x: ops.SoftmaxCrossEntropyWithLogitsLoss(x, np.array(ONE_HOT, x.dtype)),
        1,
        lambda *x: log_total(*x) - x[1],
    ),
    "sparse": (
        lambda x: ops.SparseSoftmaxCrossEntropyLossWithLogits(1, x),
        1,
        lambda *x: log_total(*x) - x[1],
    ),
    "attention": (
        lambda x: ops.DotProductAttention(
            np.ones((1, 1, 1), x.dtype), x[None, None], np.array([[G]], x.dtype)
        ),
        1,
        lambda *x: dot(G, chances(*x)),
    ),
    "ctc": (lambda x: ops.CtcLoss([[1]], x + np.zeros((1, 2, 1), x.dtype), [1], [2]), 1, ctc),
}


@each_dtype
@pytest.mark.parametrize("name", SATURATING)
def test_a_saturated_softmax(engine, name, dtype):
    build, seed, function = SATURATING[name]
    units = np.eye(4, dtype=int)

    def along_h(*point):
        return function(*[each + point[-1] * h for each, h in zip(point[:-1], H, strict=True)])

    def check(want, seeds):
        # These two round an entry that is far smaller again than the others to their precision.
        atol = np.finfo(dtype).eps * max(map(abs, want)) * (name in ("ctc", "logsumexp"))
        np.testing.assert_allclose(derivative(engine, build, [x], seeds), want, RTOL[dtype], atol)

    for gap in (14, 20) if dtype is np.float32 else (30, 45):
        x = np.array([0, gap, 2, -1], dtype)
        check([exactly(function, x, unit) for unit in units], [(0, seed)])
        if name != "ctc":  # It has no second derivative.
            check([exactly(along_h, [*x, 0], [*unit, 1]) for unit in units], [(0, seed), (0, H)])


@each_dtype
@pytest.mark.parametrize("op", [ops.SoftmaxGrad, ops.LogSoftmaxGrad])
def test_every_layout_agrees_with_the_sum_over_pairs(engine, op, dtype):
    random = np.random.default_rng(0)
    for shape, axis in itertools.product([(2, 17, 33), (16, 1, 5)], range(3)):
        powers = np.exp(random.normal(0, 9, shape))
        x = (powers / powers.sum(axis, keepdims=True)).astype(dtype)
        g = random.normal(size=shape).astype(dtype)
        p, q = (np.moveaxis(v, axis, -1).astype(float)[..., None] for v in (x, g))
        other_p, other_q = p.swapaxes(-1, -2), q.swapaxes(-1, -2)
        if op is ops.SoftmaxGrad:
            terms = p * other_p * (q - other_q)
        else:
            others = 1 - np.eye(shape[axis])
            terms = np.concatenate([q * other_p * others, -p * other_q * others], -1)
        got = np.moveaxis(engine.execute(op(x, g, axis=axis)), axis, -1)
        assert (abs(got - terms.sum(-1)) <= RTOL[dtype] * abs(terms).sum(-1)).all()


@pytest.mark.parametrize(
    ("dtype", "x", "y", "seed"),
    [
        (np.float64, 1e-200, 1e-200, 1),
        (np.float64, 1e-310, 1e-320, 1e-10),
        (np.float64, 1e200, 4, 1e-300),
        (np.float64, -1e200, 5, 1e-300),
        (np.float64, 1e-200, 4, 1e300),
        (np.float32, 1e-25, 1e-25, 1),
        (np.float32, 1e20, 4, 1e-30),
    ],
)
def test_only_the_second_derivative_of_a_power_has_to_fit(engine, dtype, x, y, seed):
    *point, seed = np.array([x, y, seed], dtype)
    with mpmath.workdps(40):
        x, y, g = (mpmath.mpf(float(each)) for each in (*point, seed))
        log = mpmath.log(abs(x))
        by_xy, by_yy = (x > 0) * x ** (y - 1) * (1 + y * log), (x > 0) * x**y * log**2
        wanted = {(0, 0): y * (y - 1) * x ** (y - 2), (0, 1): by_xy, (1, 0): by_xy, (1, 1): by_yy}
    for (first, second), want in wanted.items():
        got = derivative(engine, ops.Pow, point, [(first, seed), (second, 1)])
        with np.errstate(over="ignore"):
            np.testing.assert_allclose(got, dtype(float(g * want)), RTOL[dtype])


@pytest.mark.parametrize("direction", [[1, 0.5, 0], [1, 0, 0], [0, 1, -2]])
@pytest.mark.parametrize("x", [[1, 1e-15, 3e-15], [-3e-20, 1e-35, 7e-29], [1e30, 3e27, -1e28]])
@pytest.mark.parametrize("build", [ops.Norm2, lambda x: ops.EuclideanDistance(0 * x, -x)])
@each_dtype
def test_the_hessian_of_a_norm_at_a_dominant_element(engine, dtype, build, x, direction):
    x = np.array(x, dtype)
    with mpmath.workdps(100):
        point = [mpmath.mpf(float(each)) for each in x]
        square, along = dot(point, point), dot(point, direction)
        pairs = zip(point, direction, strict=True)
        want = [float((v - each * along / square) / mpmath.sqrt(square)) for each, v in pairs]
    got = derivative(engine, build, [x], [(0, 1), (0, direction)])
    np.testing.assert_allclose(got, want, RTOL[dtype])
