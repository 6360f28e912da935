"""The protocol's requests and replies, to and from opwire's tensors."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, NotRequired

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from opwire import InvalidArgumentError, MalformedRequestError, Spec, TooLargeError
from opwire.core.dtypes import NAMES, DType, as_dtype, is_complex
from opwire.core.errors import Naming, excerpt, mismatch
from opwire.core.literals import Literal
from opwire.core.spec import Tensor, describe
from opwire.wire import binary
from opwire.wire.envelope import Envelope, Object
from opwire.wire.json_writer import JsonWriter
from opwire.wire.tensors import raw_bytes
from opwire_service.config.limits import Limits
from opwire_service.transports.http import compression, replies
from opwire_service.transports.http.bodies import Body, Reserve, read_message, size_limit

JSON_LENGTH = "Inference-Header-Content-Length"
_MAX_PARAMETERS = 64  # More than any op has args.
_COMPRESSED_BYTES_PER_ELEMENT = 16

# The protocol has no complex numbers.
DATATYPES = {
    name: name.upper().replace("BFLOAT", "BF").replace("FLOAT", "FP")
    for dtype, name in NAMES.items()
    if not is_complex(dtype)
}
_DTYPES = {datatype: as_dtype(name) for name, datatype in DATATYPES.items()}


class _Message(TypedDict):
    """Inputs by name. An op's args go in `parameters`, with lists as JSON strings."""

    id: NotRequired[str | None]
    model_name: NotRequired[str | None]  # The extension's own example has it.
    parameters: NotRequired[Object | None]
    inputs: list[Any]
    outputs: NotRequired[list[Any] | None]


class _Input(TypedDict):
    name: str
    shape: list[Any]
    datatype: str
    parameters: NotRequired[Object | None]
    data: NotRequired[Any]


class _Output(TypedDict):
    name: str
    parameters: NotRequired[Object | None]


MESSAGE, INPUT, OUTPUT = Envelope(_Message), Envelope(_Input), Envelope(_Output)


class Inference(NamedTuple):
    id: str | None
    parameters: dict[str, Any]
    inputs: dict[str, Any]
    """Arrays, or tensors in the JSON of /v1."""
    outputs: dict[str, bool]
    """The requested outputs, and whether each is wanted in binary."""
    is_binary: bool
    """Whether outputs are binary when the request names none."""


class _Body(Body):
    def parse(self, limits: Limits, reserve: Reserve, garbage: list[Any]) -> Any:
        return self.parse_json(limits, reserve, garbage, null_is_nan=True)  # As MLServer writes it.


async def read_body(request: Request, limits: Limits, reserve: Reserve) -> Body:
    length = _json_length(request, limits)
    coding = compression.coding_in(request, "Content-Encoding")
    limit = size_limit(limits, is_all_json=length is None)
    message = await read_message(request, limits, reserve, limit, length or 0)
    if coding:
        message = await compression.inflate(request, message, coding, limit, reserve)
    if length is None:
        return _Body(message, None)
    if length > len(message):
        raise MalformedRequestError(
            f"{JSON_LENGTH}: expected at most the body's {len(message)} bytes, got {length}"
        )
    return _Body(message[:length], message[length:])


def _json_length(request: Request, limits: Limits) -> int | None:
    if (stated := request.headers.get(JSON_LENGTH)) is None:
        return None
    if not (stated.isascii() and stated.isdigit() and len(stated) < 20):
        raise MalformedRequestError(f"{JSON_LENGTH}: expected a length, got {excerpt(stated)}")
    limits.check("max_json_bytes", length := int(stated), "the body's JSON has {} bytes")
    return length


def read_inference(document: Any, buffers: memoryview | None) -> Inference:
    message = MESSAGE.check(document)
    parameters = dict(message.get("parameters") or {})
    if len(parameters) > _MAX_PARAMETERS:
        raise TooLargeError(f"{len(parameters)} parameters, past the limit of {_MAX_PARAMETERS}")
    is_binary = _flag("binary_data_output", parameters.pop("binary_data_output", False))
    outputs = {}
    for name, output in _each("outputs", OUTPUT, message.get("outputs") or []):
        own = output.get("parameters") or {}
        with Naming("output", name):
            if "classification" in own or "shared_memory_region" in own:
                raise InvalidArgumentError("expected neither classification nor shared memory")
            outputs[name] = _flag("binary_data", own.get("binary_data", is_binary))

    inputs, rest = {}, memoryview(b"") if buffers is None else buffers
    for name, given in _each("inputs", INPUT, message["inputs"]):
        with Naming("input", name):
            inputs[name], rest = _read_input(given, rest)
    if rest:
        raise MalformedRequestError(f"the body has {len(rest)} bytes that no input claims")
    return Inference(message.get("id"), parameters, inputs, outputs, is_binary)


