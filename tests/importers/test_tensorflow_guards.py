"""After import, a failed check still raises, and so does differentiating a custom gradient."""

import numpy as np
import pytest
import tensorflow as tf

import opwire
from opwire import InvalidArgumentError, UnsupportedModelError
from tests.support.case import assert_close, f32, nan

GOOD, BAD = f32(1, 2), f32(1, -2, nan)


def function(body):
    return tf.function(body, autograph=False)


def concrete(body, dtype="float32"):
    return function(body).get_concrete_function(tf.TensorSpec([None], dtype, "x"))


def after(check, result=lambda x: x * 2):
    def body(x):
        with tf.control_dependencies([check(x)]):
            return result(x)

    return body


def beside(check):
    """Nothing names the check, but a function runs it all the same."""
    return lambda x: [check(x), x * 2][1]


def assertion(x):
    return tf.Assert(tf.reduce_all(x > 0), [x])


GUARDED = {
    "Assert": after(assertion),
    "Assert on its own": beside(assertion),
    "assert_positive": beside(tf.debugging.assert_positive),
    "assert_equal of a size": beside(lambda x: tf.debugging.assert_equal(tf.size(x), 2)),
    "assert_shapes": beside(lambda x: tf.debugging.assert_shapes([(x, (2,))])),
    "in a call": beside(function(beside(assertion))),
    "in a call with a result": lambda x: function(after(assertion))(x) + 1,
    "in the branch that runs": beside(
        lambda x: tf.cond(tf.size(x) > 2, lambda: tf.group(assertion(x - 5)), tf.no_op)
    ),
    "before a constant": after(assertion, lambda x: tf.constant(1.0) + 1),
    "before integers": after(assertion, tf.shape),
    "ensure_shape": lambda x: tf.ensure_shape(x, [2]) * 2,
    "check_numerics": lambda x: tf.debugging.check_numerics(x, "bad") * 2,
    "check_numerics on its own": beside(lambda x: tf.debugging.check_numerics(x, "bad")),
}


@pytest.mark.parametrize("as_graph_def", [False, True], ids=["function", "GraphDef"])
@pytest.mark.parametrize("name", GUARDED)
def test_a_run_fails_just_where_tensorflows_does(portable, name, as_graph_def):
    model = concrete(GUARDED[name])
    source = model.graph.as_graph_def() if as_graph_def else model
    (output,) = opwire.from_tensorflow(source, outputs=["Identity"]).outputs
    assert_close(portable.run(output, {"x": GOOD}), np.asarray(model(GOOD)), 0)
    with pytest.raises(tf.errors.InvalidArgumentError):
        model(BAD)
    with pytest.raises(InvalidArgumentError):
        portable.run(output, {"x": BAD})


@pytest.mark.parametrize("name", ["Assert", "assert_positive", "ensure_shape", "check_numerics"])
def test_a_gradient_is_checked_too(portable, name):
    graph = opwire.from_tensorflow(concrete(GUARDED[name]))
    (slope,) = graph.gradients(graph.outputs[0].sum(), ["x"])
    assert portable.run(slope, {"x": GOOD}).tolist() == [2, 2]
    with pytest.raises(InvalidArgumentError):
        portable.run(slope, {"x": BAD})


def test_a_check_survives_saving_and_names_its_node(client, tmp_path):
    model = concrete(beside(lambda x: tf.debugging.assert_positive(x, name="prices")))
    opwire.from_tensorflow(model).save(tmp_path / "guarded.opwire")
    graph = opwire.Graph.load(tmp_path / "guarded.opwire")
    with pytest.raises(InvalidArgumentError, match=r"prices.*expected it to be true"):
        client.run(graph.outputs, {"x": BAD}, graph=graph)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda x: tf.Assert(tf.reduce_all(x > 0), ["prices\nare", x, "€"]), "'prices are ... €'"),
        (lambda x: tf.debugging.assert_less(0.0, x, message="too cheap"), "too cheap.*x < y"),
        (lambda x: tf.Assert(tf.reduce_all(x > 0), ["long " * 1000]), "long long"),
        (assertion, "got false$"),
    ],
)
def test_a_failed_assert_gives_its_message(client, tmp_path, check, message):
    opwire.from_tensorflow(concrete(beside(check))).save(tmp_path / "guarded.opwire")
    graph = opwire.Graph.load(tmp_path / "guarded.opwire")
    with pytest.raises(InvalidArgumentError, match=message):
        client.run(graph.outputs, {"x": BAD}, graph=graph)


