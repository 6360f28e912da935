"""The Open Inference Protocol, by the stock Triton client and by plain HTTP."""

import gzip
import json
import secrets
import zlib

import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import opwire
from opwire.ops.api import catalog, registry
from opwire_service.handlers.descriptors import read_op
from tests.support.case import as_tuple, assert_close, f32, i64, inf, nan
from tests.support.server import serving

AFFINE = {
    "placeholders": {"x": {"dtype": "float32", "shape": [None, 2]}},
    "tensors": {"w": {"dtype": "float32", "data": [10, 1]}},
    "ops": [
        {"name": "matmul", "tensors": ["x", "w"], "outputs": ["y"]},
        {"name": "argmax", "tensors": ["y"], "outputs": ["best"]},
    ],
    "fetch": ["y"],
}
X = {"name": "x", "datatype": "FP32", "shape": [3], "data": [1, 2, 3]}
BYTES = {"name": "x", "datatype": "FP32", "shape": [3], "parameters": {"binary_data_size": 12}}


@pytest.fixture(scope="module")
def stock(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        yield client


def inputs(binary=True, **arrays):
    return [
        triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(
            x, binary
        )
        for name, x in arrays.items()
    ]


def wanted(binary, *names):
    return [triton.InferRequestedOutput(name, binary) for name in names]


def workspace_of(http):
    return {"Opwire-Workspace": http.headers["Opwire-Workspace"]}


def test_health_and_metadata(stock):
    assert stock.is_server_live()
    assert stock.is_server_ready()
    about = stock.get_server_metadata()
    assert (about["name"], about["version"]) == ("opwire", opwire.__version__)
    assert "binary_tensor_data" in about["extensions"]
    assert stock.is_model_ready("betainc")
    assert stock.is_model_ready("betainc", "1")
    assert not stock.is_model_ready("betainc", "2")
    assert not stock.is_model_ready("betaink")
    model = stock.get_model_metadata("Pow_bp")
    assert [tensor["name"] for tensor in model["inputs"]] == ["x", "y", "dldz"]
    assert model["outputs"][0] == {"name": "output0", "datatype": "FP64", "shape": [-1]}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint16", "int32", "int64", "uint64"]
)
def test_an_op_is_a_model(stock, dtype, binary):
    x = np.array([[1, 2, 3]], dtype)
    reply = stock.infer(
        "rsub_scalar",
        inputs(binary, x=x),
        outputs=wanted(binary, "output0"),
        parameters={"num": 10},
        request_id="42",
    )
    assert_close(reply.as_numpy("output0"), np.array([[9, 8, 7]], dtype), 0)
    assert reply.get_response()["id"] == "42"
    assert ("data" in reply.get_output("output0")) != binary


def test_a_request_with_no_id_gets_the_same_reply_each_time(server):
    body = {"inputs": [{"name": "x", "shape": [1], "datatype": "FP32", "data": [1]}]}
    first, second = (server.http.post("/v2/models/neg/infer", json=body).json() for _ in "12")
    assert first == second
    assert first["outputs"][0]["data"] == [-1]


def test_bfloat16_goes_as_bytes_and_comes_back_either_way(stock):
    x = triton.InferInput("x", [2], "BF16")
    # Releases of the client differ in whether they hold bfloat16 as float32.
    held = ml_dtypes.bfloat16 if np_to_triton_dtype(np.dtype(ml_dtypes.bfloat16)) else np.float32
    x.set_data_from_numpy(np.array([1.5, 2.0**100], held))
    for binary in (False, True):
        reply = stock.infer("neg", [x], outputs=wanted(binary, "output0"))
        assert reply.get_output("output0")["datatype"] == "BF16"
        assert reply.as_numpy("output0").astype("float32").tolist() == [-1.5, -(2.0**100)]


@pytest.mark.parametrize("binary", [False, True])
def test_values_that_are_not_finite(stock, binary):
    reply = stock.infer("neg", inputs(binary, x=f32(nan, inf)), outputs=wanted(binary, "output0"))
    assert_close(reply.as_numpy("output0"), f32(nan, -inf), 0)


@pytest.mark.parametrize("count", [3, 300_001])
def test_inputs_in_any_order_and_form_and_at_any_alignment(stock, count):
    cond, x = np.arange(count) % 2 == 0, np.arange(count, dtype="float64")
    given = [*inputs(cond=cond), *inputs(False, y=np.array([-1.0])), *inputs(x=x)]
    assert_close(stock.infer("select", given).as_numpy("output0"), np.where(cond, x, -1), 0)