def _each(key: str, envelope: Envelope[Any], entries: list[Any]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for index, entry in enumerate(entries):
        with Naming(f"{key}[{index}]"):
            name = envelope.check(entry)["name"]
            if name in seen:
                raise InvalidArgumentError(f"expected each name once, got {excerpt(name)} again")
        seen.add(name)
        yield name, entry


def _read_input(given: _Input, buffers: memoryview) -> tuple[Any, memoryview]:
    """Returns the tensor, and the bytes that remain for later inputs."""
    dtype, data = read_dtype(given["datatype"]), given.get("data")
    size = (given.get("parameters") or {}).get("binary_data_size")
    if (size is None) == (data is None):
        raise InvalidArgumentError("expected either data or the parameter binary_data_size")
    if type(data) is np.ndarray:  # It came by gRPC.
        return data, buffers
    if size is None:
        values = Literal.read(data, null_is_nan=True) if type(data) is list else data
        return {"dtype": NAMES[dtype], "shape": given["shape"], "data": values}, buffers

    spec = Spec(given["shape"], dtype)
    if None in spec.shape:
        raise mismatch("every dimension", given["shape"]).within("shape")
    if size != (needed := spec.size * spec.dtype.itemsize):
        raise mismatch(f"{needed} for {describe(spec)}", size).within("binary_data_size")
    if needed > len(buffers):
        raise MalformedRequestError(
            f"expected {needed} bytes after the JSON, whose length goes in {JSON_LENGTH}, "
            f"got {len(buffers)}"
        )
    shape: Any = spec.shape
    return np.ndarray(shape, spec.dtype, buffers), buffers[needed:]


def read_dtype(datatype: str) -> DType:
    if (dtype := _DTYPES.get(datatype)) is None:
        raise mismatch(f"one of {', '.join(_DTYPES)}", datatype).within("datatype")
    return dtype


def _flag(name: str, value: Any) -> bool:
    if type(value) is not bool:
        raise mismatch("true or false", value).within(name)
    return value


def write_metadata(name: str, tensor: Tensor) -> dict[str, Any]:
    shape = [-1 if n is None else n for n in tensor.shape]
    if is_complex(tensor.dtype):
        raise InvalidArgumentError(
            f"{name}: the Open Inference Protocol has no datatype for {NAMES[tensor.dtype]}; "
            "use /v1, or the real and imaginary parts"
        )
    return {"name": name, "datatype": DATATYPES[NAMES[tensor.dtype]], "shape": shape}


def _respond(answer: dict[str, Any], coding: str | None = None) -> Response:
    writer = JsonWriter()
    outputs: list[dict[str, Any]] = []
    parts: list[bytes | bytearray | memoryview] = []
    for entry in answer["outputs"]:
        array = entry["output"].array
        outputs.append(written := write_metadata(entry["name"], array))
        if entry["is_binary"]:
            written["parameters"] = {"binary_data_size": array.nbytes}
            parts.append(raw_bytes(array))
        else:
            written["data"] = writer.write(array)["data"]
    text = writer.finish(answer | {"outputs": outputs})
    body, headers = text + binary.Body(parts), {JSON_LENGTH: str(text.size)} if parts else {}
    if coding:
        body, headers["Content-Encoding"] = compression.deflate(body, coding), coding
    media_type = "application/octet-stream" if parts else "application/json"
    response = replies.body_response(body, media_type)
    response.headers.update(headers)
    return response


def reply_format(request: Request) -> replies.ReplyFormat:
    """Compressed only for a caller that accepts just one coding, as Triton's clients do on request.

    Most HTTP libraries offer several by default, and compressing is slower than most networks.
    """
    coding = request.headers.get("accept-encoding", "").strip().lower()
    if coding in compression.CODINGS:
        return replies.ReplyFormat(partial(_respond, coding=coding), _COMPRESSED_BYTES_PER_ELEMENT)
    return replies.ReplyFormat(_respond, 0)
