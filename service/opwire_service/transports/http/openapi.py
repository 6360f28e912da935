"""The OpenAPI schemas of the /v1 routes. FastAPI cannot infer them, as it parses no bodies."""

from typing import Any

from fastapi.openapi.models import Example

from opwire.core.dtypes import NAMES
from opwire.graph.reader import GRADIENTS
from opwire.ops.api.bodies import BODY, NODE
from opwire.wire import binary
from opwire.wire.envelope import Envelope
from opwire_service.handlers import descriptors, graph_documents
from opwire_service.transports.http import problems

Schema = dict[str, Any]

SECURITY_SCHEMES = {"key": {"type": "http", "scheme": "bearer"}}


def object_of(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def required(**properties: Schema) -> Schema:
    """An object whose properties are all required."""
    return object_of(**properties) | {"required": list(properties)}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _map(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


TEXT: Schema = {"type": "string"}
_SPEC = {"dtype": {"enum": list(NAMES.values())}, "shape": list_of({"type": ["integer", "null"]})}
_PARTS = {key: {"description": "In place of data, if complex"} for key in ("real", "imag")}
_TENSOR = object_of(**_SPEC, data={"description": "Row-major values"}, **_PARTS, base64=TEXT)
_REF = object_of(ref=TEXT, **_SPEC)
_INPUT = {"anyOf": [_TENSOR, _REF, list_of({}), {"type": ["number", "boolean"]}]}
_OUTPUT = _TENSOR | {"required": list(_SPEC)}
_RESIDENT = required(ref=TEXT, **_SPEC)
_REPLY = required(outputs=list_of({"anyOf": [_OUTPUT, _RESIDENT]}), device=TEXT)
_RUN_REPLY = required(outputs=_map(_OUTPUT), device=TEXT)
_RUN_REPLY["properties"]["kept"] = list_of(_RESIDENT)
_STEP = required(
    nodes=list_of(required(name=TEXT, op=TEXT)),
    kernel=TEXT,
    start={"type": "number"},
    seconds={"type": "number"},
    allocated_bytes={"type": "integer"},
    live_bytes={"type": "integer"},
)
_RUN_REPLY["properties"]["profile"] = required(
    steps=list_of(_STEP), admitted_bytes={"type": "integer"}
)
_PROBLEM = required(
    title=TEXT, status={"type": "integer"}, code={"enum": list(problems.STATUSES)}, detail=TEXT
)
_ENTRY = required(
    name=TEXT, aliases=list_of(TEXT), inputs=list_of({}), args=list_of({}), example={}
)

_DESCRIPTOR = descriptors.DESCRIPTOR.adapter.json_schema()
_BODY: Schema = BODY.adapter.json_schema() | {"title": "Body"}
_BODY["properties"] |= {"shapes": _map(_SPEC["shape"]), "ops": list_of(NODE.adapter.json_schema())}
_ARGS = object_of(**dict.fromkeys(["cond", "body", "if_true", "if_false"], _BODY))
_ARGS |= {"type": ["object", "null"], "description": "Only loops and branches take bodies."}
_DESCRIPTOR["properties"] |= {"args": _ARGS, "tensors": list_of(_INPUT)}
_NODE = NODE.adapter.json_schema()
_NODE["properties"]["args"] = _ARGS
_BATCH = descriptors.BATCH.adapter.json_schema()
_BATCH["properties"]["requests"] = list_of(_DESCRIPTOR)


def _graph(envelope: Envelope[Any]) -> Schema:
    schema = envelope.adapter.json_schema()
    parts = {
        "placeholders": _map(object_of(**_SPEC)),
        "tensors": _map(_INPUT),
        "ops": list_of(_NODE),
        "gradients": {"anyOf": [one := GRADIENTS.adapter.json_schema(), list_of(one)]},
        "keep": _map({"anyOf": [TEXT, list_of(TEXT)]}),
    }
    schema["properties"] = {key: parts.get(key, own) for key, own in schema["properties"].items()}
    return schema


def parameter(name: str, place: str, **schema: Any) -> Schema:
    return {"name": name, "in": place, "required": place == "path", "schema": TEXT | schema}


def in_workspace(*parameters: Schema) -> Schema:
    """The given parameters, and the headers that every route in a workspace takes."""
    workspace = parameter("Opwire-Workspace", "header", default="default")
    timeout = parameter("Opwire-Timeout", "header", type="number", minimum=0)
    timeout["description"] = "Seconds, after which the work is cancelled and the reply is 504."
    lease = parameter("Opwire-Lease", "header")
    lease["description"] = "Any token. The `~` names bound under it last while requests carry it."
    return {"parameters": [*parameters, workspace, timeout, lease]}


def operation(reply: Schema | None) -> Schema:
    """An operation with no body. A `reply` of None means that it returns no JSON."""
    problem = {"description": "An error", "content": {problems.MEDIA_TYPE: {"schema": _PROBLEM}}}
    success = {"200": {"content": {"application/json": {"schema": reply}}}} if reply else {}
    return {"security": [{"key": []}, {}], "responses": success | {"default": problem}}


def _post(body: Schema, example: Any, reply: Schema) -> Schema:
    forms = {"application/json": {"schema": body, "example": example}, binary.MEDIA_TYPE: {}}
    return operation(reply) | {"requestBody": {"required": True, "content": forms}}


def probe(status: str) -> Schema:
    return operation(required(status={"const": status})) | {"security": []}


_RSUB = {"name": "rsub_scalar", "args": {"num": 10}, "tensors": [[1, 2, 3]]}
_BETAINC = {"name": "betainc", "tensors": [2, 3, {"dtype": "float32", "data": [0.25, 0.5]}]}
_CUMSUM = {"name": "cumsum", "tensors": [{"dtype": "float32", "shape": [None, 4]}]}
_SQUARES = [
    {"name": "square", "tensors": ["x"], "outputs": ["squares"]},
    {"name": "reduce_sum", "tensors": ["squares"], "outputs": ["loss"]},
]
_GRAPH = {"ops": _SQUARES, "gradients": {"of": "loss", "wrt": {"x": "dx"}}, "fetch": ["loss", "dx"]}
_FEEDS = {"tensors": {"x": [1, 2, 3]}}

_KEY = parameter("Idempotency-Key", "header")
_KEPT = parameter("kept", "query", enum=["false", "true"])
_TENSOR_NAME = parameter("name", "path") | {"examples": {"w": {"value": "w"}}}
_GRAPH_NAME = parameter("name", "path") | {"examples": {"squares": {"value": "squares"}}}
_HOME = parameter("workspace", "query")

EXECUTE = _post(_DESCRIPTOR, _RSUB, _REPLY) | in_workspace(_KEY)
BATCH = _post(
    _BATCH,
    {"requests": [_RSUB, _BETAINC]},
    required(results=list_of({"anyOf": [_REPLY, required(error=_PROBLEM)]})),
) | in_workspace(_KEY)
RUN = _post(_graph(graph_documents.ONE_RUN), _FEEDS | _GRAPH, _RUN_REPLY) | in_workspace(
    _KEPT, _KEY
)
RUN_GRAPH = _post(_graph(graph_documents.FEEDS), _FEEDS, _RUN_REPLY) | in_workspace(
    _GRAPH_NAME, _HOME, _KEPT, _KEY
)
VALIDATE = (
    _post(_DESCRIPTOR, _CUMSUM, required(outputs=list_of(required(**_SPEC)))) | in_workspace()
)

RENEW_LEASE = operation(required(seconds={"type": "integer"})) | in_workspace()
END_LEASE = operation(None) | in_workspace()

LIST_TENSORS = operation(required(tensors=list_of(_RESIDENT))) | in_workspace()
PUT_TENSOR = _post(_TENSOR, {"dtype": "float32", "data": [1, 2]}, _RESIDENT) | in_workspace(
    _TENSOR_NAME, _KEY
)
GET_TENSOR = operation({"anyOf": [_OUTPUT, _RESIDENT]}) | in_workspace(
    _TENSOR_NAME,
    parameter("data", "query", enum=["true", "false"]),
    parameter("encoding", "query", enum=["json", "base64"]),
    parameter("epoch", "query"),
)
DELETE_TENSOR = operation(None) | in_workspace(_TENSOR_NAME, _KEY)
LIST_GRAPHS = operation(required(graphs=list_of(required(name=TEXT)))) | in_workspace()
PUT_GRAPH = _post(
    _graph(graph_documents.REGISTRATION),
    {"placeholders": {"x": {"dtype": "float32", "shape": [None]}}} | _GRAPH,
    required(name=TEXT),
) | in_workspace(_GRAPH_NAME, _HOME, _KEY)
GET_GRAPH = operation(
    required(name=TEXT, placeholders=_map(required(**_SPEC)), refs=list_of(TEXT), values=_map({}))
) | in_workspace(_GRAPH_NAME, _HOME)
DELETE_GRAPH = operation(None) | in_workspace(_GRAPH_NAME, _HOME, _KEY)
DELETE_WORKSPACE = operation(None) | in_workspace(_KEY)

OPS = operation(required(ops=list_of(_ENTRY)))
OP = operation(_ENTRY)
OP_NAME = {"betainc": Example(value="betainc")}
METRICS = operation(None)
INFO = operation(
    required(
        version=TEXT,
        device=TEXT,
        backend=TEXT,
        workers={"type": "array"},
        limits={"type": "object"},
    )
)
