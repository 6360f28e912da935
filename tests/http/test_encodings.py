"""JSON, base64 and the binary form all carry the same bits."""

import base64
import json

import numpy as np
import pytest
from hypothesis import given

from opwire import ops
from opwire.wire import binary, json_text
from opwire.wire.tensors import read_tensor, write_base64, write_json, write_plain
from tests.ops.cases import CASES
from tests.support.case import as_tuple
from tests.support.families import group
from tests.support.strategies import NUMBERS, any_bits
from tests.support.wire import (
    BINARY,
    assert_same_bits,
    outputs_of,
    pack,
    strict_json,
    to_array,
    unpack,
)


def as_base64(array):
    text = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": text}


@given(any_bits())
def test_every_dtype_and_shape_survives_each_form(array):
    for write in (write_json, write_plain, write_base64):
        text = json_text.dump(write(array))
        assert_same_bits(to_array(strict_json(text)), array)
        assert_same_bits(read_tensor(json_text.parse(text)), array)
    packer = binary.Packer()
    message = bytes(packer.finish([packer.write(np.zeros(3, "int8")), packer.write(array)]))
    text, buffers = binary.unpack(memoryview(message))
    nodes, data = unpack(message)
    for copy in (read_tensor(json.loads(bytes(text))[1], buffers), to_array(nodes[1], data)):
        assert (copy.dtype, copy.shape, copy.tobytes()) == (
            array.dtype,
            array.shape,
            array.tobytes(),
        )


@given(any_bits(NUMBERS))
def test_the_server_returns_the_same_bits_in_each_form(server, client, array):
    """A scan along an axis of length 1 changes nothing."""
    array = array[..., None]
    op = ops.CumSum(array, axis=-1)
    assert_same_bits(client.execute(op), array)
    for body in (op.descriptor(), op.descriptor(as_base64) | {"encoding": "base64"}):
        for accept in ("*/*", BINARY):
            (output,) = outputs_of(server.post("execute", body, headers={"Accept": accept}))
            assert_same_bits(output, array)


def test_a_long_complex_tensor_survives_json(server):
    array = np.random.default_rng(0).normal(size=(300, 200)).astype("float32").view("complex64")
    array[7, 7] = complex(-0.0, np.inf)
    (output,) = outputs_of(server.post("execute", ops.Permute(array).descriptor()))
    assert_same_bits(output, array.T)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_value_survives_json(dtype):
    array = np.arange(2**16, dtype=np.uint16).view(dtype)
    for part in (array, array[:0x7C00]):
        assert_same_bits(read_tensor(json_text.parse(json_text.dump(write_json(part)))), part)


def test_a_float32_whose_short_decimal_rounds_twice_survives_json():
    array = np.array([0x15AE43FD, 0x95AE43FD], np.uint32).view(np.float32)
    assert np.float32(float(str(array[0]))) != array[0]
    assert_same_bits(to_array(strict_json(json_text.dump(write_json(array)))), array)


@pytest.mark.one_process  # tests/cluster sends the table to a cluster.
@pytest.mark.parametrize("cases", group(CASES))
def test_the_op_table_gives_the_same_bits_by_json_and_by_the_sdk(server, client, cases):
    reply = server.post("batch", {"requests": [case.op.descriptor() for case in cases]})
    results = strict_json(reply.content)["results"], client.execute_many(c.op for c in cases)
    for case, by_json, by_sdk in zip(cases, *results, strict=True):
        case.check(by_sdk)
        for node, array in zip(by_json["outputs"], as_tuple(by_sdk), strict=True):
            assert_same_bits(to_array(node), array)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("count", [3, 1_000_000])
def test_a_client_written_from_the_docs_can_speak_the_binary_form(server, count, chunked):
    x = np.arange(count, dtype="<f4")
    tensor = {"dtype": "float32", "shape": [count], "offset": 4}
    body = pack(
        {"name": "rsub_scalar", "args": {"num": 1}, "tensors": [tensor]}, b"skip" + x.tobytes()
    )
    content = iter([body[:5], body[5:]]) if chunked else body
    headers = {"Content-Type": BINARY, "Accept": BINARY}
    response = server.http.post("/v1/execute", content=content, headers=headers)
    assert int(response.headers["content-length"]) == len(response.content)
    assert_same_bits(outputs_of(response)[0], 1 - x)


@pytest.mark.parametrize(
    ("accept", "answer"),
    [
        ("*/*", "application/json"),
        ("text/html", "application/json"),
        (f"application/json;q=0.5, {BINARY.upper()}", BINARY),
        (f"{BINARY};q=0, */*", "application/json"),
    ],
)
def test_accept_chooses_the_form(server, accept, answer):
    body = {"name": "cumsum", "tensors": [[1]]}
    assert (
        server.post("execute", body, headers={"Accept": accept}).headers["content-type"] == answer
    )


def test_json_is_read_as_people_save_and_send_it(server):
    text = '\ufeff{\r\n "name": "rsub_scalar", "args": {"num": 0},\r\n'
    text += ' "tensors": [[NaN, Infinity, "-Infinity", 1E2]]}\r\n'
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = strict_json(server.post("execute", text, headers=form).content)
    assert reply["outputs"][0]["data"] == ["NaN", "-Infinity", "Infinity", -100]