def test_lists_come_as_json_strings_or_as_tensors(stock):
    x = f32([1, 2], [3, 4])
    for extra, parameters in [
        ({}, {"axis": "[1]", "reverse": True}),
        ({}, {"iArgs": "[0, 1, 1]"}),
        ({"axis": i64(1)}, {"reverse": True}),
    ]:
        reply = stock.infer("cumsum", inputs(x=x, **extra), parameters=parameters, priority=1)
        assert reply.as_numpy("output0").tolist() == [[3, 2], [7, 4]]


def test_outputs_can_be_picked_and_mixed(stock):
    given = inputs(x=f32(3), y=f32(2), dldz=f32(1))
    reply = stock.infer("Pow_bp", given, outputs=wanted(False, "output1") + wanted(True, "output0"))
    assert [output["name"] for output in reply.get_response()["outputs"]] == ["output1", "output0"]
    assert reply.as_numpy("output0").tolist() == [6]
    assert_close(reply.as_numpy("output1"), f32(9 * np.log(3)), 1e-6)


@pytest.mark.one_process  # Only the gateway reads the names.
def test_every_op_runs_by_the_names_in_its_metadata(stock, client):
    for op_class in registry.all_ops():
        op = read_op(catalog.entry(op_class)["example"])
        if op.typed.is_complex:
            with pytest.raises(InferenceServerException, match="no datatype for complex128"):
                stock.get_model_metadata(op.op_name)
            continue
        model, args = stock.get_model_metadata(op.op_name), op.descriptor()["args"]
        arrays = {t["name"]: x for t, x in zip(model["inputs"], op.inputs, strict=True)}
        parameters = {k: json.dumps(v) if type(v) in (list, dict) else v for k, v in args.items()}
        reply = stock.infer(op.op_name, inputs(**arrays), parameters=parameters)
        for output, want in zip(model["outputs"], as_tuple(client.execute(op)), strict=True):
            assert_close(reply.as_numpy(output["name"]), want, 0)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", ["affine", "team/affine", "neg"])
def test_a_registered_graph_is_a_model_in_its_own_workspace(stock, http, name, binary):
    http.put(f"graphs/{name}", json=AFFINE).raise_for_status()
    headers, given = workspace_of(http), inputs(binary, x=f32([1, 2], [3, 4]))
    model = stock.get_model_metadata(name, headers=headers)
    assert model["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}]
    assert model["outputs"] == [{"name": "y", "datatype": "FP32", "shape": [-1]}]
    assert stock.infer(name, given, "1", headers=headers).as_numpy("y").tolist() == [12, 34]
    reply = stock.infer(name, given, outputs=wanted(binary, "best"), headers=headers)
    assert reply.as_numpy("best").tolist() == 1
    assert stock.is_model_ready(name) == (name == "neg")


def test_metadata_lists_the_needed_inputs_and_a_lone_one_may_have_any_name(stock, http):
    spec = {"dtype": "float32", "shape": [None]}
    loss = {"name": "subtract", "tensors": ["y", "labels"], "outputs": ["loss"]}
    graph = AFFINE | {"placeholders": {"labels": spec} | AFFINE["placeholders"]}
    graph["ops"] = [*AFFINE["ops"], loss]
    http.put("graphs/one", json=graph).raise_for_status()
    http.put("graphs/two", json=graph | {"fetch": ["loss"]}).raise_for_status()
    headers, x = workspace_of(http), f32([1, 2])
    for model, names in [("one", ["x"]), ("two", ["labels", "x"])]:
        listed = stock.get_model_metadata(model, headers=headers)["inputs"]
        assert [tensor["name"] for tensor in listed] == names
    for name in ("input-0", "y"):
        assert stock.infer("one", inputs(**{name: x}), headers=headers).as_numpy("y") == 12
    assert stock.infer("neg", inputs(data=x)).as_numpy("output0").tolist() == [[-1, -2]]
    for model, name in [("one", "labels"), ("two", "data"), ("add", "data"), ("cumsum", "axis")]:
        with pytest.raises(InferenceServerException, match=f"400.*{name}"):
            stock.infer(model, inputs(**{name: x}), headers=headers)


def test_config_index_and_statistics(stock, http):
    for name in ("affine", "idle", "~scratch"):
        http.put(f"graphs/{name}", json=AFFINE).raise_for_status()
    headers = workspace_of(http)
    config = stock.get_model_config("affine", "1", headers=headers)
    assert (config["name"], config["max_batch_size"]) == ("affine", 0)
    assert config["input"] == [{"name": "x", "data_type": "TYPE_FP32", "dims": [-1, 2]}]
    assert config["output"] == [{"name": "y", "data_type": "TYPE_FP32", "dims": [-1]}]
    assert stock.get_model_repository_index(headers=headers) == [
        {"name": name, "version": "1", "state": "READY"} for name in ("affine", "idle")
    ]
    for name in ("affine", "affine", "neg"):
        stock.infer(name, inputs(x=f32([1, 2])), headers=headers)
    with pytest.raises(InferenceServerException, match="400"):
        stock.infer("affine", inputs(x=f32(1)), headers=headers)

    def counts(name):
        found = stock.get_inference_statistics(name, headers=headers)["model_stats"]
        return {
            each["name"]: (each["inference_count"], each["inference_stats"]["fail"]["count"])
            for each in found
        }

    assert counts("") == {"affine": (2, 1), "neg": (1, 0)}
    assert counts("idle") == {"idle": (0, 0)}
    with pytest.raises(InferenceServerException, match="404"):
        counts("absent")


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("coding", "count"), [("gzip", 3), ("deflate", 3), ("gzip", 100_001)])
def test_bodies_may_be_compressed(stock, coding, count, binary):
    x = np.random.default_rng(0).integers(-(2**20), 2**20, count)
    options = {"request_compression_algorithm": coding, "response_compression_algorithm": coding}
    reply = stock.infer("neg", inputs(binary, x=x), outputs=wanted(binary, "output0"), **options)
    assert np.array_equal(reply.as_numpy("output0"), -x)


