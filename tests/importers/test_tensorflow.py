"""Importing TensorFlow's graphs: gradients, Keras, functions, files and refusals."""

import gc
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from typer.testing import CliRunner

import opwire
from opwire import InvalidArgumentError, TooLargeError, UnsupportedModelError
from opwire_service.cli.app import app
from tests.importers.tensorflow_rows import normal
from tests.support.case import assert_close, f32, f64, i32

X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } %s }'
SCALAR = X % 'attr { key: "shape" value { shape {} } }'
FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'


def traced(function, *arrays, sizes_are_known=False):
    specs = [
        tf.TensorSpec(x.shape if sizes_are_known else [None] * x.ndim, x.dtype, f"x{k}")
        for k, x in enumerate(arrays)
    ]
    feeds = {spec.name: x for spec, x in zip(specs, arrays, strict=True)}
    return tf.function(function, autograph=False).get_concrete_function(*specs), feeds


def parsed(text):
    return text_format.Parse(text, tf.compat.v1.GraphDef())


def run(client, model, feeds, **options):
    graph = opwire.from_tensorflow(model, **options)
    return client.run(graph.outputs, feeds, graph=graph)


def assert_all_close(got, wanted, rtol=1e-11):
    for array, tensor in zip(got, tf.nest.flatten(wanted), strict=True):
        assert_close(array, np.asarray(tf.convert_to_tensor(tensor)), rtol, rtol)


def op_names(graph):
    return [variable.op.op_name for variable in graph if variable.op is not None]


A, B, UNIT = (
    f64([0.5, 2, 30], [1, 4, 7]),
    f64([3, 0.2, 25], [1, 1, 2]),
    f64([0.1, 0.5, 0.6], [0.9, 0.3, 0.7]),
)
IDS = i32(0, 2, 0, -1, 2, 3, 3)

DIFFERENTIATED = {
    "betainc": (lambda x: tf.math.betainc(A, B, x), UNIT),
    "pow": (tf.pow, f64([2], [0.5], [0], [-3]), f64(1, 2, 3)),
    "pow of one shape": (tf.pow, A, UNIT),
    "cumsum": (lambda x: tf.cumsum(x, 1), A),
    "cumsum backwards": (lambda x: tf.cumsum(x, 0, exclusive=True, reverse=True), A),
    "segment prod": (lambda x: tf.math.unsorted_segment_prod(x, IDS, 5), f64(2, 0, 3, 9, 4, 0, 0)),
    "num - x": (lambda x: 10 - x, A),
    "reductions": (lambda x: tf.reduce_mean(x, 0) * tf.reduce_max(x, 0) + tf.reduce_prod(x, 0), A),
    "pieces": (lambda x, y: tf.concat([x[:, ::-2], tf.pad(y, [[0, 0], [1, 0]])], 1), A, B),
    "gather": (lambda x: tf.gather(x, [2, 0, 2], axis=1), A),
    "tensordot": (lambda x, y: tf.tensordot(x, y, [[1], [1]]), UNIT, B),
    "activations": (lambda x: tf.nn.gelu(tf.tanh(x)) + tf.nn.silu(x) / tf.sqrt(x), A),
    "cross entropy": (lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([2, 0], x), UNIT),
}


@pytest.mark.parametrize("sizes_are_known", [True, False], ids=["known", "unknown"])
@pytest.mark.parametrize("case", DIFFERENTIATED)
def test_our_gradients_and_tensorflows_own_agree_with_tensorflow(portable, case, sizes_are_known):
    function, *arrays = DIFFERENTIATED[case]

    def with_gradients(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            loss = tf.reduce_sum(tf.sin(function(*inputs)))
        return [loss, *map(tf.convert_to_tensor, tape.gradient(loss, inputs))]

    wanted = with_gradients(*map(tf.constant, arrays))
    model, feeds = traced(with_gradients, *arrays, sizes_are_known=sizes_are_known)
    graph = opwire.from_tensorflow(model)
    assert_all_close(portable.run(graph.outputs, feeds, graph=graph), wanted)
    assert_all_close(
        portable.run(graph.gradients(graph.outputs[0], feeds), feeds, graph=graph), wanted[1:]
    )


def test_a_saturated_cross_entropy_keeps_its_gradient(portable):
    def gradients(x):
        dense = tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=x, labels=f64([1, 0]))
        sparse = tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=[0])
        return dense.backprop, sparse.backprop

    for got in run(portable, *traced(gradients, f64([45, 0]))):
        assert_close(got, np.exp(-45) * f64([-1, 1]), rtol=1e-12)


