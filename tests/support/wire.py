"""The wire format as docs/http.md describes it, written without the SDK's code."""

import base64
import json
import struct

import ml_dtypes  # noqa: F401  It teaches NumPy the name bfloat16.
import numpy as np

BINARY = "application/vnd.opwire.v1"
DTYPES = [
    np.dtype(name)
    for name in ["bool", "float16", "bfloat16", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
]
COMPLEXES = [np.dtype("complex64"), np.dtype("complex128")]


def strict_json(text):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def to_array(node, data=b""):
    dtype, shape = np.dtype(node["dtype"]), node["shape"]
    if "offset" in node:
        return np.ndarray(shape, dtype, data, node["offset"])
    if "base64" in node:
        return np.frombuffer(base64.b64decode(node["base64"]), dtype).reshape(shape)
    if dtype.kind == "c":
        pairs = np.stack([np.array(node[key], float) for key in ("real", "imag")], axis=-1)
        return pairs.view(complex).astype(dtype).reshape(shape)
    if dtype.kind in "biu":
        return np.array(node["data"], dtype).reshape(shape)
    return np.array(node["data"], float).astype(dtype).reshape(shape)


def pack(document, data=b""):
    text = json.dumps(document).encode()
    head = b"OPW1" + struct.pack("<I", len(text)) + text
    return head + bytes(-len(head) % 64) + data


def unpack(message):
    magic, length = struct.unpack_from("<4sI", message)
    assert magic == b"OPW1"
    return strict_json(message[8 : 8 + length]), message[(8 + length + 63) // 64 * 64 :]


def outputs_of(response):
    assert response.status_code == 200, response.text
    is_binary = response.headers["content-type"] == BINARY
    reply, data = unpack(response.content) if is_binary else (strict_json(response.content), b"")
    return tuple(to_array(node, data) for node in reply["outputs"])


def assert_same_bits(got, want):
    """JSON has one spelling for NaN, so all NaNs count as one."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    with np.errstate(invalid="ignore"):
        missing = want != want
        assert ((got != got) == missing).all()
    assert got[~missing].tobytes() == want[~missing].tobytes()
