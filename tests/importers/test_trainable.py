"""Which constants `trainable=True` makes variables."""

import numpy as np
import pytest
import tensorflow as tf

import opwire
from tests.support.case import f32
from tests.support.onnx_models import model_of


def variables(graph):
    return {value.name for value in graph if value.kind == "variable"}


def imported(nodes, c, trainable=True):
    text = f"(float[1, 2] x) => (float[] y) {{ h = Mul(x, w) {nodes} }}"
    return opwire.from_onnx(model_of(text, w=f32(1, 1), c=c), trainable=trainable)


@pytest.mark.parametrize(
    ("nodes", "c"),
    [
        ("y = Pow(h, c)", f32(3)[0]),
        ("y = Mul(h, c)", f32(0.5)[0]),
        ("y = Pow(h, c)", f32(3, 2)),
        ("t = Cast<to = 1>(c) y = Pow(h, t)", np.float16([3])),
        ("y = Div(h, c)", f32(8)),
        ("y = Max(h, c)", f32(0)),
        ("s = Add(h, c) y = Sqrt(s)", f32(1e-5)),
        ("y = BatchNormalization(h, w, w, c, c)", f32(1, 2)),
        ("v = Abs(w) y = BatchNormalization(h, w, w, c, v)", f32(1, 2)),
    ],
)
def test_an_untrainable_constant_stays_constant_unless_it_is_named(nodes, c):
    assert variables(imported(nodes, c)) == {"w"}
    assert variables(imported(nodes, c, ["c"])) == {"c"}


@pytest.mark.parametrize("nodes", ["y = Add(h, c)", "y = PRelu(h, c)", "y = Pow(c, h)"])
def test_a_weight_of_one_element_is_trained(nodes):
    assert variables(imported(nodes, f32(0.5))) == {"w", "c"}


def test_training_through_a_power_of_a_negative_number_stays_finite(portable):
    graph = imported("y = Pow(h, c)", f32(3))
    loss, w = graph["y"].sum(), graph["w"]
    step = {w: w - 0.01 * graph.gradients(loss, [w])[0]}
    losses = [portable.run(loss, {"x": f32([-1, 2])}, step).item() for _ in range(2)]
    assert losses == pytest.approx([7, 8 * 0.76**3 - 1.03**3])


def test_a_frozen_tensorflow_graph_keeps_its_variance_and_exponent_constant():
    with tf.Graph().as_default() as model:
        h = tf.compat.v1.placeholder("float32", [2], "x") * tf.constant([1.0, 2], name="w")
        spread = tf.constant([1.0, 4], name="variance") + 1e-3
        tf.pow(h * tf.math.rsqrt(spread), tf.constant([3.0], name="exponent"))
    assert variables(opwire.from_tensorflow(model.as_graph_def(), trainable=True)) == {"w"}


@pytest.mark.parametrize(
    ("use", "value", "is_trained"),
    [
        (lambda h, c: tf.raw_ops.RealDiv(x=h, y=c), [8.0], False),
        (lambda h, c: tf.sqrt(tf.nn.bias_add(h, c)), [1e-5], False),
        (lambda h, c: h ** tf.raw_ops.PreventGradient(input=c), [3.0, 2], False),
        (lambda h, c: tf.nn.bias_add(h, c), [0.5], True),
        (lambda h, c: c / h, [8.0], True),
    ],
    ids=["divisor", "epsilon as a bias", "exponent without a gradient", "bias", "dividend"],
)
def test_a_use_counts_whichever_tensorflow_op_spells_it(use, value, is_trained):
    with tf.Graph().as_default() as model:
        use(tf.compat.v1.placeholder("float32", [2, 1]), tf.constant(value, name="c"))
    graph = opwire.from_tensorflow(model.as_graph_def(), trainable=True)
    assert variables(graph) == ({"c"} if is_trained else set())


def test_a_tensorflow_batch_norm_trains_its_scale_and_offset_but_not_its_statistics():
    with tf.Graph().as_default() as model:
        x = tf.compat.v1.placeholder("float32", [1, 1, 1, 2])
        weights = [tf.constant([1.0, 2], name=n) for n in ("scale", "offset", "mean", "variance")]
        y, _, _ = tf.compat.v1.nn.fused_batch_norm(x, *weights, is_training=False)
    graph = opwire.from_tensorflow(model.as_graph_def(), outputs=[y.name], trainable=True)
    assert variables(graph) == {"scale", "offset"}
