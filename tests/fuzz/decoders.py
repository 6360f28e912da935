"""What the fuzzer drives: a body's way from bytes to a checked op or graph. No kernel runs."""

import asyncio
import codecs
import json
from functools import partial

from h2.connection import H2Connection
from tritonclient.grpc.service_pb2 import ModelInferRequest
from websockets.protocol import Protocol, Side

from opwire import InternalError, OpwireError
from opwire.core.dtypes import is_float
from opwire.graph.reader import Reader
from opwire.wire import binary
from opwire.wire.json_reader import JsonReader
from opwire.wire.tensors import read_tensor
from opwire_service.config.limits import Limits
from opwire_service.handlers.bounded_graph import BoundedGraph
from opwire_service.handlers.descriptors import read_op
from opwire_service.handlers.graph_documents import REGISTRATION
from opwire_service.transports.grpc.messages import InferRequest
from opwire_service.transports.http.inference.messages import read_inference
from tests.fuzz.documents import ENTRIES, graph
from tests.support import streams
from tests.support.socketless import GRPC_HEADERS, GrpcLink, Link
from tests.support.wire import DTYPES, pack

LIMITS = Limits(max_graph_nodes=2000)
FRAMES, HTTP2, PROTOBUF = b"WS", b"H2", b"PB"
"""Prefixes: for what a caller sends on /v1/stream, on the gRPC port, and as one gRPC message."""
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def decode(data):
    prefix, rest = data[:2], data[2:]
    if prefix == FRAMES:
        return asyncio.run(_decode_frames(rest))
    if prefix == HTTP2:
        return asyncio.run(_decode_http2(rest))
    if prefix == PROTOBUF:
        message = InferRequest(memoryview(rest), None).parse(LIMITS, lambda size: None, [])
        message.pop("model_version", None)
        return read_inference(message, None)
    return _decode_body(data)


async def _decode_http2(data):
    """Whatever comes, the connection raises nothing, and no call outlives it."""

    async def echo(body):
        return body

    bugs, link = [], GrpcLink(echo)
    asyncio.get_running_loop().set_exception_handler(lambda _, told: bugs.append(told["exception"]))
    # The parts end wherever "|" is, so that the fuzzer also chooses when calls get their turns.
    for part in (_PREFACE + data).split(b"|"):
        await link.deliver(part)
    link.stream.connection_lost(None)
    await asyncio.gather(*link.server.tasks)
    if bugs:
        raise AssertionError("the connection has failed") from bugs[0]


async def _decode_frames(data):
    """Whatever comes, the stream raises nothing, and writes only valid frames."""
    bugs = []

    async def answer(scope):
        try:
            _decode_body(bytes(scope.get("body", b"")))
        except Exception as error:
            if isinstance(error, InternalError) or not isinstance(error, OpwireError):
                bugs.append(error)
        return b""

    asyncio.get_running_loop().set_exception_handler(lambda _, told: bugs.append(told["exception"]))
    link = Link(answer)
    for piece in data[: len(data) // 2], data[len(data) // 2 :]:
        link.stream.data_received(piece)
        await asyncio.gather(link.settle(), *link.server.tasks)
    (caller := Protocol(Side.CLIENT)).receive_data(bytes(link.sent))
    if bug := next(iter(bugs), caller.parser_exc):
        raise AssertionError("the stream has failed") from bug


def _decode_body(body):
    text, buffers = memoryview(body), None
    if body.startswith(binary.MAGIC):
        text, buffers = binary.unpack(text)
    document = JsonReader(LIMITS, reserve=lambda size: None).read(text)
    read = partial(read_tensor, buffers=buffers)
    if isinstance(document, dict) and "ops" in document:
        reader = Reader(BoundedGraph(LIMITS, sent=0), read)
        reader.read(REGISTRATION.check(document))
        return reader.variables()
    if isinstance(document, dict) and "dtype" in document:
        return read(document)
    return read_op(document, read)


def seeds():
    """Inputs that decode: each op alone and in a graph, each dtype in each form, and frames."""
    documents = []
    for entry in ENTRIES:
        example = entry["example"]
        op = read_op(example)
        whole = graph(example, op.num_outputs)
        if not (op.inputs and is_float(op.inputs[0].dtype) and is_float(op.specs[0].dtype)):
            whole = {"tensors": whole["tensors"], "ops": whole["ops"][:1]}
        documents += [example, whole]
    for dtype in DTYPES:
        spec = {"dtype": dtype.name, "shape": [8 // dtype.itemsize]}
        documents += [spec, spec | {"base64": "AAEAAQABAAE="}]
        documents += [{"dtype": dtype.name, "data": [0, 1.0] * 600}]
        yield pack(spec | {"offset": 8}, bytes(16))
        yield pack({"name": "reshape", "tensors": [spec | {"offset": 0}, [-1]]}, bytes(8))
    documents += [
        {"name": "add", "tensors": [{"dtype": "float32", "data": [0.25, -1e9] * 300}] * 2},
        {"dtype": "float16", "data": [[float("nan"), float("-inf")], ["Infinity", -0.0]]},
        {
            "placeholders": {"x": {"dtype": "float32", "shape": [None, 2]}},
            "ops": [{"name": "Pow", "tensors": ["x", 3], "outputs": ["y"]}],
            "gradients": [
                {"of": "y", "wrt": {"x": "dx"}, "seed": 1},
                {"of": "dx", "wrt": {"x": "ddx"}, "seed": "y"},
            ],
        },
    ]
    yield from (json.dumps(document).encode() for document in documents)
    message = streams.request(1, "execute?a=%20", documents[0], **{"Opwire-Timeout": "1"})
    cancel, frame = streams.pack({"id": 1, "cancel": True}), streams.frame
    yield FRAMES + frame(message) + frame(cancel)
    yield FRAMES + frame(message[:9], 0x02) + frame(b"ping", 0x89) + frame(message[9:], 0x80)
    yield FRAMES + frame(streams.request(2, "info", method="GET")) + frame(b"\x03\xe8", 0x88)
    yield codecs.BOM_UTF8 + b'{"dtype": " FLOAT32",\r\n"data": 1}'
    yield from grpc_seeds()


def grpc_seeds():
    (caller := H2Connection()).initiate_connection()
    parts = [caller.data_to_send().removeprefix(_PREFACE)]
    for number in 1, 3, 5:
        caller.send_headers(number, GRPC_HEADERS)
        caller.send_data(number, b"abc", end_stream=number == 1, pad_length=2)
    parts.append(caller.data_to_send())
    caller.increment_flow_control_window(9, 3)
    caller.send_headers(3, [("trailer", "1")], end_stream=True)
    caller.reset_stream(5)
    caller.ping(bytes(8))
    caller.close_connection()
    yield HTTP2 + b"|".join([*parts, caller.data_to_send()])
    x, raw = {"name": "x", "datatype": "INT8", "shape": [2, 20]}, [bytes(40)]
    typed = x | {"contents": {"int_contents": range(-20, 20)}}
    rest = {"parameters": {"num": {"double_param": 2}}, "outputs": [{"name": "y"}], "id": "1"}
    for inputs in {"inputs": [typed]}, {"inputs": [x], "raw_input_contents": raw}:
        yield PROTOBUF + ModelInferRequest(**inputs, **rest).SerializeToString()