def test_a_reply_is_compressed_only_on_request(server):
    for accepted, coding in [("gzip", "gzip"), ("deflate", "deflate"), ("gzip, deflate", None)]:
        headers = {"Accept-Encoding": accepted}
        reply = server.http.post("/v2/models/neg/infer", json={"inputs": [X]}, headers=headers)
        assert reply.headers.get("Content-Encoding") == coding
        assert reply.json()["outputs"][0]["data"] == [-1, -2, -3]


def test_a_body_that_does_not_inflate_is_refused(server):
    whole = gzip.compress(json.dumps({"inputs": [X]}).encode())
    for coding, body, words in [
        ("gzip", whole[:-1], "cut short"),
        ("gzip", whole + b"x", "more after its end"),
        ("deflate", whole, "not valid deflate"),
        ("br", whole, "expected gzip or deflate"),
    ]:
        headers = {"Content-Encoding": coding}
        reply = server.http.post("/v2/models/neg/infer", content=body, headers=headers)
        assert (reply.status_code, words in reply.json()["error"]) == (400, True)


@pytest.mark.parametrize("rows", [1, 40_000])
def test_null_is_nan(server, rows):
    x = X | {"shape": [rows, 3], "data": [[None, 2, None]] * rows}
    reply = server.http.post("/v2/models/neg/infer", json={"inputs": [x]})
    assert reply.json()["outputs"][0]["data"] == ["NaN", -2, "NaN"] * rows
    reply = server.http.post("/v2/models/neg/infer", json={"inputs": [x | {"datatype": "INT32"}]})
    assert "expected whole numbers" in reply.json()["error"]


def test_a_repeated_write_is_applied_once(stock, http):
    http.put("tensors/n", json={"dtype": "float32", "data": [0]})
    counter = {
        "placeholders": {"x": {"dtype": "float32", "shape": [1]}},
        "tensors": {"n": {"ref": "n"}},
        "ops": [{"name": "add", "tensors": ["n", "x"], "outputs": ["sum"]}],
        "fetch": ["sum"],
        "keep": {"sum": "n"},
    }
    http.put("graphs/count", json=counter).raise_for_status()
    for key, total in [("a", 1), ("a", 1), ("b", 2)]:
        headers = workspace_of(http) | {"Idempotency-Key": key}
        assert stock.infer("count", inputs(x=f32(1)), headers=headers).as_numpy("sum") == total


