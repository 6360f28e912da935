"""Importing ONNX models: files, opsets, functions, weights and refusals."""

import io

import numpy as np
import onnx
import pytest

import opwire
from opwire import InvalidArgumentError, TooLargeError, UnsupportedModelError, ops
from opwire.importers.onnx.rules import RULES
from opwire.ops.api import registry
from opwire_service import onnx_backend
from tests.support.case import assert_close, f32, i64
from tests.support.onnx_models import model_of
from tests.support.server import command

WEIGHTS = np.arange(2048, dtype="float32").reshape(2, 1024)


def dense():
    text = "(float[N, 2] x) => (float[N, 1024] y) { h = MatMul(x, w) y = Relu(h) }"
    return model_of(text, w=WEIGHTS)


def op_names(graph):
    return [variable.op.op_name for variable in graph if variable.op is not None]


def test_a_file_runs_by_its_own_names_at_any_batch_size(any_client, tmp_path):
    onnx.save(dense(), tmp_path / "dense.onnx")
    graph = opwire.from_onnx(tmp_path / "dense.onnx")
    assert (graph["x"].shape, graph.outputs[0].name) == ((None, 2), "y")
    for x in (f32([1, -1]), f32([1, 0], [0, 2], [0, 0]), np.zeros((0, 2), "float32")):
        h, y = any_client.run(["h", "y"], feeds={"x": x}, graph=graph)
        assert_close(h, x @ WEIGHTS, 0)
        assert_close(y, np.maximum(h, 0), 0)
    assert len(any_client.tensors()) == 1  # The weights went up once.


def test_a_models_own_functions_are_expanded(portable):
    functions = """
        <domain: "my", opset_import: ["": 18]>
        Leak <slope: float = 0.5> (x, low) => (y) {
            r = LeakyRelu<alpha: float = @slope>(x) y = Clip(r, low)
        }
    """
    text = """(float[2] x, float low) => (float[2] a, float[2] b) {
        a = my.Leak(x) b = my.Leak<slope = 2.0>(x, low)
    }"""
    outputs = onnx_backend.run_model(model_of(text, 18, functions), [f32(-2, 1), np.float32(-3)])
    assert (outputs["a"].tolist(), outputs["b"].tolist()) == ([-1, 1], [-3, 1])


def test_constants_are_folded_unless_that_would_make_them_large():
    text = """(float[N, 3] x) => (float[] y, float[] vast) {
        t = Transpose(w)
        shape = Shape(x)
        one = Constant<value_int = 1>()
        width = Gather(shape, one)
        scale = CastLike(width, x)
        v = Mul(t, scale)
        y = MatMul(x, v)
        sides = Constant<value_ints = [1000000, 1000000]>()
        vast = ConstantOfShape(sides)
    }"""
    graph = opwire.from_onnx(model_of(text, w=f32([1, 2, 3])))
    assert op_names(graph) == ["matmul", "broadcast_to"]
    assert graph["y"].op.y.value.tolist() == [[3], [6], [9]]


def test_outputs_may_be_inputs_constants_or_each_other(portable):
    text = """(float[1] x) => (float[1] x, float[1] w, float[1] a, float[1] b) {
        a = Identity(x) b = Identity(a)
    }"""
    graph = opwire.from_onnx(model_of(text, w=f32(7)))
    values = portable.run(["x", "w", "a", "b"], {"x": f32(1)}, graph=graph)
    assert np.ravel(values).tolist() == [1, 7, 1, 1]


