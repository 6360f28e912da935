"""If a result fits its dtype we return it, whatever became of its squares, sums and products.

The expected values are from arithmetic on powers of two or ten, or from mpmath.
"""

from functools import partial

import mpmath
import numpy as np
import pytest

from opwire import Graph, ops
from tests.support.backends import OPENERS, client_on
from tests.support.case import Case, as_tuple, assert_close, f32, f64, inf, label, nan

ROOT = np.sqrt(0.5)
EXPS = [float(mpmath.exp(-800) * 1e300), float(mpmath.exp(800) * 1e-300), 2 * np.e, 0]
BELL = float(mpmath.exp(-(27.5**2)) * 1e300 * 2 / mpmath.sqrt(mpmath.pi))


def squares(make, huge):
    """`huge` squared overflows, and its reciprocal squared underflows."""
    zeros = make(0, 0)
    for size in (huge, 1 / huge):
        x, signs = make(3 * size, -4 * size), [1, -1]
        yield ops.Norm2(x), [5 * size]
        yield ops.ReduceStdev(x), [3.5 * size]
        yield ops.Standardize(x), [signs]
        yield ops.CosineSimilarity(x, make(size, 0)), [0.6]
        yield ops.LocalResponseNormalization(x, depth=1, bias=0), [[0.6, -0.8]]
        square = [inf if size > 1 else 0] * 2
        yield ops.AdaGradUpdater(x, zeros, 1, 0), [signs, square]
        yield ops.RmsPropUpdater(x, zeros, 1, 0.75, 0), [[2, -2], square]
        yield ops.AdamUpdater(x, zeros, zeros, 1, 0.5, 0.75, 0), [signs, square, x / 2]
        yield ops.AdaBeliefUpdater(x, zeros, zeros, 1, 0.5, 0.75, 0), [[2, -2], square, x / 2]
        updates = [signs, square, x / 2, square]
        yield ops.AmsGradUpdater(x, zeros, zeros, zeros, 1, 0.5, 0.75, 0), updates
    yield ops.AdaDeltaUpdater(make(huge), make(0), make(8), 0.75, 1), [[6], [inf], [15]]
    yield ops.Cross(make(huge, huge, 0), make(huge, huge, 1)), [[huge, -huge, 0]]


def sums(make, big):
    """Four times `big` overflows."""
    x, ids = make(3 * big, 3 * big, -3 * big), [0, 0, 0]
    mixed = make(3 * big, 3 * big, 3 * big, -3 * big)  # The last is 4.5 below the mean.
    yield ops.Sum(x), [3 * big]
    yield ops.Mean(x), [big]
    yield ops.MergeAddOp(list(x[::-1])), [3 * big]
    yield ops.Dot(x, make(2, 1, 2)), [3 * big]
    yield ops.Mmul(x, make(2, 1, 2)), [3 * big]
    yield ops.Mmul(make([1, 1, 0], [0, 0, 1 / big]), x, alpha=0.5), [[3 * big, -1.5]]
    yield ops.Axpy(x[:1], x[2:], p=2), [[3 * big]]
    yield ops.CumSum(x), [[3 * big, inf, 3 * big]]
    yield ops.LinearScan(make(1, 1, 0.5), x), [[3 * big, inf, 0]]
    yield ops.UnsortedSegmentSum(x, ids, 2), [[3 * big, 0]]
    yield ops.UnsortedSegmentMean(x, ids, 1), [[big]]
    yield ops.ScatterSub(x[:1], ids[:2], x[:2]), [[-3 * big]]
    yield ops.JaccardDistance(x, -x), [2]
    yield ops.EqualsWithEps(x, make(-big, -3 * big, 2 * big), eps=1.75), [1]
    yield ops.CosineSimilarity(x, -x), [-1]
    yield ops.Standardize(mixed), [np.array([1, 1, 1, -3]) / np.sqrt(3)]
    yield ops.VarianceBp(mixed, make(1)), [np.array([0.75, 0.75, 0.75, -2.25]) * big]
    yield ops.StandardDeviationBp(mixed, make(4)), [np.array([1, 1, 1, -3]) / np.sqrt(3)]
    yield ops.ClipByNorm(x[1:], 1), [[ROOT, -ROOT]]
    yield ops.ClipByGlobalNorm([x[:1], x[2:]], 1), [[ROOT], [-ROOT], inf]


def products(make, huge):
    """Ten factors of `huge` are out of range in float64, in which products are taken."""
    for size, lost in [(huge, inf), (1 / huge, 0)]:
        x, ids = make(*[size] * 10, 3, *[1 / size] * 10), [0] * 21
        yield ops.Prod(x), [3]
        yield ops.UnsortedSegmentProd(x, ids, 2), [[3, 1]]
        yield ops.ProdBp(x, make(2)), [6 / x]
        yield ops.UnsortedSegmentProdBp(x, ids, make(2), 1), [6 / x]
        yield ops.CumProdBp(x, make(*[0] * 20, 2)), [6 / x]
        yield ops.CumProd(x), [[size, *[lost] * 18, 3 * size, 3]]
        yield (
            ops.CumProd(x[::-1], exclusive=True, reverse=True),
            [[3 * size, *[lost] * 18, size, 1]],
        )
        yield ops.ScatterMul(make(1 / size), ids[:2], x[:2]), [[size]]
        yield ops.ScatterDiv(make(6), ids, x), [[2]]
        yield ops.Prod(make(*x[:10], 0)), [0]
        yield ops.CumProd(make(size, size, nan, 1 / size)), [[size, lost, nan, nan]]