@pytest.mark.parametrize(
    ("model", "body", "status", "words"),
    [
        ("neg", {}, 400, "inputs: expected this key"),
        ("neg", {"inputs": []}, 400, "expected an input named 'x'"),
        ("neg", {"inputs": [X, X]}, 400, "each name once"),
        ("neg", {"inputs": [X, X | {"name": "y"}]}, 400, "inputs among x, got 'y'"),
        ("fft", {"inputs": [X]}, 400, "output0: the Open Inference Protocol has no datatype for"),
        ("neg", {"inputs": [X | {"datatype": "BYTES"}]}, 400, "datatype: expected one of"),
        ("neg", {"inputs": [X | {"shape": [2]}]}, 400, "expected 2 values"),
        ("neg", {"inputs": [X | {"shape": [-1]}]}, 400, "not negative"),
        ("neg", {"inputs": [X | {"data": None}]}, 400, "either data or"),
        ("neg", {"inputs": [BYTES]}, 400, "Inference-Header-Content-Length"),
        ("neg", {"inputs": [X], "outputs": [{"name": "y"}]}, 400, "output0"),
        ("neg", {"inputs": [X], "parameters": {"num": 1}}, 400, "args: expected none"),
        ("neg", {"inputs": [X], "parameters": {"timeout": "soon"}}, 400, "microseconds"),
        ("cumsum", {"inputs": [X], "parameters": {"axis": "[0"}}, 400, "parameter 'axis'"),
        ("broadcast_to", {"inputs": [X], "parameters": {"shape": f"[{2**50}, 3]"}}, 413, "limit"),
        ("ng", {"inputs": [X]}, 404, "did you mean 'neg'"),
        ("cbow", {"inputs": [X]}, 404, "not served"),
        ("neg/versions/2", {"inputs": [X]}, 404, "version"),
    ],
    ids=str,
)
def test_errors_take_the_protocols_form(server, model, body, status, words):
    response = server.http.post(f"/v2/models/{model}/infer", json=body)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
    assert words in response.json()["error"]


@pytest.mark.parametrize(
    ("tensor", "data", "length", "words"),
    [
        (BYTES, bytes(11), None, "expected 12 bytes after"),
        (BYTES, bytes(13), None, "1 bytes that no input claims"),
        (BYTES | {"shape": [4]}, bytes(12), None, "binary_data_size: expected 16"),
        (BYTES | {"shape": [None]}, bytes(12), None, "every dimension"),
        (BYTES | {"shape": [12], "datatype": "BOOL"}, b"\2" * 12, None, "0 or 1"),
        (BYTES, bytes(12), "-1", "expected a length"),
        (BYTES, bytes(12), "9999", "at most the body's"),
    ],
    ids=str,
)
def test_bytes_that_do_not_add_up_are_refused(server, tensor, data, length, words):
    text = json.dumps({"inputs": [tensor]}).encode()
    headers = {"Inference-Header-Content-Length": length or str(len(text))}
    response = server.http.post("/v2/models/identity/infer", content=text + data, headers=headers)
    assert response.status_code == 400
    assert words in response.json()["error"]


@pytest.mark.one_process
def test_a_tenant_sees_only_its_own_graphs(tmp_path):
    keys = {tenant: secrets.token_hex(16) for tenant in "ab"}
    (tmp_path / "keys").write_text("".join(f"{tenant}:{key}\n" for tenant, key in keys.items()))
    owner, other = ({"Authorization": f"Bearer {key}"} for key in keys.values())
    with (
        serving("--api-keys-file", tmp_path / "keys") as server,
        triton.InferenceServerClient(f"127.0.0.1:{server.port}") as stock,
    ):
        server.http.put("/v1/graphs/affine", json=AFFINE, headers=owner).raise_for_status()
        given = inputs(x=f32([1, 2]))
        assert not stock.is_model_ready("affine", headers=other.copy())
        with pytest.raises(InferenceServerException, match="404"):
            stock.infer("affine", given, headers=other)
        assert stock.infer("affine", given, headers=owner).as_numpy("y") == 12


@pytest.mark.one_process
def test_keys_and_limits_apply():
    key = secrets.token_hex(16)
    with (
        serving("--api-key", key, env={"OPWIRE_MAX_BODY_BYTES": "100000"}) as server,
        triton.InferenceServerClient(f"127.0.0.1:{server.port}") as stock,
    ):
        assert stock.is_server_live()
        assert stock.is_server_ready()
        with pytest.raises(InferenceServerException, match=r"401.*Authorization"):
            stock.infer("neg", inputs(x=f32(1)))
        assert server.http.get("/v2").status_code == 401
        headers = {"Authorization": f"Bearer {key}"}
        assert stock.infer("neg", inputs(x=f32(1)), headers=headers).as_numpy("output0") == -1
        with pytest.raises(InferenceServerException, match=r"413.*OPWIRE_MAX_BODY_BYTES"):
            stock.infer("neg", inputs(x=np.ones(25_001, "float32")), headers=headers)
        bomb, headers = zlib.compress(bytes(1 << 24)), {"Authorization": f"Bearer {key}"}
        headers["Content-Encoding"] = "deflate"
        reply = server.http.post("/v2/models/neg/infer", content=bomb, headers=headers)
        assert reply.status_code == 413
        assert f"at least {1 << 18} bytes" in reply.json()["error"]  # It stopped at the first step.