def test_weights_can_be_trained_and_saved(client, tmp_path):
    text = "(float[N, 2] x) => (float[] y) { t = Transpose(w) y = Gemm(x, t, b) }"
    graph = opwire.from_onnx(model_of(text, w=f32([0, 0]), b=f32(0)), trainable=True)
    weights, x = [graph["w"], graph["b"]], f32([1, 0], [0, 1], [1, 1], [0, 0])
    loss = ((graph["y"][:, 0] - (x @ f32(2, -3) + 1)) ** 2).mean()
    steps = {w: w - 0.4 * dw for w, dw in zip(weights, graph.gradients(loss, weights), strict=True)}
    for _ in range(150):
        client.run(loss, {"x": x}, steps, graph=graph)
    graph.save(tmp_path / "trained.opwire")
    again = opwire.Graph.load(tmp_path / "trained.opwire")
    assert_close(client.run(again.outputs, {"x": f32([2, 2])}, graph=again)[0], f32([-1]), 1e-4)


def test_a_weight_that_was_folded_in_part_cannot_give_half_a_gradient():
    text = "(float[1] x) => (float[] y) { n = Neg(w) a = Mul(x, w) y = Mul(a, n) }"
    assert "w" not in opwire.from_onnx(model_of(text, w=f32(2)))
    assert "w" in opwire.from_onnx(model_of(text, w=f32(2)), trainable=["w"])
    with pytest.raises(InvalidArgumentError, match="trainable: the model has none named 'v'"):
        opwire.from_onnx(model_of(text, w=f32(2)), trainable=["v"])


def test_one_error_lists_everything_that_is_unsupported():
    text = """(float[1, 1, 4, 4] x, string[1] words) => (float[] y) {
        a = ImageDecoder(x) b = Relu(a) c = StringNormalizer(b) d = ImageDecoder(c)
        e = my.Magic(d) f = Cast<to = 17>(x) y = Neg<fast = 1>(e)
    }"""
    with pytest.raises(UnsupportedModelError) as raised:
        opwire.from_onnx(model_of(text, 19))
    assert raised.value.unsupported == [
        "Cast (dtype float8e4m3fn)",
        "ImageDecoder",
        "Neg (it has no attribute 'fast')",
        "StringNormalizer",
        "input 'words' (dtype string)",
        "my.Magic",
    ]
    assert all(entry in str(raised.value) for entry in raised.value.unsupported)


def test_it_lists_what_is_inside_both_branches():
    text = """(float[1] x, bool c) => (float[] y) {
        y = If(c) <
            then_branch = a () => (float[] u) { n = Neg(x) u = my.Inner(n) },
            else_branch = b () => (float[] v) { v = my.Magic(x) }
        >
    }"""
    with pytest.raises(UnsupportedModelError) as raised:
        opwire.from_onnx(model_of(text))
    assert raised.value.unsupported == [
        "my.Inner",
        "my.Magic",
    ]


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("Slice(x, x, x)", "starts: expected 1 integers, got float32"),
        ("Slice(x, vast, vast)", "starts: expected 1 integers"),
        ("Pad(x, vast)", "pads: expected 2 integers"),
        ("OneHot(x, pair, pair)", "its depth is"),
        ("TopK(scalar, pair)", "axis"),
        ("If(pair) <then_branch = a () => () {}, else_branch = b () => () {}>", "2 elements"),
    ],
)
def test_a_malformed_node_is_refused_in_words(node, words):
    text = f"(float[1] x, float scalar, int64[{10**12}] vast) => (float[] y) {{ y = {node} }}"
    with pytest.raises(UnsupportedModelError, match=words):
        opwire.from_onnx(model_of(text, pair=i64(1, 1)))


def test_an_unsupported_ops_name_cannot_steer_a_terminal():
    model = model_of("(float[2] x) => (float[2] y) { y = Magic(x) }")
    model.graph.node[0].op_type = "\x1b[2J"
    with pytest.raises(UnsupportedModelError, match=r"\\x1b\[2J") as raised:
        opwire.from_onnx(model)
    assert all(map(str.isprintable, raised.value.unsupported))


