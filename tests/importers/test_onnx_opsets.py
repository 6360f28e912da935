"""Opsets, attributes and values that ONNX's node tests leave out."""

import numpy as np
import onnxruntime
import pytest
from scipy import stats

import opwire
from tests.support.case import assert_close, f32
from tests.support.onnx_models import model_of

CUBE = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")
WEIGHTS = {"four": f32(1, 2, 3, 4), "column": f32([1], [2], [3]), "tiny": np.float32(1e-20)}


def output(client, model, **feeds):
    return client.run("y", feeds, graph=opwire.from_onnx(model))


def ints(**lists):
    return " ".join(f"{name} = Constant<value_ints = {values}>()" for name, values in lists.items())


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (9, "y = Slice<starts = [1, -3], ends = [9, -1], axes = [1, 2]>(x)"),
        (9, "y = Pad<pads = [0, 1, 0, 0, 0, 2], value = 1.5>(x)"),
        (9, "y = Clip<min = -0.5>(x)"),
        (9, "y, places = TopK<k = 2, axis = 1>(x)"),
        (7, "u = Unsqueeze<axes = [1]>(x) y = ReduceMax<axes = [0]>(u)"),
        (12, 'y = Einsum<equation = "bij,ij->b">(x, column)'),
        (12, 'm = ReduceMax<axes = [0, 2]>(x) y = Einsum<equation = "...j,...j">(m, x)'),
        (11, "y = Softmax<axis = 1>(x)"),
        (13, "y = Softmax<axis = 1>(x)"),
        (11, "y = LogSoftmax(x)"),
        (12, "y = Hardmax<axis = 0>(x)"),
        (11, "u = Unsqueeze<axes = [-1, 0]>(x) y = Squeeze<axes = [0]>(u)"),
        (11, "y = ReduceSum<axes = [0, -1], keepdims = 0>(x)"),
        (17, "y = ReduceL2<axes = [1]>(x)"),
        (11, "a, y = Split<axis = 2, split = [1, 3]>(x)"),
        (11, "a, y = Split<axis = 2>(x)"),
        (11, "low = Constant<value = float {0}>() y = Clip(x, low)"),
        (11, "s = Constant<value = int64[3] {0, -1, 2}>() y = Reshape(x, s)"),
        (
            11,
            "s = Constant<value = int64[4] {1, 4, 2, 3}>() r = Reshape(x, s) "
            "y = DepthToSpace<blocksize = 2>(r)",
        ),
        (11, "y = Selu(x)"),
        (11, "y, mask = Dropout<ratio = 0.9>(x)"),
        (12, 'y = Einsum<equation = "bij,bkj,bkl->lib">(x, x, x)'),
        (12, 'y = Einsum<equation = "...j,...j">(x, x)'),
        (11, "y = PRelu(x, column)"),
        (12, "s = ReduceMin<keepdims = 0>(x) y = Celu<alpha = 0.3>(s)"),
        (13, "a = Abs(x) y = ReduceLogSum<axes = [1]>(a)"),
        (11, "y = MeanVarianceNormalization<axes = [0, 2]>(x)"),
        (17, "y = LayerNormalization<axis = 1>(x, four, column)"),
        (17, "n, m, y = LayerNormalization<epsilon = 0.5>(x, four)"),
        (13, "q = QuantizeLinear(x, tiny) y = Cast<to = 1>(q)"),
        (13, ints(a=[-9, -3], b=[-9, -9], c=[1, 2], d=[-1, -1]) + " y = Slice(x, a, b, c, d)"),
    ],
)
@pytest.mark.parametrize("shape", ["2, 3, 4", "A, B, C", "folded"])
def test_a_node_agrees_with_onnxruntime(portable, opset, nodes, shape):
    inputs, feeds = ("", {}) if shape == "folded" else (f"float[{shape}] x", {"x": CUBE})
    weights = WEIGHTS if feeds else WEIGHTS | {"x": CUBE}
    model = model_of(f"({inputs}) => (float[] y) {{ {nodes} }}", opset, **weights)
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    assert_close(output(portable, model, **feeds), want, 1e-5, 1e-6)


THREE = f32(1, 2, 3)


@pytest.mark.parametrize(
    ("opset", "nodes", "want"),
    [
        (6, "y = Sub<broadcast = 1, axis = 1>(x, three)", CUBE - THREE[:, None]),
        (1, "y = Mul<broadcast = 1, consumed_inputs = [0, 0]>(x, four)", CUBE * WEIGHTS["four"]),
        (6, "y = PRelu(x, three)", np.where(CUBE < 0, CUBE * THREE[:, None], CUBE)),
        (1, 'y = Cast<to = "DOUBLE">(x)', CUBE.astype(float)),
        (1, "y = Concat(x, x)", np.concatenate([CUBE, CUBE], 1)),
        (1, "y = Reshape<shape = [0, -1]>(x)", CUBE.reshape(2, 12)),
        (1, "y = Tile(x, two, two)", np.tile(CUBE, 2)),
        (1, "a, y = Split<axis = 2>(x)", CUBE[..., 2:]),
        (6, "a, y = Dropout<is_test = 1>(x)", np.ones_like(CUBE)),
        (
            7,
            "y = BatchNormalization<spatial = 0, epsilon = 0.0>(x, grid, grid, grid, grid)",
            (CUBE - 4) * 2 + 4,
        ),
    ],
)
@pytest.mark.parametrize("is_folded", [False, True])
def test_forms_that_are_older_than_onnxruntime(portable, opset, nodes, want, is_folded):
    inputs, feeds = ("", {}) if is_folded else ("float[N, 3, 4] x", {"x": CUBE})
    weights = {"three": THREE, "two": np.float32(2), "grid": np.full((3, 4), 4, "float32")}
    weights |= WEIGHTS if feeds else WEIGHTS | {"x": CUBE}
    model = model_of(f"({inputs}) => (float[] y) {{ {nodes} }}", opset, **weights)
    assert_close(output(portable, model, **feeds), want, 1e-6, 1e-6)


@pytest.mark.parametrize(
    "node",
    [
        "LayerNormalization<axis = 1, epsilon = 0.0>(x, ones)",
        "GroupNormalization<num_groups = 1, epsilon = 0.0>(x, ones, zeros)",
        "MeanVarianceNormalization<axes = [1, 2]>(x)",
    ],
)
def test_normalizing_survives_a_large_mean(portable, node):
    text, x = f"(float[N, 3, 3] x) => (float[] y) {{ y = {node} }}", CUBE[..., :3] + 1000
    model = model_of(text, 21, ones=f32(1, 1, 1), zeros=f32(0, 0, 0))
    want = stats.zscore(x.reshape(2, 9).astype(float), axis=1).reshape(x.shape)
    assert_close(output(portable, model, x=x), want.astype("float32"), 0, 1e-4)


@pytest.mark.parametrize(
    ("node", "width", "value", "want"),
    [
        ("Softmax(x)", 2**17, 0, 2**-17),
        ("Mean(x, x)", 1, 60_000, 60_000),
        ("Gemm<alpha = 0.125>(x, x)", 1, 512, 2**15),
    ],
)
def test_float16_does_not_overflow_on_the_way(portable, node, width, value, want):
    model = model_of(f"(float16[1, N] x) => (float16[] y) {{ y = {node} }}")
    assert (output(portable, model, x=np.full((1, width), value, "float16")) == want).all()
