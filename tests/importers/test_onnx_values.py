"""Values that ONNX's own functions and evaluator get wrong, against exact arithmetic."""

import math

import numpy as np
import pytest
from scipy import special

import opwire
from tests.support.case import assert_close, f16, f32, f64, i8, i32, i64, inf, nan, u8
from tests.support.onnx_models import model_of

TYPES = {"float32": "float", "float64": "double"}
MOST = np.finfo(np.float32).max


@pytest.fixture(params=["fed", "folded"])
def run(request, portable):
    """The output y of a node that reads the arrays by their names."""

    def run(node, opset=23, outputs="y", **arrays):
        feeds, weights = (arrays, {}) if request.param == "fed" else ({}, arrays)
        inputs = ", ".join(
            f"{TYPES.get(x.dtype.name, x.dtype.name)}{list(x.shape) or ''} {name}"
            for name, x in feeds.items()
        )
        model = model_of(f"({inputs}) => (float[] y) {{ {outputs} = {node} }}", opset, **weights)
        return portable.run("y", feeds, graph=opwire.from_onnx(model))

    return run


@pytest.mark.parametrize("alpha", [-2.0, 0.5])
def test_celu(run, alpha):
    x = f32(-3, -1e-10, 0, 2, 3e38)
    want = [max(0, v) + min(0, alpha * math.expm1(min(v, 0) / alpha)) for v in x.tolist()]
    assert_close(run(f"Celu<alpha = {alpha}>(x)", x=x), f32(*want), 1e-6)


@pytest.mark.parametrize(
    ("x", "e", "want"),
    [
        (f32(-1, -1, -2), i32(2**24 + 1, 2**24 + 2, 2**24 + 1), f32(-1, 1, -inf)),
        (f32(1 + 2**-23), i64(2**26 + 3), f32((1 + 2**-23) ** (2**26 + 3))),
        (f16(-1), i32(2049), f16(-1)),
        (f64(-1, -1, -0.5), i64(2**53 + 1, -(2**63), -(2**62) - 1), f64(-1, 1, -inf)),
        (i32(-1, 3), i64(2**32 + 1, 4), i32(-1, 81)),
        (i64(3, 4, 2), f32(39, 0.5, -1), i64(3**39, 2, 0)),
    ],
)
def test_pow_keeps_every_digit_of_an_integer(run, x, e, want):
    assert_close(run("Pow(x, e)", x=x, e=e), want, 1e-7)


@pytest.mark.parametrize(
    ("node", "want"),
    [
        ("Clip(x)", [-MOST, 1, MOST, nan]),
        ("Clip(x, bound)", [2, 2, MOST, nan]),
        ('Clip(x, "", bound)', [-MOST, 1, 2, nan]),
    ],
)
def test_clip_takes_the_finite_ends_for_missing_bounds(run, node, want):
    assert_close(run(node, x=f32(-inf, 1, inf, nan), bound=f32(2)[0, ...]), f32(*want), 0)


@pytest.mark.parametrize(
    ("attributes", "x", "want"),
    [
        ("lambd = 1.5, bias = 1.5", i8(-128, -2, -1, 1, 2, 127), i8(-126, 0, 0, 0, 0, 125)),
        ("lambd = 1.5, bias = 0.5", u8(0, 1, 2, 255), u8(0, 0, 1, 254)),
        ("lambd = 300.0", u8(0, 255), u8(0, 0)),
        ("bias = 2.0", i64(2**62 + 1, -(2**62) - 1), i64(2**62 - 1, 1 - 2**62)),
        ("bias = -3.0", i8(126, -127), i8(127, -128)),
    ],
)
def test_shrink_of_integers_takes_its_attributes_whole(run, attributes, x, want):
    assert_close(run(f"Shrink<{attributes}>(x)", x=x), want, 0)


def test_a_mean_of_integers_is_exact(run):
    x = i64([2**63 - 1, 2**63 - 3], [-(2**62) - 1, -(2**62) - 2])
    assert run("ReduceMean(x, axes)", x=x, axes=i64(1)).tolist() == [[2**63 - 2], [-(2**62) - 1]]