def test_names_that_are_too_long_for_a_server_are_replaced(client):
    weight, hidden = "w" * 300, "h" * 2000
    text = f"(float[1] x) => (float[] y) {{ {hidden} = Mul(x, {weight}) y = Neg({hidden}) }}"
    graph = opwire.from_onnx(model_of(text, **{weight: f32(2)}))
    assert client.run("y", {"x": f32(3)}, graph=graph) == -6


def test_a_terminal_shows_the_upload_once(client, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    graph = opwire.from_onnx(dense())
    client.run("y", {"x": f32([1, 2])}, graph=graph)
    assert "Uploading weights: 100%" in (shown := terminal.getvalue())
    client.run("y", {"x": f32([1, 2], [3, 4])}, graph=graph)
    assert terminal.getvalue() == shown


def test_the_backend_takes_a_nodes_inputs_by_name_or_in_order():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["y"])
    assert onnx_backend.run_node(node, {"b": f32(1), "a": f32(3)})["y"] == 2
    assert onnx_backend.run_node(node, [f32(1), f32(3)])[0] == -2
    with pytest.raises(InvalidArgumentError, match="expected the inputs a, b, got 1"):
        onnx_backend.run_node(node, [f32(1)])


def test_the_backend_gives_an_output_as_often_as_it_is_listed():
    model = model_of("(float[1] x) => (float[1] y, float[1] y) { y = Neg(x) }")
    assert onnx_backend.run_model(model, [f32(1)]) == (-1, -1)
    assert not onnx_backend.is_compatible(model, "TPU")


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(UnsupportedModelError, match="newer"):
        opwire.from_onnx(model_of("(float[2] x) => (float[2] y) { y = Clip(x) }", 999))


def test_an_input_of_unknown_rank_needs_a_shape():
    model = model_of("(float[] x) => (float[] y) { y = Neg(x) }")
    with pytest.raises(UnsupportedModelError, match="shapes="):
        opwire.from_onnx(model)
    assert opwire.from_onnx(model, shapes={"x": [None, 3]})["y"].shape == (None, 3)


def test_functions_that_never_end_are_refused():
    endless = '<domain: "my", opset_import: ["my": 1]> F (x) => (y) { y = my.F(x) }'
    with pytest.raises(TooLargeError, match="nest"):
        opwire.from_onnx(model_of("(float[1] x) => (float[] y) { y = my.F(x) }", 18, endless))


def test_functions_that_double_are_refused_before_they_are_expanded():
    functions = " ".join(
        f'<domain: "my", opset_import: ["my": 1]> F{k} (x) => (y) '
        f"{{ h = my.F{k + 1}(x) y = my.F{k + 1}(h) }}"
        for k in range(30)
    )
    # Converting the nodes would fail at once, at the name that nothing defines.
    text = "(float[1] x) => (float[] y) { y = my.F0(undefined) }"
    with pytest.raises(TooLargeError, match="expands past"):
        opwire.from_onnx(model_of(text, 18, functions))


def test_constants_that_double_are_folded_only_so_far():
    nodes = " ".join(f"n{k} = Neg(w{k}) w{k + 1} = Concat<axis = 0>(w{k}, n{k})" for k in range(27))
    graph = opwire.from_onnx(model_of(f"() => (float[] w27) {{ {nodes} }}", w0=f32(1)))
    assert graph["w27"].shape == (2**27,)
    assert sum(v.value.nbytes for v in graph if v.value is not None) <= 2**26


