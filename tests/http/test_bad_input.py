"""Bad input gets a problem that names the cause, and the next request works."""

import re
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opwire.ops.api import catalog, registry
from tests.support.server import assert_problem
from tests.support.wire import BINARY, pack

pytestmark = pytest.mark.one_process  # Only the gateway reads requests.

GOOD = {"name": "cumsum", "tensors": [[1, 2]]}


def request(name, *tensors, **args):
    return {"name": name, "args": args, "tensors": tensors}


def scan(**tensor):
    return request("cumsum", tensor)


HOLLOW = {"dtype": "int64", "shape": [10**12, 0], "data": []}
INVALID = [
    ([1], "expected an object with the keys name, args, tensors"),
    ({"tensors": []}, "name: expected this key"),
    ({"name": 3, "tensors": []}, "name: expected a valid string, got 3"),
    ({"name": "cumsum", "tensor": []}, "cumsum: expected the keys .* did you mean 'tensors'"),
    ({"name": "cumsum", "tensors": 3}, "cumsum: tensors: expected a list, got 3"),
    (GOOD | {"args": [1]}, r"cumsum: args: expected an object, got \[1\]"),
    (GOOD | {"encoding": "hex"}, "encoding: expected 'json' or 'base64', got 'hex'"),
    (request("betainc", 1, 2), r"betainc: tensors: expected 3 \(a, b, x\), got 2"),
    (request("rsub_scalar", [1]), "rsub_scalar: num: expected this arg"),
    (request("rsub_scalar", [1], num="1"), "rsub_scalar: num: expected a number, got '1'"),
    (request("rsub_scalar", {"dtype": "int8", "data": [1]}, num=0.5), "num: .*int8.* 0.5; cast"),
    (request("cumsum", [1], exclusiv=True), "cumsum: args: .* did you mean 'exclusive'"),
    (request("cumsum", [1], reverse="yes"), "cumsum: reverse: expected .*boolean, got 'yes'"),
    (request("cumsum", [1], axis=1), r"cumsum: axis: expected axes from -1 to 0 .* got \[1\]"),
    (request("cumsum", [[1]], axis=[0, -2]), "cumsum: axis: expected each axis once"),
    (request("cumsum", [1], axis=0.5), "cumsum: axis: expected .*integer, got 0.5"),
    (request("cumsum", [1], axis=[0.5] * 10**5), r"axis: expected a list of up to 256, .*\[100000"),
    (request("cumsum", [1], HOLLOW), r"axis: expected a list .* got shape \[1000000000000, 0\]"),
    (request("unsorted_segment_prod", [1], [0], HOLLOW), "num_segments: expected one value"),
    (request("cumsum", [1], 0, axis=0), "cumsum: axis: expected this arg once"),
    (request("cumsum", [[1, 2], [3]]), "cumsum: x: the data is ragged"),
    (request("cumsum", [1, None]), "cumsum: x: expected a number, got None"),
    (request("cumsum", [0.5] * 999 + [True]), "x: expected numbers for float64, got True"),
    (request("cumsum", [0] * 999 + [False]), "x: expected numbers for float64, got False"),
    (request("cumsum", [0.5] * 999 + [[1]]), "x: the data is ragged: .* depth 1"),
    (request("cumsum", [True]), "cumsum: x: expected numbers, got bool"),
    (request("cumsum_bp", [1, 2], [1]), r"grad_at_output: expected .* \[2\], got \[1\]"),
    (request("Pow", [1, 2], [1, 2, 3]), r"Pow: .*broadcast.* x \[2\], y \[3\]"),
    (
        request("Pow", {"dtype": "uint64", "data": 1}, {"dtype": "int8", "data": 1}),
        "Pow: x and y: no integer dtype holds both int8 and uint64",
    ),
    (request("unsorted_segment_prod", [1], [2], 2), "segment_ids: expected ids below .* got 2"),
    (request("unsorted_segment_prod", [1], [0], -1), "num_segments: expected .* 0, got -1"),
    (request("unsorted_segment_prod", [1], [0.5], 1), "segment_ids: expected whole .* got 0.5"),
    (scan(dtype="float128", data=[1]), "cumsum: x: expected a dtype among .* got 'float128'"),
    (scan(dtype="complex64", data=[[1, 2]]), "x: expected 'real' and 'imag' for complex64, got"),
    (scan(dtype="complex64", real=[1]), "x: expected both 'real' and 'imag'"),
    (scan(dtype="complex64", real=[1, 2], imag=[1]), r"imag: expected the shape of 'real', \[2\]"),
    (scan(dtype="complex64", real=[1e39], imag=[1]), "x: real: expected numbers within the range"),
    (scan(dtype="float32", real=[1], imag=[1]), "x: expected 'data' for float32"),
    (scan(data=[1]), "cumsum: x: expected a 'dtype'"),
    (scan(dtype="int8", dat=[1]), "did you mean 'data'"),
    (scan(dtype="int8", data=[128]), "x: expected whole numbers from -128 to 127 .* got 128"),
    (scan(dtype="float16", data=[1e5]), "x: expected numbers within the range of float16"),
    (scan(dtype="int8", shape=[3], data=[1]), r"x: expected 3 values for shape \[3\], got 1"),
    (scan(dtype="int8", shape=[-1], data=[1]), "x: expected a shape of whole numbers"),
    (scan(dtype="int16", shape=[2], base64="AAAA"), r"x: expected 4 bytes for int16\[2\], got 3"),
    (scan(dtype="bool", shape=[1], base64="Ag=="), "x: expected bytes of 0 or 1 for bool, got 2"),
    (scan(dtype="int8", base64="AA=="), "x: expected a 'shape'"),
    (scan(dtype="int8", shape=[1], base64="!"), "x: expected base64 text"),
    (scan(dtype="int8", shape=[1], offset=0), "x: expected 'data' or 'base64' in JSON"),
    (scan(dtype="int8", shape=[1]), "cumsum: x: expected a tensor with data"),
]