@pytest.fixture(scope="module")
def network():
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input([2, 3]),
            layers.Dense(4, "relu", name="first"),
            layers.LayerNormalization(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.BatchNormalization(),
            layers.Dense(3, "softmax"),
        ],
        name="net",
    )
    model.set_weights(
        [abs(normal(*w.shape)) + 0.1 if w.ndim == 1 else normal(*w.shape) for w in model.weights]
    )
    return model


@pytest.fixture(scope="module")
def function(network):
    spec = tf.TensorSpec([None, 2, 3], name="x")
    return tf.function(lambda x: network(x), autograph=False).get_concrete_function(spec)


@pytest.fixture(scope="module")
def frozen(function):
    return convert_variables_to_constants_v2(function).graph.as_graph_def()


def test_a_keras_network_runs_on_a_server_at_any_batch_size(client, network, function):
    graph = opwire.from_tensorflow(function)
    assert (graph["x"].shape, graph["Identity"].shape) == ((None, 2, 3), (None, 3))
    for x in normal(1, 2, 3), normal(5, 2, 3):
        assert_all_close(client.run(["Identity"], feeds={"x": x}, graph=graph), network(x), 1e-5)
        assert_all_close(client.run(["Identity:0"], {"x:0": x}, graph=graph), network(x), 1e-5)


def test_a_keras_networks_gradients_are_those_of_tensorflow(portable, network):
    def with_gradients(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.categorical_crossentropy(np.eye(3), network(x)))
        return [loss, *tape.gradient(loss, network.trainable_weights)]

    model, feeds = traced(with_gradients, normal(3, 2, 3))
    graph, wanted = opwire.from_tensorflow(model, trainable=True), model(*feeds.values())
    assert_all_close(portable.run(graph.outputs, feeds, graph=graph), wanted, 1e-4)
    names = [weight.path for weight in network.trainable_weights]
    assert {variable.name for variable in graph if variable.kind == "variable"} == set(names)
    ours = graph.gradients(graph.outputs[0], names)
    assert_all_close(portable.run(ours, feeds, graph=graph), wanted[1:], 1e-4)


def test_a_frozen_graph_can_be_trained_but_for_its_scalars(frozen):
    graph = opwire.from_tensorflow(frozen, trainable=True)
    shapes = [variable.shape for variable in graph if variable.kind == "variable"]
    assert {(3, 4), (4,), (8, 3)} <= set(shapes)
    assert () not in shapes


def test_calls_are_inlined_and_variables_keep_their_values_of_then(portable):
    first, second, closed_over = tf.Variable([1.0, 2]), tf.Variable([[3.0], [4]]), tf.constant(5.0)

    @tf.function(autograph=False)
    def pure(x):
        values, places = tf.math.top_k(x, 2)
        return tf.identity_n([tf.unstack(values)[1], places])

    @tf.function(autograph=False)
    def stateful(x):
        return pure(x * first), tf.gather(second, [1]) * closed_over

    model, feeds = traced(lambda x: [stateful(x), pure(-x)], f32(3, 1), sizes_are_known=True)
    graph = opwire.from_tensorflow(model)
    first.assign([0, 0])
    outputs = portable.run(graph.outputs, feeds, graph=graph)
    assert [y.tolist() for y in outputs] == [2, [0, 1], [[20]], -3, [1, 0]]
    assert {"Variable", "Variable_1"} <= {variable.name for variable in graph}