def test_gemm_of_integers_is_exact(run):
    got = run("Gemm<alpha = 2.0>(a, b, c)", a=i64([2**60 + 1]), b=i64([1]), c=i64([1]))
    assert got.tolist() == [[2**61 + 3]]


def test_the_smallest_are_never_nan(run):
    got = run("TopK<largest = 0>(x, k)", outputs="y, places", x=f32(nan, 2, 1), k=i64(2))
    assert got.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("node", "exact"),
    [
        ("Softmax(x)", special.softmax),
        ("LogSoftmax(x)", special.log_softmax),
        ("Gelu(x)", lambda x: x * special.ndtr(x)),
        ("Swish(x)", lambda x: x * special.expit(x)),
    ],
)
def test_float16_is_rounded_once(run, node, exact):
    x = np.linspace(-2.5, 6, 24).astype("float16")
    assert_close(run(node, 24, x=x), exact(x.astype(float)).astype("float16"), 0)


STANDARD = np.array([-3, -1, 1, 3]) / math.sqrt(5)


@pytest.mark.parametrize(
    "unit", [f16(2**13), f32(2**125), f64(2.0**1021)], ids=lambda unit: unit.dtype.name
)
@pytest.mark.parametrize(
    ("node", "want"),
    [
        ("LayerNormalization(x, one)", STANDARD),
        ("InstanceNormalization(x, one, zero)", STANDARD),
        ("GroupNormalization<num_groups = 1>(x, one, zero)", STANDARD),
        ("MeanVarianceNormalization<axes = [2]>(x)", STANDARD),
        ("RMSNormalization(x, one)", np.array([1, 3, 5, 7]) / math.sqrt(21)),
        ("LpNormalization(x)", np.array([1, 3, 5, 7]) / math.sqrt(84)),
        ("LpNormalization<p = 1>(x)", np.array([1, 3, 5, 7]) / 16),
        ("LRN<size = 1, alpha = 1.0, beta = 0.5>(x)", np.ones(4)),
        ("LRN<size = 2, alpha = 2.0, beta = 0.5>(x)", np.ones(4)),
    ],
)
def test_a_norm_survives_squares_that_overflow(run, node, want, unit):
    x, one = np.array([[[1, 3, 5, 7]]], unit.dtype) * unit, np.ones_like(unit)
    got = run(node, x=x, one=one, zero=0 * one)
    assert_close(got.ravel(), want.astype(x.dtype), 4 * np.finfo(x.dtype).eps)


def test_a_batch_norm_survives_a_difference_that_overflows(run):
    arrays = {"x": f32([3e38]), "mean": f32(-3e38), "spread": f32(1e20), "one": f32(1)}
    assert_close(run("BatchNormalization(x, one, one, mean, spread)", **arrays), f32([6e28]), 1e-6)


def test_dropout_in_training_mode_scales_what_its_mask_keeps(portable):
    text = """(float[N] x, float ratio, bool training) => (float[N] y, bool[N] mask) {
        y, mask = Dropout(x, ratio, training)
    }"""
    graph, x = opwire.from_onnx(model_of(text)), np.arange(1000, dtype="float32")
    y, mask = portable.run(graph.outputs, {"x": x, "ratio": 0.75, "training": True})
    assert_close(y, 4 * x * mask, 0)
    assert 180 < mask.sum() < 320


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomUniform<shape = [4000], low = 1.0, high = 7.0, seed = 1.5>()", 4, 3**0.5),
        ("RandomNormal<shape = [4000], mean = 1.0, scale = 2.0, seed = 1.0>()", 1, 2),
        ("RandomUniformLike<seed = 1.0>(x)", 0.5, 12**-0.5),
        ("RandomNormalLike<seed = 1.0>(x)", 0, 1),
        ("Bernoulli<seed = 1.0>(x)", 0.2, 0.4),
        ("Multinomial<sample_size = 2, seed = 1.0>(x)", 0.5, 0.5),
    ],
)
def test_random_ops_have_their_moments(run, node, mean, deviation):
    y = run(node, x=np.full((2000, 2), 0.2, "float32"))
    assert y.size == 4000
    np.testing.assert_allclose([y.mean(), y.std()], [mean, deviation], atol=deviation / 20)
