"""Convolutions, pools and resizing at random settings, beside TensorFlow and onnxruntime."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import opwire
from opwire import Graph, ops
from tests.support.case import assert_close
from tests.support.onnx_models import model_of

ROUNDS = 4


def check_with_gradients(client, rng, ours, theirs, *shapes):
    """The first input has unknown sizes as the graph is built."""
    arrays = [rng.normal(size=shape).astype("float32") for shape in shapes]
    tensors = list(map(tf.constant, arrays))
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        want = theirs(*tensors)
    seed = rng.normal(size=want.shape).astype("float32")
    graph, declared = Graph(), [[None] * len(shapes[0]), *shapes[1:]]
    inputs = [graph.placeholder(f"x{k}", shape, "float32") for k, shape in enumerate(declared)]
    y = ours(*inputs).result
    found = client.run(
        [y, *graph.gradients(y, inputs, seed=seed)], dict(zip(inputs, arrays, strict=True))
    )
    wanted = [want, *tape.gradient(want, tensors, tf.constant(seed))]
    for got, expected in zip(found, wanted, strict=True):
        assert_close(got, expected.numpy(), 1e-5, 2e-5)


def drawn(rng, low, high, count=2):
    return rng.integers(low, high + 1, count).tolist()


def dilated(weights, dilations):
    """With zeros between the taps, since on a CPU TensorFlow has no gradient for dilations."""
    pairs = zip(weights.shape, dilations, strict=False)
    spreads = [np.eye((taps - 1) * step + 1, dtype="float32")[::step] for taps, step in pairs]
    return tf.einsum("hwio,hy,wx->yxio", weights, *spreads)


def by_axis(**lists):
    return {
        f"{k}_{axis}": n for k, pair in lists.items() for axis, n in zip("hw", pair, strict=True)
    }


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_nd4j_s_layers_agree_with_tensorflow(portable, seed):
    rng, is_same = np.random.default_rng(seed), bool(seed % 2)
    window, strides, dilations = (drawn(rng, 1, 3) for _ in range(3))
    image, margins = [2, *drawn(rng, 7, 9), 3], drawn(rng, 0, 2)
    mode = "SAME" if is_same else "VALID"
    padding = "SAME" if is_same else [[0, 0], *[[n, n] for n in margins], [0, 0]]
    common = {"is_same_mode": is_same, "data_format": "nhwc"}

    def check(op_class, theirs, *shapes, **args):
        check_with_gradients(
            portable, rng, lambda *inputs: op_class(*inputs, **args, **common), theirs, *shapes
        )

    check(
        ops.Conv2D,
        lambda x, w: tf.nn.conv2d(x, dilated(w, dilations), strides, padding),
        *(image, [*window, 3, 2]),
        **by_axis(s=strides, d=dilations, p=margins),
    )
    check(
        ops.DepthwiseConv2D,
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, strides[0], strides[0], 1], padding),
        *(image, [*window, 3, 2]),
        **by_axis(s=strides[:1] * 2, p=margins),
    )
    spans = np.multiply(image[1:3], strides) + (0 if is_same else np.subtract(window, strides))
    check(
        ops.DeConv2D,
        lambda x, w: tf.nn.conv2d_transpose(x, w, [2, *spans, 2], strides, mode),
        *(image, [*window, 2, 3]),
        **by_axis(s=strides),
    )
    for ours, theirs in (ops.MaxPooling2D, tf.nn.max_pool2d), (ops.AvgPooling2D, tf.nn.avg_pool2d):
        pool = lambda x, theirs=theirs: theirs(x, window, strides, mode)  # noqa: E731
        check(ours, pool, image, **by_axis(k=window, s=strides))


@pytest.mark.parametrize("method", ops.ImageResize.definition.signature.attrs["method"].codes)
def test_resizing_agrees_with_tensorflow(portable, method):
    rng = np.random.default_rng(list(method.encode()))
    for antialias in False, True:
        image, size = (
            rng.normal(size=[1, *drawn(rng, 2, 12), 2]).astype("float32"),
            drawn(rng, 1, 12),
        )
        want = tf.image.resize(image, size, method, antialias=antialias).numpy()
        got = portable.execute(ops.ImageResize(image, size, method=method, antialias=antialias))
        assert_close(got, want, 1e-5, 1e-5)
    if method != "area":  # TensorFlow has no gradient for it.
        ours = lambda x: ops.ImageResize(x, size, method=method)  # noqa: E731
        theirs = lambda x: tf.image.resize(x, size, method)  # noqa: E731
        check_with_gradients(portable, rng, ours, theirs, image.shape)


def onnx_nodes(rng):
    """Each node, with the shapes of its inputs after the first."""
    rank, auto_pad = rng.integers(1, 4), rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
    window, strides, dilations = (drawn(rng, low, 3, rank) for low in (2, 1, 1))
    steps = f"strides = {strides}, pads = {drawn(rng, 0, 1, 2 * rank)}"
    pool = f"kernel_shape = {window}, {steps}, ceil_mode = {rng.integers(2)}"
    dilated, extra = f"{steps}, dilations = {dilations}", [int(rng.integers(n)) for n in strides]
    yield f"y = Conv<{dilated}, group = 2>(x, w)", rank, (6, 2, *window)
    yield f'y = Conv<strides = {strides}, auto_pad = "{auto_pad}">(x, w)', rank, (1, 4, *[3] * rank)
    transposed = f"y = ConvTranspose<{dilated}, output_padding = {extra}, group = 2>(x, w)"
    yield transposed, rank, (4, 3, *window)
    yield f"m, y = MaxPool<{pool}, storage_order = {rng.integers(2)}>(x)", rank, ()
    yield f"y = AveragePool<{pool}, count_include_pad = {rng.integers(2)}>(x)", rank, ()
    yield f"y = LpPool<{pool}, p = 3>(x)", rank, ()
    modes = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    scales = ", ".join(map(str, drawn(rng, 2, 20) / np.float32(8)))
    for mode in "nearest", "linear", "cubic":
        attrs = f'mode = "{mode}", coordinate_transformation_mode = "{rng.choice(modes)}"'
        constant = f"s = Constant<value = float[4] {{1, 1, {scales}}}>()"
        yield f'{constant} y = Resize<{attrs}>(x, "", s)', 2, ()


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_onnx_s_layers_agree_with_onnxruntime(portable, seed):
    rng = np.random.default_rng(seed)
    for nodes, rank, shape in onnx_nodes(rng):
        feeds = {"x": rng.normal(size=[2, 4, *drawn(rng, 7, 9, rank)]).astype("float32")}
        inputs, dtype = ", ".join("NCDHW"[: rank + 2]), "int64" if "MaxPool" in nodes else "float"
        weights = rng.normal(size=shape).astype("float32")
        model = model_of(f"(float[{inputs}] x) => ({dtype}[] y) {{ {nodes} }}", 19, w=weights)
        (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
        got = portable.run("y", feeds, graph=opwire.from_onnx(model))
        assert_close(got, want, 1e-5, 2e-5)