def test_a_saved_models_signature_is_a_function(portable, tmp_path):
    module = tf.Module()
    module.w = tf.Variable(2.0, name="w")
    module.f = tf.function(lambda x: x * module.w, [tf.TensorSpec([None])], autograph=False)
    tf.saved_model.save(module, tmp_path, module.f)
    with pytest.raises(InvalidArgumentError, match="got a SavedModel"):
        opwire.from_tensorflow(tmp_path / "saved_model.pb")
    loaded = tf.saved_model.load(tmp_path)
    model = loaded.signatures["serving_default"]
    assert_all_close(run(portable, model, {"x": f32(1, 2)}, trainable=["w"]), f32(2, 4))
    del loaded
    gc.collect()
    with pytest.raises(InvalidArgumentError, match="keep a reference"):
        opwire.from_tensorflow(model)


@pytest.mark.parametrize("as_graph_def", [False, True])
def test_assertions_and_other_control_inputs_are_no_outputs(portable, as_graph_def):
    def guarded(x):
        checks = [tf.Assert(tf.size(x) > 0, ["empty"]), tf.debugging.assert_positive(x), tf.no_op()]
        with tf.control_dependencies(checks):
            return -x

    model, feeds = traced(guarded, f32(1, 2))
    graph = opwire.from_tensorflow(model.graph.as_graph_def() if as_graph_def else model)
    assert_all_close(portable.run(graph.outputs, feeds, graph=graph), f32(-1, -2))


def test_a_function_that_changes_a_variable_is_refused():
    total = tf.Variable(0.0)
    add = tf.function(lambda x: [total.assign_add(x), None][1], autograph=False)
    model, _ = traced(lambda x: [add(x), total + 1][1], f32(1)[0, ...])
    with pytest.raises(UnsupportedModelError, match="AssignAddVariableOp"):
        opwire.from_tensorflow(model)


def test_constants_are_folded_unless_that_would_make_them_large():
    def scaled(x):
        width = tf.cast(tf.shape(x)[1], tf.float32)
        return x @ (tf.transpose([[1.0, 2, 3]]) * width), tf.fill([10**6, 10**6], 1.0)

    model = tf.function(scaled, autograph=False).get_concrete_function(tf.TensorSpec([None, 3]))
    graph = opwire.from_tensorflow(model)
    assert [name for name in op_names(graph) if name != "identity"] == ["matmul", "broadcast_to"]
    assert graph["matmul"].op.y.value.tolist() == [[3], [6], [9]]


def test_outputs_and_shapes_can_be_chosen_and_nodes_come_in_any_order(portable):
    model = parsed(f"""
        node {{ name: "odd" op: "Complex" input: "halves" input: "halves" }}
        node {{ name: "halves" op: "Unpack" input: "given:0" input: "^x" {FLOAT}
                attr {{ key: "num" value {{ i: 2 }} }} }}
        node {{ name: "given" op: "PlaceholderWithDefault" input: "x"
                attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
                attr {{ key: "shape" value {{ shape {{ unknown_rank: true }} }} }} }}
        {X % ""}
    """)
    with pytest.raises(UnsupportedModelError, match="shapes="):
        opwire.from_tensorflow(model, outputs=["halves"])
    for name in "x", "given":
        options = {"outputs": ["halves:1", "halves:0"], "shapes": {f"{name}:0": [None]}}
        assert np.ravel(run(portable, model, {name: f32(1, 2)}, **options)).tolist() == [2, 1]
    with pytest.raises(InvalidArgumentError, match="no node named 'halfs'; did you mean 'halves'"):
        opwire.from_tensorflow(model, outputs=["halfs"])


def constant(dtype, values, size=3):
    kind = f"DT_{dtype}"
    return parsed(f"""node {{ name: "c" op: "Const" attr {{ key: "dtype" value {{ type: {kind} }} }}
        attr {{ key: "value" value {{ tensor {{
            dtype: {kind} tensor_shape {{ dim {{ size: {size} }} }} {values} }} }} }} }}""")


