"""What the OpenAPI page says of each route's body and reply, since FastAPI sees neither."""

from typing import Any

from fastapi.openapi.models import Example

from opwire.core.dtypes import NAMES
from opwire.graph.reader import GRADIENTS, NODE
from opwire.wire import binary
from opwire.wire.envelope import Envelope
from opwire_service.handlers import descriptors, graph_documents
from opwire_service.transports.http import problems
from opwire_service.transports.http.inference import messages

Schema = dict[str, Any]

SECURITY_SCHEMES = {"key": {"type": "http", "scheme": "bearer"}}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def _whole(**properties: Schema) -> Schema:
    return _object(**properties) | {"required": list(properties)}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _map(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


_TEXT: Schema = {"type": "string"}
_SPEC = {"dtype": {"enum": list(NAMES.values())}, "shape": _list({"type": ["integer", "null"]})}
_TENSOR = _object(**_SPEC, data={"description": "Row-major values"}, base64=_TEXT)
_REF = _object(ref=_TEXT, **_SPEC)
_INPUT = {"anyOf": [_TENSOR, _REF, _list({}), {"type": ["number", "boolean"]}]}
_OUTPUT = _TENSOR | {"required": list(_SPEC)}
_RESIDENT = _whole(ref=_TEXT, **_SPEC)
_REPLY = _whole(outputs=_list({"anyOf": [_OUTPUT, _RESIDENT]}), device=_TEXT)
_RUN_REPLY = _whole(outputs=_map(_OUTPUT), device=_TEXT)
_RUN_REPLY["properties"]["kept"] = _list(_RESIDENT)
_PROBLEM = _whole(
    title=_TEXT, status={"type": "integer"}, code={"enum": list(problems.STATUSES)}, detail=_TEXT
)
_ENTRY = _whole(name=_TEXT, aliases=_list(_TEXT), inputs=_list({}), args=_list({}), example={})

_DESCRIPTOR = descriptors.DESCRIPTOR.adapter.json_schema()
_DESCRIPTOR["properties"]["tensors"] = _list(_INPUT)
_BATCH = descriptors.BATCH.adapter.json_schema()
_BATCH["properties"]["requests"] = _list(_DESCRIPTOR)


def _graph(envelope: Envelope[Any]) -> Schema:
    schema = envelope.adapter.json_schema()
    parts = {
        "placeholders": _map(_object(**_SPEC)),
        "tensors": _map(_INPUT),
        "ops": _list(NODE.adapter.json_schema()),
        "gradients": {"anyOf": [one := GRADIENTS.adapter.json_schema(), _list(one)]},
        "keep": _map({"anyOf": [_TEXT, _list(_TEXT)]}),
    }
    schema["properties"] = {key: parts.get(key, own) for key, own in schema["properties"].items()}
    return schema


def _parameter(name: str, place: str, **schema: Any) -> Schema:
    return {"name": name, "in": place, "required": place == "path", "schema": _TEXT | schema}


def _taking(*parameters: Schema) -> Schema:
    """What a route that works in a workspace takes besides a body."""
    workspace = _parameter("Opwire-Workspace", "header", default="default")
    timeout = _parameter("Opwire-Timeout", "header", type="number", minimum=0)
    timeout["description"] = "Seconds, after which the work is cancelled and the reply is 504."
    lease = _parameter("Opwire-Lease", "header")
    lease["description"] = "Any token. The `~` names bound under it last while requests carry it."
    return {"parameters": [*parameters, workspace, timeout, lease]}


def _get(reply: Schema | None) -> Schema:
    problem = {"description": "An error", "content": {problems.MEDIA_TYPE: {"schema": _PROBLEM}}}
    success = {"200": {"content": {"application/json": {"schema": reply}}}} if reply else {}
    return {"security": [{"key": []}, {}], "responses": success | {"default": problem}}


def _post(body: Schema, example: Any, reply: Schema) -> Schema:
    forms = {"application/json": {"schema": body, "example": example}, binary.MEDIA_TYPE: {}}
    return _get(reply) | {"requestBody": {"required": True, "content": forms}}


def probe(status: str) -> Schema:
    return _get(_whole(status={"const": status})) | {"security": []}


_RSUB = {"name": "rsub_scalar", "args": {"num": 10}, "tensors": [[1, 2, 3]]}
_BETAINC = {"name": "betainc", "tensors": [2, 3, {"dtype": "float32", "data": [0.25, 0.5]}]}
_CUMSUM = {"name": "cumsum", "tensors": [{"dtype": "float32", "shape": [None, 4]}]}
_SQUARES = [
    {"name": "square", "tensors": ["x"], "outputs": ["squares"]},
    {"name": "reduce_sum", "tensors": ["squares"], "outputs": ["loss"]},
]
_GRAPH = {"ops": _SQUARES, "gradients": {"of": "loss", "wrt": {"x": "dx"}}, "fetch": ["loss", "dx"]}
_FEEDS = {"tensors": {"x": [1, 2, 3]}}

_KEY = _parameter("Idempotency-Key", "header")
_KEPT = _parameter("kept", "query", enum=["false", "true"])
_TENSOR_NAME = _parameter("name", "path") | {"examples": {"w": {"value": "w"}}}
_GRAPH_NAME = _parameter("name", "path") | {"examples": {"squares": {"value": "squares"}}}

EXECUTE = _post(_DESCRIPTOR, _RSUB, _REPLY) | _taking(_KEY)
BATCH = _post(
    _BATCH,
    {"requests": [_RSUB, _BETAINC]},
    _whole(results=_list({"anyOf": [_REPLY, _whole(error=_PROBLEM)]})),
) | _taking(_KEY)
RUN = _post(_graph(graph_documents.ONE_RUN), _FEEDS | _GRAPH, _RUN_REPLY) | _taking(_KEPT, _KEY)
RUN_GRAPH = _post(_graph(graph_documents.FEEDS), _FEEDS, _RUN_REPLY) | _taking(
    _GRAPH_NAME, _KEPT, _KEY
)
VALIDATE = _post(_DESCRIPTOR, _CUMSUM, _whole(outputs=_list(_whole(**_SPEC)))) | _taking()

RENEW_LEASE = _get(_whole(seconds={"type": "integer"})) | _taking()
END_LEASE = _get(None) | _taking()

LIST_TENSORS = _get(_whole(tensors=_list(_RESIDENT))) | _taking()
PUT_TENSOR = _post(_TENSOR, {"dtype": "float32", "data": [1, 2]}, _RESIDENT) | _taking(
    _TENSOR_NAME, _KEY
)
GET_TENSOR = _get({"anyOf": [_OUTPUT, _RESIDENT]}) | _taking(
    _TENSOR_NAME,
    _parameter("data", "query", enum=["true", "false"]),
    _parameter("encoding", "query", enum=["json", "base64"]),
    _parameter("epoch", "query"),
)
DELETE_TENSOR = _get(None) | _taking(_TENSOR_NAME, _KEY)
LIST_GRAPHS = _get(_whole(graphs=_list(_whole(name=_TEXT)))) | _taking()
PUT_GRAPH = _post(
    _graph(graph_documents.REGISTRATION),
    {"placeholders": {"x": {"dtype": "float32", "shape": [None]}}} | _GRAPH,
    _whole(name=_TEXT),
) | _taking(_GRAPH_NAME, _KEY)
GET_GRAPH = _get(
    _whole(name=_TEXT, placeholders=_map(_whole(**_SPEC)), refs=_list(_TEXT), values=_map({}))
) | _taking(_GRAPH_NAME)
DELETE_GRAPH = _get(None) | _taking(_GRAPH_NAME, _KEY)
DELETE_WORKSPACE = _get(None) | _taking(_KEY)

OPS = _get(_whole(ops=_list(_ENTRY)))
OP = _get(_ENTRY)
OP_NAME = {"betainc": Example(value="betainc")}
METRICS = _get(None)
INFO = _get(
    _whole(
        version=_TEXT,
        device=_TEXT,
        backend=_TEXT,
        workers={"type": "array"},
        limits={"type": "object"},
    )
)


def _v2(operation: Schema) -> Schema:
    failure = {"application/json": {"schema": _whole(error=_TEXT)}}
    operation["responses"]["default"] = {"description": "An error", "content": failure}
    return operation


def v2_probe(key: str) -> Schema:
    return _v2(_get(_whole(**{key: {"const": True}}))) | {"security": []}


_MODEL = _taking(_parameter("name", "path") | {"examples": {"op": {"value": "rsub_scalar"}}})
_V2_TENSORS = _list(
    _whole(
        name=_TEXT,
        datatype={"enum": list(messages.DATATYPES.values())},
        shape=_list({"type": "integer"}),
    )
)
_V2_REQUEST = messages.MESSAGE.adapter.json_schema()
_V2_REQUEST["properties"]["inputs"] = _list(messages.INPUT.adapter.json_schema())
_V2_REQUEST["properties"]["outputs"] = _list(messages.OUTPUT.adapter.json_schema())
_V2_RSUB = {
    "parameters": {"num": 10},
    "inputs": [{"name": "x", "datatype": "FP32", "shape": [3], "data": [1, 2, 3]}],
}
_V2_FORMS = {
    "application/json": {"schema": _V2_REQUEST, "example": _V2_RSUB},
    "application/octet-stream": {},
}

V2_SERVER = _v2(_get(_whole(name=_TEXT, version=_TEXT, extensions=_list(_TEXT))))
V2_READY = _v2(_get(_whole(name=_TEXT, ready={"const": True}))) | _MODEL
V2_MODEL = (
    _v2(_get(_whole(name=_TEXT, platform=_TEXT, inputs=_V2_TENSORS, outputs=_V2_TENSORS))) | _MODEL
)
_V2_REPLY = _whole(model_name=_TEXT, id=_TEXT, outputs=_V2_TENSORS)
V2_INFER = _v2(_get(_V2_REPLY | {"required": ["model_name", "outputs"]})) | _MODEL
V2_INFER["requestBody"] = {"required": True, "content": _V2_FORMS}
V2_INFER["responses"]["200"]["content"]["application/octet-stream"] = {}
