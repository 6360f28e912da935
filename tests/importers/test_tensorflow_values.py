"""Values and names that TensorFlow's own evaluator, or a saved graph, could lose."""

import mpmath
import numpy as np
import pytest
import tensorflow as tf

import opwire
from tests.support.case import assert_close, f32, f64, i64


@pytest.fixture(params=["fed", "folded"])
def run(request, portable):
    def run(function, *arrays):
        feeds = {f"x{k}": x for k, x in enumerate(arrays)} if request.param == "fed" else {}
        with tf.Graph().as_default() as model:
            fed = [tf.compat.v1.placeholder(x.dtype, x.shape, name) for name, x in feeds.items()]
            output = function(*fed or map(tf.constant, arrays)).name
        graph = opwire.from_tensorflow(model.as_graph_def(), outputs=[output])
        return portable.run(graph.outputs[0], feeds)

    return run


def test_zeta_left_of_zero(run):
    x, q = f64(152, 3, 400), f64(-3.5, -0.25, -7.25)
    want = [
        mpmath.fsum((mpmath.mpf(b) + k) ** -a for k in range(8)) for a, b in zip(x, q, strict=True)
    ]
    want[1] += mpmath.zeta(3, 7.75)  # For the others, the rest of the sum is far below an ulp.
    assert_close(run(tf.math.zeta, x, q), f64(*want), 1e-13)


def test_empty_holds_nothing_that_was_in_memory(run):
    for _ in range(3):
        tf.fill([1000], 7.0)  # TensorFlow's allocator would hand this memory out again.
        assert not run(lambda n: tf.raw_ops.Empty(shape=n, dtype="float32"), np.int32([1000])).any()


def test_a_mean_of_integers_is_exact(run):
    x = i64([2**63 - 1, 2**63 - 3], [-(2**62) - 1, -(2**62) - 2])
    assert run(lambda x: tf.reduce_mean(x, 1), x).tolist() == [2**63 - 2, -(2**62) - 1]


@pytest.mark.parametrize(
    ("ends", "want"),
    [
        (f32(0, 1e-30, 1e30), [0]),
        (f32(2**24, 2**24 + 8, 3), [2**24, 2**24 + 4, 2**24 + 6]),
    ],
)
def test_a_range_keeps_its_start_and_rounds_once(run, ends, want):
    assert_close(run(lambda x: tf.range(x[0], x[1], x[2]), ends), f32(*want), 0)


def test_tensorflows_names_survive_saving_and_registering(server, http, tmp_path):
    halves = tf.function(lambda x: tf.unstack(x * 2, name="half"), autograph=False)
    model = halves.get_concrete_function(tf.TensorSpec([2], name="x"))
    opwire.from_tensorflow(model, outputs=["half:0", "half:1"]).save(tmp_path / "m.opwire")
    graph, names = opwire.Graph.load(tmp_path / "m.opwire"), ["half:0", "half:1"]
    with opwire.Client(server.url, workspace=http.headers["Opwire-Workspace"]) as client:
        assert np.ravel(client.run(names, {"x:0": f32(1, 2)}, graph=graph)).tolist() == [2, 4]
        client.register(graph, "m")
    reply = http.post("graphs/m/run", json={"tensors": {"x:0": [1, 2]}, "fetch": names}).json()
    assert [reply["outputs"][name]["data"] for name in names] == [[2], [4]]
    given = {"name": "x:0", "datatype": "FP32", "shape": [2], "data": [1, 2]}
    request = {"inputs": [given], "outputs": [{"name": "half:0"}]}
    (output,) = http.post(f"{server.url}/v2/models/m/infer", json=request).json()["outputs"]
    assert (output["name"], output["data"]) == ("half:0", [2])
