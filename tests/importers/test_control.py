"""Models with loops and branches, against the frameworks that made them."""

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import opwire
from tests.support.case import assert_close, f32, i64
from tests.support.onnx_models import model_of

X = np.random.default_rng(0).normal(size=(3, 4, 2)).astype("float32")


def array(size, **options):
    return tf.TensorArray("float32", size, **options)


def growing_list(x):
    def step(i, items):
        return i + 1, items.write(2 * i, x[i]).write(2 * i + 1, -x[i])

    items = array(0, dynamic_size=True)
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, items))[1].stack()


def list_that_is_read(x):
    def step(i, items):
        return i + 1, items.write(i, items.read(i - 1) * x[i])

    items = array(tf.shape(x)[0], clear_after_read=False).write(0, x[0])
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (1, items))[1].concat()


def list_in_a_branch(x):
    def step(i, items):
        y = tf.reduce_sum(x[i])
        return i + 1, tf.cond(y > 0, lambda: items.write(i, y), lambda: items.write(i, y * y))

    return tf.while_loop(lambda i, _: i < 3, step, (0, array(3)))[1].stack()


def growing_tensor(x):
    def step(y):
        return [tf.concat([y, y[-1:] * 2], 0)]

    shapes = [tf.TensorShape([None, None, 2])]
    return tf.while_loop(lambda y: tf.shape(y)[0] < 6, step, [x], shape_invariants=shapes)[0]


def switch(row):
    branches = [lambda: row, lambda: row * row, lambda: tf.exp(row)]
    return tf.switch_case(tf.cast(row[0, 0] * 2 + row[1, 1] * 2, "int32"), branches)


GRU = keras.layers.GRU(2)
FUNCTIONS = {
    "cond": lambda x: tf.cond(x[0, 0, 0] > 0, lambda: x * x, lambda: x[:1]),
    "case in map_fn": lambda x: tf.map_fn(switch, x),
    "scan": lambda x: tf.scan(lambda a, b: tf.tanh(a * b + 1), x, reverse=True),
    "growing list": growing_list,
    "list that is read": list_that_is_read,
    "list in a branch": list_in_a_branch,
    "growing tensor": growing_tensor,
    "LSTM": keras.layers.LSTM(2, return_sequences=True),
    "masked GRU": lambda x: GRU(x, mask=x[..., 0] > -0.5),
}


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_tensorflows_values_and_gradients(portable, name):
    function, x = FUNCTIONS[name], tf.constant(np.where(X[0, 1, 1] == X, X[0, 1, 0], X))
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum((want := function(x)) ** 2)
    traced = tf.function(lambda x: function(x), autograph=False)
    graph = opwire.from_tensorflow(traced.get_concrete_function(tf.TensorSpec([None, None, 2])))
    (y,) = graph.outputs
    assert_close(portable.run(y, {"x": x.numpy()}), want.numpy(), 1e-5, 1e-6)
    if name != "growing tensor":
        (dx,) = graph.gradients((y**2).sum(), ["x"])
        want = tf.convert_to_tensor(tape.gradient(loss, x)).numpy()
        assert_close(portable.run(dx, {"x": x.numpy()}), want, 1e-4, 1e-6)


def test_a_check_inside_a_loop_or_a_branch_fails_only_when_it_runs(portable):
    def checked(x):
        tf.debugging.assert_less(x, 3.0, "too large")
        return x + 1

    def count(x):
        y = tf.while_loop(lambda y: y < x, lambda y: [checked(y)], [0.0])[0]
        return tf.cond(x < 0, lambda: checked(-x), lambda: y)

    traced = tf.function(count, autograph=False).get_concrete_function(tf.TensorSpec([]))
    graph = opwire.from_tensorflow(traced)
    assert [portable.run(graph.outputs[0], {"x": x}) for x in (3, -1)] == [3, 2]
    for x in (4, -3):
        with pytest.raises(opwire.InvalidArgumentError, match="too large"):
            portable.run(graph.outputs[0], {"x": x})


LOOP = """(int64 n, float[2] x) => (float[] y, float[] sums) {
    go = Constant<value = bool {1}>()
    y, sums = Loop(n, go, x) <body = b (int64 i, bool c, float[N] v)
        => (bool d, float[M] w, float s) {
        s = ReduceSum<keepdims = 0>(v)
        d = Less(s, limit)
        w = If(d) <
            then_branch = t () => (float[K] p) { p = Concat<axis = 0>(v, x) },
            else_branch = e () => (float[K] q) { at = Gather(x, i) q = Mul(v, at) }
        >
    }>
}"""


def test_an_onnx_loop_stops_at_its_count_or_its_condition_and_names_a_node_that_fails(portable):
    model = model_of(LOOP, limit=np.float32(5))
    graph, session = (
        opwire.from_onnx(model),
        onnxruntime.InferenceSession(model.SerializeToString()),
    )
    for n, x in (0, f32(1, 2)), (3, f32(0, 1)), (9, f32(1, 2)):
        feeds = {"n": i64(n).reshape(()), "x": x}
        for got, want in zip(
            portable.run(graph.outputs, feeds), session.run(None, feeds), strict=True
        ):
            assert_close(got, want, 0)
    with pytest.raises(opwire.InvalidArgumentError, match="node 'w': cond: if_false: node 'at'"):
        portable.run("y", {"n": 9, "x": f32(1, 1)}, graph=graph)


def test_a_seeded_op_draws_afresh_at_each_step_of_a_loop_and_keeps_its_seed_outside(portable):
    def noisy(x):
        ys = tf.map_fn(lambda row: row + tf.random.uniform([4], seed=1), x)
        return ys, x[0] + tf.random.uniform([4], seed=1)

    text = """(float[3, 4] x) => (float[3, 4] ys, float[4] after) {
        ys = Scan(x) <num_scan_inputs = 1, body = b (float[4] row) => (float[4] y) {
            y = RandomUniformLike<seed = 1.0>(row)
        }>
        after = RandomUniform<shape = [4], seed = 1.0>()
    }"""
    traced = tf.function(noisy, autograph=False).get_concrete_function(tf.TensorSpec([3, 4]))
    for graph in opwire.from_tensorflow(traced), opwire.from_onnx(model_of(text)):
        feeds = {"x": np.zeros((3, 4), "float32")}
        (ys, first), (_, second) = (portable.run(graph.outputs, feeds) for _ in range(2))
        assert len(np.unique(ys, axis=0)) == 3
        assert_close(first, second, 0)