def gradients(make, huge):
    """The incoming gradient brings back a slope, or a part of one, that is out of range."""
    big = float(np.finfo(make(0).dtype).max)
    for size in (huge, 1 / huge):
        x, y, g = make(size), make(size**-0.5), make(1 / size)
        yield ops.DivBpOp(x, y, g), [y, -x]
        yield ops.RealDivBp(g, y, x), [[inf if size > 1 else 0], -x]
        yield ops.RDivBpOp(y, x, g), [-x, y]
    yield ops.SquaredDifferenceBpOp(make(big), make(-big), make(0.125)), [[big / 2], [-big / 2]]


def layers(make, huge, big):
    """Four times `big` overflows."""
    x, weights, bias = make([3 * big, 1]), make([2, 0], [0, 2]), make(-3 * big, 1)
    yield ops.XwPlusB(x, weights, bias), [[[3 * big, 3]]]
    yield ops.ReluLayer(x, weights, bias), [[[3 * big, 3]]]
    for size in (huge, 1 / huge):
        matrix = make([size])
        yield ops.BatchMmul(make(1 / size), make(0), [matrix], [matrix]), [[[size]]]
        yield ops.Mmul(matrix, matrix, alpha=1 / size), [[[size]]]
    yield ops.Mmul(make(16), make(big), alpha=1 / big), [16]
    values, bound = make(-2.5, -0.5, 1.25, 3) * big, make(3 * big)  # Its levels are 2 big apart.
    yield ops.FakeQuantWithMinMaxVars(values, -bound, bound, num_bits=2), [make(-2, 0, 2, 2) * big]
    yield ops.BatchNorm(make(big), make(0), make(3 * big), epsilon=big), [[big**0.5 / 2]]


CASES = [
    Case(op, want, rtol=4 * np.finfo(make(0).dtype).eps)
    for make, huge, big in [(f32, 2.0**120, 2.0**126), (f64, 2.0**1000, 2.0**1022)]
    for op, want in [
        *squares(make, huge),
        *sums(make, big),
        *products(make, huge),
        *gradients(make, huge),
        *layers(make, huge, big),
    ]
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: label(case.op))
def test_a_result_that_fits_is_returned(engine, case):
    case.check(engine.execute(case.op))


def test_gradients_in_a_graph_fit_though_a_sum_does_not(engine):
    big, graph = 2.0**126, Graph()
    x, y = graph.constant("x", f32(3 * big)), graph.constant("y", f32(big))
    error = graph.gradients(ops.RelativeError(x, y).result, [x, y], seed=f32(big))
    rest = graph.gradients(ops.RemainderOp(x, 2 * y).result, [y])  # x - 4 y
    distance = graph.gradients(ops.EuclideanDistance(x, -y).result, [x, y])
    got = np.concatenate(engine.run([*error, *rest, *distance]))
    assert_close(got, f32(1 / 8, -3 / 8, -4, 1, 1), 1e-6)


