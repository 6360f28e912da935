"""gRPC's messages, to and from the documents and answers of /v2."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
from starlette.requests import Request
from starlette.responses import Response

from opwire import InvalidArgumentError, MalformedRequestError, OpwireError, Spec, TooLargeError
from opwire.core.errors import Naming
from opwire.core.spec import Array, check_rank, describe
from opwire.wire import binary
from opwire.wire.tensors import raw_bytes
from opwire_kernels import pool
from opwire_service.config.limits import Limits
from opwire_service.transports.grpc import protobuf, schema
from opwire_service.transports.http import compression
from opwire_service.transports.http.bodies import Body, Reserve, in_time
from opwire_service.transports.http.inference.messages import read_dtype, write_metadata
from opwire_service.transports.http.problems import STATUSES
from opwire_service.transports.http.replies import ReplyFormat, body_response

MEDIA_TYPE = "application/grpc"
UNIMPLEMENTED = 12

_PREFIX = struct.Struct(">BI")  # Whether the message is compressed, and its length.
_MAX_REPLY_BYTES = (1 << 31) - 1
_MAX_DETAIL_BYTES = 2000  # Escaped, it must fit the 8 KiB that clients allow for headers.
# gRPC's status for each of HTTP's.
_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 410: 5, 413: 8, 422: 3, 500: 13, 503: 14, 504: 4, 507: 8}
_CONTENTS = {
    "BOOL": "bool_contents",
    **dict.fromkeys(["INT8", "INT16", "INT32"], "int_contents"),
    "INT64": "int64_contents",
    **dict.fromkeys(["UINT8", "UINT16", "UINT32"], "uint_contents"),
    "UINT64": "uint64_contents",
    "FP32": "fp32_contents",
    "FP64": "fp64_contents",
}


class Unread(Body):
    """A message with no fields that matter."""

    def parse(self, limits: Limits, reserve: Reserve, garbage: list[Any]) -> Any:
        return {}


class ModelRequest(Body):
    def parse(self, limits: Limits, reserve: Reserve, garbage: list[Any]) -> Any:
        return protobuf.Reader(limits, reserve).read(schema.MODEL_NAME, self.text)


class InferRequest(Body):
    def parse(self, limits: Limits, reserve: Reserve, garbage: list[Any]) -> Any:
        message = protobuf.Reader(limits, reserve).read(schema.INFER_REQUEST, self.text)
        inputs, raw = message.setdefault("inputs", []), message.pop("raw_input_contents", [])
        if raw and len(raw) != len(inputs):
            raise InvalidArgumentError(
                f"raw_input_contents: expected one for each of {len(inputs)} inputs, got {len(raw)}"
            )
        for entry in (message, *inputs, *message.get("outputs", ())):
            entry["parameters"] = dict(map(_parameter, entry.get("parameters", ())))
        for index, given in enumerate(inputs):
            with Naming("input", given.get("name", "")):
                given["data"] = _tensor(given, raw[index] if raw else None, reserve)
        message["parameters"]["binary_data_output"] = True
        return message


def _parameter(entry: dict[str, Any]) -> tuple[str, Any]:
    """Of several choices, the last counts."""
    return entry.get("key", ""), next(reversed(entry.get("value", {}).values()), None)


def _tensor(given: dict[str, Any], raw: memoryview | None, reserve: Reserve) -> Array:
    dtype, sizes = read_dtype(given.get("datatype", "")), given.get("shape", ())
    check_rank(len(sizes))
    shape = given["shape"] = list(map(int, sizes))
    spec, contents = Spec(shape, dtype), given.pop("contents", {})
    filled = [name for name, values in contents.items() if values.size]
    if raw is not None:
        if filled:
            raise InvalidArgumentError("expected either contents or raw_input_contents, got both")
        if len(raw) != (needed := spec.size * dtype.itemsize):
            raise InvalidArgumentError(
                f"expected {needed} bytes for {describe(spec)}, got {len(raw)}"
            )
        return np.ndarray(shape, dtype, raw)

    field = _CONTENTS.get(given["datatype"], "raw_input_contents")
    if filled != [field] * bool(spec.size):
        got = " and ".join(filled) or "no values"
        raise InvalidArgumentError(f"expected {describe(spec)} in {field}, got {got}")
    values: Array = contents[field] if filled else np.empty(0, dtype)
    if values.size != spec.size:
        raise InvalidArgumentError(
            f"expected {spec.size} values for shape {shape}, got {values.size}"
        )
    if values.dtype != dtype:
        bounds = np.iinfo(dtype)
        for end in int(values.min()), int(values.max()):
            if not bounds.min <= end <= bounds.max:
                raise InvalidArgumentError(
                    f"expected numbers from {bounds.min} to {bounds.max} for {dtype}, got {end}"
                )
        reserve(values.size * dtype.itemsize)
    return values.astype(dtype, copy=False).reshape(shape)


async def read_body(kind: type[Body], request: Request, limits: Limits, reserve: Reserve) -> Body:
    """Read the call's one message. Its length is checked and reserved before its bytes are read."""
    head, message, filled = b"", None, 0
    async with in_time(limits):
        async for piece in request.stream():
            chunk = memoryview(piece)
            if message is None:
                missing = _PREFIX.size - len(head)
                head, chunk = head + chunk[:missing], chunk[missing:]
                if len(head) < _PREFIX.size:
                    continue
                is_compressed, size = _PREFIX.unpack(head)
                limits.check("max_body_bytes", size, "the message has {} bytes")
                reserve(size)
                message = pool.empty((size,), np.uint8).data
            if filled + len(chunk) > size:
                raise MalformedRequestError("expected one message, got more")
            message[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
    if message is None or filled < size:
        raise MalformedRequestError("expected one message, but the request ended before its end")
    if is_compressed:
        coding = compression.coding_in(request, "grpc-encoding")
        if coding is None:
            raise MalformedRequestError("a compressed message needs the header grpc-encoding")
        message = await compression.inflate(request, message, coding, "max_body_bytes", reserve)
    return kind(message, None)


def respond(kind: protobuf.Message, answer: Any) -> Response:
    body = binary.Body(protobuf.write(kind, answer))
    if body.size > _MAX_REPLY_BYTES:
        raise TooLargeError(f"the reply has {body.size} bytes, past gRPC's limit of 2 GiB")
    return body_response(binary.Body([_PREFIX.pack(False, body.size)]) + body, MEDIA_TYPE)


def _respond_with_tensors(answer: Any) -> Response:
    arrays = {entry["name"]: entry["output"].array for entry in answer["outputs"]}
    tensors = {
        "outputs": [write_metadata(*entry) for entry in arrays.items()],
        "raw_output_contents": list(map(raw_bytes, arrays.values())),
    }
    return respond(schema.INFER_REPLY, answer | tensors)


def reply_format(kind: protobuf.Message) -> ReplyFormat:
    encode: Callable[[Any], Response] = partial(respond, kind)
    return ReplyFormat(_respond_with_tensors if kind is schema.INFER_REPLY else encode, 0)


def error_response(path: str, error: OpwireError, code: int | None = None) -> Response:
    """Its HTTP status is for the log and the metrics. The caller gets gRPC's."""
    status, detail = STATUSES[error.code], error.detail.encode(errors="replace")
    headers = {
        "content-type": MEDIA_TYPE,
        "grpc-status": str(code or _CODES[status]),
        "grpc-message": quote(detail[:_MAX_DETAIL_BYTES], safe=" '\"(),:;=?[]{}/"),
        "opwire-code": error.code,
    }
    return Response(None, status, headers)