@pytest.mark.parametrize(
    ("dtype", "values", "want"),
    [
        ("FLOAT", "", [0, 0, 0]),
        ("FLOAT", "float_val: 1.5", [1.5, 1.5, 1.5]),
        ("DOUBLE", "double_val: [1, -inf]", [1, -np.inf, -np.inf]),
        ("HALF", "half_val: [15360, 49152]", [1, -2, -2]),
        ("BFLOAT16", "half_val: [16256, 49152]", [1, -2, -2]),
        ("HALF", r'tensor_content: "\000\074\000\300\000\000"', [1, -2, 0]),
        ("BFLOAT16", r'tensor_content: "\200\077\000\300\000\000"', [1, -2, 0]),
        ("BOOL", "bool_val: [true, false]", [True, False, False]),
        *[(f"INT{bits}", "int_val: [1, -128]", [1, -128, -128]) for bits in (8, 16, 32)],
        *[(f"UINT{bits}", "int_val: 255", [255] * 3) for bits in (8, 16)],
        ("INT64", f"int64_val: {-(2**63)}", [-(2**63)] * 3),
        ("UINT32", f"uint32_val: {2**32 - 1}", [2**32 - 1] * 3),
        ("UINT64", f"uint64_val: {2**64 - 1}", [2**64 - 1] * 3),
    ],
)
def test_each_way_to_write_a_constant(dtype, values, want):
    value = opwire.from_tensorflow(constant(dtype, values), outputs=["c"])["c"].value
    named = {"FLOAT": "float32", "DOUBLE": "float64", "HALF": "float16"}.get(dtype, dtype.lower())
    assert (value.dtype.name, value.tolist()) == (named, want)


@pytest.mark.parametrize(
    ("dtype", "values", "size", "reason"),
    [
        ("FLOAT", "float_val: [1, 2]", 1, "its data"),
        ("FLOAT", 'tensor_content: "abc"', 1, "its data"),
        ("FLOAT", 'tensor_content: "abcd"', -1, "its data"),
        ("FLOAT", "float_val: 1", 10**12, "2 GiB"),
        ("COMPLEX64", "", 1, "dtype complex64"),
    ],
)
def test_a_constant_that_is_wrong_is_refused(dtype, values, size, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        opwire.from_tensorflow(constant(dtype, values, size), outputs=["c"])


def test_one_error_lists_everything_that_is_unsupported():
    def exotic(image, words):
        inner = tf.function(lambda x: tf.math.erfinv(x), autograph=False)
        y = inner(tf.nn.relu(tf.math.special.dawsn(image)))
        cut = tf.raw_ops.Cast(x=image, DstT=tf.half, Truncate=True)
        return y, cut, tf.cast(image, tf.complex64), words

    specs = tf.TensorSpec([1, 1, 1, 1]), tf.TensorSpec([], tf.string)
    with pytest.raises(UnsupportedModelError) as raised:
        opwire.from_tensorflow(tf.function(exotic, autograph=False).get_concrete_function(*specs))
    assert raised.value.unsupported == [
        "Cast (Truncate True)",
        "Cast (dtype complex64)",
        "Dawsn",
        "Erfinv",
        "input 'words' (dtype string)",
    ]


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (f'op: "Neg" input: "y" {FLOAT}', "a loop"),
        (f'op: "Neg" input: "x" input: "x" {FLOAT}', "it has 2 inputs"),
        (f'op: "Neg" input: "x:1" {FLOAT}', "its output 1"),
        (f'op: "Neg" input: "x:first" {FLOAT}', "no tensor named"),
        (f'op: "Neg" input: "gone" {FLOAT}', "no node named 'gone'"),
        ('op: "Neg" input: "x"', "attribute T is missing"),
        (f'op: "Neg" input: "x" {FLOAT} attr {{ key: "fast" value {{ i: 1 }} }}', "no attribute"),
        (
            f'op: "ApplyGradientDescent" input: ["x", "x", "x"] {FLOAT}',
            "a variable that others read",
        ),
        ('op: "PartitionedCall" input: "x"', "no function"),
        ('op: "NoOp" } node { name: "y"', "two nodes named 'y'"),
    ],
)
def test_a_malformed_graph_is_refused(node, reason):
    with pytest.raises(opwire.OpwireError, match=reason):
        opwire.from_tensorflow(parsed(f'{SCALAR} node {{ name: "y" {node} }}'), outputs=["y"])