def test_a_check_of_the_old_kind_of_graph_runs(portable):
    """Without control flow v2, `tf.Assert` puts its node between a Switch and a Merge."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as model:
            tf.identity(after(assertion)(tf.compat.v1.placeholder("float32", [None], "x")), "y")
    finally:
        tf.compat.v1.enable_control_flow_v2()
    assert "Switch" in {node.type for node in model.get_operations()}
    graph = opwire.from_tensorflow(model.as_graph_def())
    assert portable.run(graph["y"], {"x": GOOD}).tolist() == [2, 4]
    with pytest.raises(InvalidArgumentError, match="expected it to be true"):
        portable.run(graph["y"], {"x": BAD})


def test_a_check_that_cannot_be_imported_is_refused():
    with pytest.raises(UnsupportedModelError, match="Erfinv"):
        opwire.from_tensorflow(concrete(beside(lambda x: assertion(tf.math.erfinv(x)))))


def reversing(forward):
    return tf.custom_gradient(lambda x: (forward(x), lambda g: -g))


def overridden(x):
    with tf.compat.v1.get_default_graph().gradient_override_map({"Round": "Identity"}):
        return tf.round(x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "body",
    [
        reversing(tf.identity),
        reversing(tf.tanh),
        reversing(tf.nn.silu),
        reversing(tf.stop_gradient),
        function(reversing(tf.identity)),
        overridden,
        lambda x: tf.raw_ops.PreventGradient(input=x),
    ],
    ids=["identity", "tanh", "silu", "stopped", "in a call", "overridden", "prevented"],
)
def test_a_gradient_of_the_models_own_is_never_replaced(portable, body, dtype):
    model, x = concrete(lambda x: body(x) * 3, dtype), GOOD.astype(dtype)
    graph = opwire.from_tensorflow(model)
    assert_close(portable.run(graph.outputs[0], {"x": x}), model(x).numpy(), 1e-6)
    with pytest.raises(InvalidArgumentError, match="a gradient of its own"):
        graph.gradients(graph.outputs[0].sum(), ["x"])


def test_a_custom_gradient_on_a_tanh_from_an_older_tensorflow_is_the_models_own():
    body = reversing(lambda x: tf.raw_ops.Tanh(x=x))
    model = concrete(body, "float64").graph.as_graph_def()
    model.versions.producer = 2129  # That of 2.19.
    graph = opwire.from_tensorflow(model, outputs=[model.node[-1].name])
    with pytest.raises(InvalidArgumentError, match="a gradient of its own"):
        graph.gradients(graph.outputs[0].sum(), ["x"])


def test_what_comes_after_a_custom_gradient_can_be_trained(portable):
    w = tf.Variable([1.0, 1.0], name="w")
    model = concrete(lambda x: reversing(tf.identity)(x) * w)
    graph = opwire.from_tensorflow(model, trainable=True)
    (slope,) = graph.gradients(graph.outputs[0].sum(), ["w"])
    assert portable.run(slope, {"x": GOOD}).tolist() == [1, 2]


def test_a_custom_gradient_that_the_function_takes_itself_is_honoured(portable):
    graph = opwire.from_tensorflow(concrete(lambda x: tf.gradients(reversing(tf.sin)(x), x)))
    assert portable.run(graph.outputs[0], {"x": GOOD}).tolist() == [-1, -1]