@pytest.mark.parametrize(
    ("function", "x", "seed", "want"),
    [
        (ops.Exp, f64(-800, 800, 1, -inf), f64(1e300, 1e-300, 2, 1), EXPS),
        (ops.Expm1, f64(-800, 800, 1, -inf), f64(1e300, 1e-300, 2, 1), EXPS),
        (ops.Exp, f32(-150), f32(2.0**120), [np.exp(-150) * 2.0**120]),
        (ops.Sigmoid, f64(-800, 800), f64(1e300, 1e300), [EXPS[0]] * 2),
        (ops.Tanh, f64(-400, 400), f64(1e300, 1e300), [4 * EXPS[0]] * 2),
        (ops.Erf, f64(27.5), f64(1e300), [BELL]),
        (ops.Erfc, f64(27.5), f64(1e300), [-BELL]),
        (ops.Digamma, f64(1e-200, -1e-200, 1), f64(1e-200, 1e-200, 6), [1e200, 1e200, np.pi**2]),
        (lambda y: ops.DivideNoNan(1e300, y), f64(1e-100, 0), f64(1e-300, 1), [-1e200, 0]),
        (partial(ops.ScatterMul, f64(1e300), [0, 0]), f64(1e-300, 1e-300), f64(1e300), [1e300] * 2),
        (partial(ops.ScatterDiv, f64(1e300), [0]), f64(1e-100), f64(1e-300), [-1e200]),
        (partial(ops.ScatterDiv, f64(1e300), [0]), f64(1e200), f64(1e300), [-1e200]),
    ],
)
def test_a_gradient_fits_though_its_slope_does_not(engine, function, x, seed, want):
    graph = Graph()
    variable = graph.constant("x", x)
    (got,) = engine.run(graph.gradients(function(variable).result, [variable], seed=seed))
    assert_close(got, np.array(want, x.dtype), 16 * np.finfo(x.dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_extreme_row_among_many_blocks(engine, dtype):
    rows = np.random.default_rng(0).uniform(0.5, 1, (2100, 512)).astype(dtype)
    rows[:, 1::2] *= -1
    scales = np.ones((len(rows), 1), dtype)
    scales[1900] = 2.0 ** (np.finfo(dtype).maxexp - 1)
    zeros = np.zeros_like(rows)
    for make, degree in [
        (lambda x: ops.Standardize(x, axis=1), 0),
        (lambda x: ops.CosineSimilarity(x, rows[::-1].copy(), axis=1, keep_dims=True), 0),
        (lambda x: ops.AdaGradUpdater(x, zeros, 1, 0), 0),
        (lambda x: ops.Axpy(x, -x, p=2.5), 1),
        (lambda x: ops.SquaredDifferenceBpOp(x, -x, rows / 8), 1),
        (lambda x: ops.AffineMap(x, -x, rows, abs(rows[0]) + 3, 0), 1),
        (lambda x: ops.VarianceBp(x, rows[:, :1].copy(), axis=1), 1),
        (lambda x: ops.MergeAvg([x, x, x]), 1),
        (lambda x: ops.MergeAddOp([-x, x, x, x, -x]), 1),
        (lambda x: ops.Mmul(abs(x), np.ones((512, 32), dtype), alpha=2.0**-9), 1),
    ]:
        plain, got = (as_tuple(engine.execute(make(x)))[0] for x in (rows, rows * scales))
        assert_close(got / scales**degree, plain, 0, atol=64 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_updaters_agree_with_the_portable_ones(portable, dtype):
    g, v, m, h = np.random.default_rng(3).uniform(0, 1, (4, 70_001)).astype(dtype)
    g[:3], v[0], m[0], h[0], h[1], v[2] = 0, 0, 0, 0, nan, inf
    rates = 0.5, 0.9, 0.99, 0
    with client_on(OPENERS["cpu"]()) as cpu:
        for op in (ops.AdamUpdater(g, v, m, *rates), ops.AmsGradUpdater(g, v, m, h, *rates)):
            for got, want in zip(cpu.execute(op), portable.execute(op), strict=True):
                assert_close(got, want, np.finfo(dtype).eps * 2)


@pytest.mark.parametrize("extreme", [-90, 100, -1e9, 0])
def test_one_extreme_exponential_among_many(engine, extreme):
    x, g = np.random.default_rng(4).uniform(-1, 1, (2, 70_001)).astype("float32")
    x[-5], g[-5] = extreme, 2.0 ** (-60 * np.sign(extreme))
    with np.errstate(over="ignore"):
        got = engine.execute(ops.ExpBp(x, np.exp(x), g))
    assert_close(got, (g * np.exp(x.astype(float))).astype("float32"), 1e-6)


@pytest.mark.parametrize("bias_corrected", [False, True])
def test_the_variance_gradient_of_many_rows_far_from_zero(engine, bias_corrected):
    x = np.random.default_rng(5).uniform(1e4, 1e4 + 1, (700, 101)).astype("float32")
    g, wide = x[:, :1] - 1e4, x.astype(float)
    want = (wide - wide.mean(1, keepdims=True)) * 2 * g / (101 - bias_corrected)
    got = engine.execute(ops.VarianceBp(x, g, axis=1, bias_corrected=bias_corrected))
    assert_close(got, want.astype("float32"), 0, atol=1e-8)


def test_a_long_product_comes_back_from_far_out_of_range(engine):
    """Its line is cut into pieces, and its mantissas alone would underflow too."""
    factors = np.repeat([0.625, 1.6], 40_000)
    assert_close(engine.execute(ops.CumProd(factors))[-2:], f64(0.625, 1), 1e-10)
    product = ops.UnsortedSegmentProd(factors, np.arange(len(factors)) % 2, 2)
    assert_close(engine.execute(product), f64(1, 1), 1e-10)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("all_distances", [False, True])
def test_cosines_stay_within_one(engine, dtype, all_distances):
    x = np.random.default_rng(1).integers(1, 9, (200, 3)).astype(dtype)
    args = {"axis": 1, "all_distances": all_distances}
    for y, end in [((x * 3).astype(dtype), 1), ((x * -0.3).astype(dtype), -1)]:
        cosines = engine.execute(ops.CosineSimilarity(x, y, **args)).astype(float)
        distances = engine.execute(ops.CosineDistance(x, y, **args)).astype(float)
        assert (end * cosines).max() == 1
        assert 0 <= distances.min() <= distances.max() <= 2


def test_a_variance_from_sums_is_not_negative(engine):
    x = np.random.default_rng(2).uniform(1, 2, 100).astype("float32")
    _, variances = engine.execute(ops.NormalizeMoments(f32(3), x * 3, x * x * 3))
    assert 0 == variances.min() <= variances.max() < 1e-5