def test_functions_that_never_end_are_refused():
    model = parsed(f"""{SCALAR} node {{ name: "y" op: "F" input: "x" }}
        library {{ function {{
            signature {{ name: "F" input_arg {{ name: "a" }} output_arg {{ name: "b" }} }}
            node_def {{ name: "again" op: "F" input: "a" }} ret {{ key: "b" value: "again:b:0" }}
        }} }}""")
    with pytest.raises(TooLargeError, match="nest"):
        opwire.from_tensorflow(model)


@pytest.mark.parametrize(
    "pick",
    [
        tf.gather,
        lambda x, i: tf.gather_nd(x, i[:, None]),
        lambda x, i: tf.tensor_scatter_nd_add(x, i[:, None], [1.0]),
    ],
)
def test_a_negative_index_never_counts_from_the_end(portable, pick):
    with pytest.raises(InvalidArgumentError, match="is outside"):
        run(portable, *traced(pick, f32(1, 2), i32(-1)))


SPELLINGS = {
    "binary": lambda model: model.SerializeToString(),
    "text": lambda model: str(model).encode(),
    "text from Windows": lambda model: f"# Né\n{model}".replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_is_read_whatever_its_suffix(portable, network, frozen, tmp_path, spelling):
    (path := tmp_path / "net.pb").write_bytes(content := SPELLINGS[spelling](frozen))
    x = normal(2, 2, 3)
    assert_all_close(run(portable, path, {"x": x}), network(x), 1e-5)
    path.write_bytes(content[: content.index(b"Softmax")])
    with pytest.raises(InvalidArgumentError, match=r"net\.pb: expected a whole GraphDef"):
        opwire.from_tensorflow(path)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", b"PK\3\4\xff", b"\x08\x0a"])
def test_a_file_that_is_no_graph_is_refused(tmp_path, content):
    (tmp_path / "m.pb").write_bytes(content)
    with pytest.raises(InvalidArgumentError, match=r"expected a .*(GraphDef|TensorFlow graph)"):
        opwire.from_tensorflow(tmp_path / "m.pb")


def test_only_the_importer_needs_tensorflow():
    code = "import sys; sys.modules['tensorflow'] = None; import opwire; opwire.from_tensorflow('')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[tensorflow]"' in done.stderr


def test_the_command_registers_a_binary_graph(server, http, network, frozen, tmp_path):
    path = tf.io.write_graph(frozen, str(tmp_path), "net.pb", as_text=False)
    workspace, x = http.headers["Opwire-Workspace"], normal(1, 2, 3)
    words = ["import", path, "--url", server.url, "--workspace", workspace]
    done = CliRunner().invoke(app, words)  # In this process, which has TensorFlow loaded.
    assert "x: float32[None, 2, 3]" in done.stdout, done.exception
    reply = http.post("graphs/net/run", json={"tensors": {"x": x.tolist()}}).json()
    assert_all_close([f32(reply["outputs"]["Identity"]["data"])], network(x), 1e-5)


def test_the_command_checks_a_text_graph_up_to_its_outputs(tmp_path):
    (path := tmp_path / "m.pbtxt").write_text(f"""{SCALAR}
        node {{ name: "y" op: "Neg" input: "x" {FLOAT} }}
        node {{ name: "z" op: "Erfinv" input: "y" {FLOAT} }}""")
    words = ["import", str(path), "--check"]  # In this process, which has TensorFlow loaded.
    bad, good = (CliRunner().invoke(app, words + more) for more in ([], ["--output", "y"]))
    assert (bad.exit_code, bad.stdout.split()[-1]) == (1, "Erfinv")
    assert (good.exit_code, good.stdout.splitlines()[-1]) == (0, "  output y: float32[]")