@pytest.mark.parametrize("op_type", ["Gather", "GatherElements", "GatherND"])
def test_an_index_out_of_range_never_wraps(op_type):
    node = onnx.helper.make_node(op_type, ["x", "i"], ["y"])
    with pytest.raises(InvalidArgumentError, match="2 is outside"):
        onnx_backend.run_node(node, [f32([1, 2], [3, 4]), i64([0, 2])])


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n", None])
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    whole = dense().SerializeToString()
    (tmp_path / "m.onnx").write_bytes(whole[: len(whole) // 2] if content is None else content)
    with pytest.raises(InvalidArgumentError, match=r"expected an? .*ONNX model"):
        opwire.from_onnx(tmp_path / "m.onnx")


def test_a_file_that_is_cut_or_damaged_anywhere_is_refused_in_words(tmp_path):
    whole = model_of("(float[1] x) => (float[1] y) { y = Mul(x, w) }", w=f32(2)).SerializeToString()
    last_opset = whole.rindex(b"my") - 4  # Nothing uses it.
    cuts = [whole[:end] for end in range(last_opset)]
    for content in [*cuts, whole.replace(b"Mul", b"M\xffl")]:
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(opwire.OpwireError, match=r"ONNX model|names no opset"):
            opwire.from_onnx(tmp_path / "m.onnx")


@pytest.fixture
def external(tmp_path):
    """A model whose weights are beside it, and a copy of them outside its folder."""
    (folder := tmp_path / "model").mkdir()
    onnx.save(dense(), folder / "m.onnx", save_as_external_data=True, location="w.bin")
    (tmp_path / "outside.bin").write_bytes((folder / "w.bin").read_bytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "up").symlink_to(tmp_path)
    (folder / "short.bin").write_bytes(bytes(10))
    return folder / "m.onnx"


def test_external_data_is_read_from_the_models_folder(external, monkeypatch):
    assert_close(opwire.from_onnx(external)["w"].value, WEIGHTS, 0)
    monkeypatch.chdir(external.parent)
    assert "w" in opwire.from_onnx("m.onnx")
    with pytest.raises(UnsupportedModelError, match="the model's path"):
        opwire.from_onnx(onnx.load(external, load_external_data=False))


@pytest.mark.parametrize(
    "location",
    [
        *["../outside.bin", "{}/outside.bin", "link.bin", "up/outside.bin"],
        *["gone.bin", "short.bin", pytest.param("w" * 5000, id="too long")],
    ],
)
def test_external_data_is_read_from_nowhere_else(external, tmp_path, location):
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    external.write_bytes(model.SerializeToString())
    with pytest.raises(InvalidArgumentError, match="external data"):
        opwire.from_onnx(external)


@pytest.fixture
def cached(external, tmp_path):
    """The same model as Hugging Face's cache holds it, and a link to each place for its weights."""
    snapshot = tmp_path / "hub/models--a/snapshots/main"
    for name in "models--a/blobs/a", "blobs/12/b", "other/blobs/c":
        (blob := tmp_path / "hub" / name).parent.mkdir(parents=True)
        blob.write_bytes(external.with_name("w.bin").read_bytes())
    snapshot.mkdir(parents=True)
    (tmp_path / "hub/models--a/blobs/shared").symlink_to("../../blobs/12/b")
    (tmp_path / "hub/models--a/blobs/onward").symlink_to(tmp_path / "outside.bin")
    for name in "m", "a", "shared", "onward":
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    (snapshot / "other").symlink_to("../../../other/blobs/c")

    def load(location):
        model = onnx.load(external, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        (snapshot / "m").write_bytes(model.SerializeToString())
        return opwire.from_onnx(snapshot / "m")

    return load


def test_links_are_followed_only_to_the_blobs_of_the_models_cache(cached, tmp_path):
    absolute = f"{tmp_path}/hub/models--a/blobs/a"
    for location in "a", "shared":
        assert_close(cached(location)["w"].value, WEIGHTS, 0)
    for location in "onward", "other", "../../blobs/a", absolute, "\0", "":
        with pytest.raises(InvalidArgumentError, match="external data"):
            cached(location)


@pytest.mark.parametrize("link", ["model/snapshots/main/m", "models--a/m"])
def test_a_folder_that_only_resembles_the_cache_may_not_link_out(external, tmp_path, link):
    link, blobs = tmp_path / link, tmp_path / link.split("/")[0] / "blobs"
    for folder in link.parent, blobs, tmp_path / "blobs":
        folder.mkdir(parents=True)
    link.symlink_to(external.rename(blobs / "m"))
    link.with_name("w.bin").symlink_to((tmp_path / "outside.bin").rename(tmp_path / "blobs/mine"))
    with pytest.raises(InvalidArgumentError, match="external data"):
        opwire.from_onnx(link)


def test_a_model_can_be_cut_before_what_is_unsupported(portable, tmp_path):
    text = """(float[2] x, bool b, string[1] unused) => (float[] y) {
        a = Neg(x)
        c = If(b)<then_branch = g() => (r) { r = Abs(a) }, else_branch = g() => (r) { r = Neg(x) }>
        y = StringSplit(c, unused)
    }"""
    onnx.save(model_of(text), path := tmp_path / "m.onnx")
    graph = opwire.from_onnx(path, outputs=["c"])
    assert portable.run(graph.outputs, {"x": [1, -2], "b": True}, graph=graph)[0].tolist() == [1, 2]
    assert "output a: float32[2]" in command("import", path, "--check", "--output", "a").stdout
    with pytest.raises(InvalidArgumentError, match="outputs: the model has none named 'z'"):
        opwire.from_onnx(path, outputs=["z"])


def test_external_data_may_be_shared_but_not_without_end(external):
    model = onnx.load(external, load_external_data=False)

    def load_with_copies(count):
        while len(weights := model.graph.initializer) < count:
            weights.append(weights[0])
            weights[-1].name = f"w{len(weights)}"
        external.write_bytes(model.SerializeToString())
        return opwire.from_onnx(external, trainable=True)

    assert_close(load_with_copies(16)["w16"].value, WEIGHTS, 0)
    with pytest.raises(TooLargeError, match="16 times"):
        load_with_copies(17)


def test_every_onnx_name_in_the_catalogue_can_be_imported():
    for name in {name for op_class in registry.all_ops() for name in op_class.onnx_names}:
        schema = onnx.defs.get_schema(name)
        assert name in RULES or schema.has_function or schema.has_context_dependent_function, name


def test_the_command_registers_a_model_that_outlives_it(server, http, tmp_path):
    onnx.save(dense(), path := tmp_path / "dense.onnx")
    workspace = http.headers["Opwire-Workspace"]
    done = command("import", path, "--name", "d", "--url", server.url, "--workspace", workspace)
    assert done.returncode == 0, done.stderr
    assert "x: float32[None, 2]" in done.stdout
    assert http.get("tensors").json() == {"tensors": []}
    reply = http.post("graphs/d/run", json={"tensors": {"x": [[0, 1]]}}).json()
    assert reply["outputs"]["y"]["data"] == WEIGHTS[1].tolist()
    assert http.get("info").json()["resident_bytes"] > WEIGHTS.nbytes


def test_the_command_can_just_check(tmp_path):
    onnx.save(dense(), tmp_path / "good.onnx")
    onnx.save(
        model_of("(float[1] x) => (float[] y) { a = ImageDecoder(x) y = StringSplit(a) }"),
        tmp_path / "bad.onnx",
    )
    good, bad, gone = (
        command("import", tmp_path / f"{name}.onnx", "--check") for name in ("good", "bad", "gone")
    )
    assert (good.returncode, bad.returncode, gone.returncode) == (0, 1, 1)
    assert bad.stdout.split()[-2:] == ["ImageDecoder", "StringSplit"]
    assert "No such file" in gone.stderr
    assert "Traceback" not in gone.stderr


def test_a_registered_graph_keeps_the_values_that_it_had(server, http):
    with opwire.Client(server.url, workspace=http.headers["Opwire-Workspace"]) as client:
        graph = opwire.Graph()
        w = graph.variable("w", client.put(f32(2), "w"))
        client.register(graph, "g", [ops.Square(w).result.named("y")])
        client.put(f32(5), "w")
    assert http.post("graphs/g/run", json={}).json()["outputs"]["y"]["data"] == [4]
