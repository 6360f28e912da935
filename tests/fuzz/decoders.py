"""What the fuzzer drives: a body's way from bytes to a checked op or graph. No kernel runs."""

import codecs
import json
from functools import partial

from opwire.core.dtypes import is_float
from opwire.graph.reader import Reader
from opwire.wire import binary
from opwire.wire.json_reader import JsonReader
from opwire.wire.tensors import read_tensor
from opwire_service.config.limits import Limits
from opwire_service.handlers.bounded_graph import BoundedGraph
from opwire_service.handlers.descriptors import read_op
from opwire_service.handlers.graph_documents import REGISTRATION
from tests.fuzz.documents import ENTRIES, graph
from tests.support.wire import DTYPES, pack

LIMITS = Limits(max_graph_nodes=2000)


def decode(body):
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
    """Bodies that decode: each op alone and in a graph, and each dtype in each form."""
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
    yield codecs.BOM_UTF8 + b'{"dtype": " FLOAT32",\r\n"data": 1}'