TENSOR = {"dtype": "float32", "shape": [4], "offset": 0}
MALFORMED = [
    ("application/json", b"", "expected JSON"),
    ("application/json", b'{"name": "cumsum", "tensors": [[1, 2', "expected JSON"),
    ("application/json", b"{'name': 'cumsum'}", "line 1 column 2"),
    ("application/json", '{"name": "cumsum"}'.encode("utf-16"), "UTF-8"),
    ("application/json", pack(GOOD), f"needs Content-Type: {BINARY}"),
    (BINARY, b"", "expected the binary form"),
    (BINARY, b'{"name": "cumsum"}', "expected the binary form"),
    (BINARY, pack(GOOD)[:20], "truncated"),
    (BINARY, pack(request("cumsum", TENSOR), bytes(15)), "cumsum: x: the body is truncated"),
]


@pytest.fixture(autouse=True)
def the_next_request_works(server):
    yield
    assert server.post("execute", GOOD).json()["outputs"][0]["data"] == [1, 3]
    assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize(("body", "pattern"), INVALID, ids=[pattern for _, pattern in INVALID])
def test_invalid_arguments(server, body, pattern):
    response = server.post("execute", body)
    assert_problem(response, 422, "invalid_argument")
    assert re.search(pattern, response.json()["detail"])


@pytest.mark.parametrize(("media_type", "body", "words"), MALFORMED)
def test_bodies_that_do_not_parse(server, media_type, body, words):
    response = server.post("execute", body, headers={"Content-Type": media_type})
    assert_problem(response, 400, "malformed_request", words)


def test_a_compressed_body_is_refused_by_name(server):
    response = server.post("execute", b"\x1f\x8b", headers={"Content-Encoding": "gzip"})
    assert_problem(response, 400, "malformed_request", "Content-Encoding", "gzip")


def test_a_misspelt_op_gets_the_nearest_names(server):
    response = server.post("execute", request("cumsum_pb", [1]))
    assert_problem(response, 404, "unknown_op", "'cumsum_pb'", "did you mean 'cumsum_bp'")


def test_an_error_quotes_little_of_what_came(server):
    for body in (request("x" * 10**6), request("cumsum", ["y" * 10**6]), {"z" * 10**6: 1}):
        assert len(server.post("execute", body).content) < 500


def test_a_caller_may_hang_up_in_the_middle_of_a_body(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"POST /v1/execute HTTP/1.1\r\nHost: localhost\r\n")
        connection.sendall(b"Content-Length: 100\r\n\r\n{")
    assert server.http.get("/health/live").is_success


WORDS = ["dtype", "shape", "data", "base64", "offset", "axis", "num", "num_segments", "iArgs"]
WORDS += ["tArgs", "float16", "bfloat16", "int8", "uint64", "bool", "NaN", "AAAA", ""]
atoms = st.sampled_from([*WORDS, None, True, 0, 1, 2, -1, 0.5, 2**63, -(2**63), 10**400, 1e308])
junk = st.recursive(
    atoms,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
)
tensors = junk | st.fixed_dictionaries(
    {"dtype": st.sampled_from(WORDS[10:15])}, optional=dict.fromkeys(WORDS[1:5], junk)
)


@settings(max_examples=500)
@given(st.sampled_from(registry.all_ops()), st.data())
def test_no_change_to_a_good_request_is_a_server_error(server, op_class, data):
    body = catalog.entry(op_class)["example"]
    changed = list(body["tensors"])
    place = data.draw(st.integers(0, len(changed)))
    changed[place : place + 1] = data.draw(st.lists(tensors, max_size=1))
    args = data.draw(st.dictionaries(st.sampled_from(WORDS[5:10]), junk, max_size=1))
    for variant in (body | {"tensors": changed}, body | {"args": args}):
        assert server.post("execute", variant).status_code < 500
        headers = {"Content-Type": BINARY}
        assert server.post("validate", pack(variant, bytes(16)), headers=headers).status_code < 500
