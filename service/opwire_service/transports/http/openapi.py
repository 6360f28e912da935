"""The OpenAPI schemas of the /v1 routes. FastAPI cannot infer them, as it parses no bodies."""

from typing import Any

from fastapi.openapi.models import Example

from opwire.core.dtypes import NAMES
from opwire.core.literals import NON_FINITE
from opwire.graph.reader import GRADIENTS
from opwire.ops.api.bodies import BODY, NODE
from opwire.wire import binary
from opwire.wire.envelope import Envelope
from opwire_service.handlers import descriptors, graph_documents
from opwire_service.transports.http import problems

Schema = dict[str, Any]

COMPONENTS: dict[str, dict[str, Schema]] = {
    "schemas": {},
    "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
}


def named(name: str, schema: Schema) -> Schema:
    """Make the schema a component, which a generated client has as a class of this name."""
    COMPONENTS["schemas"][name] = schema
    return {"$ref": f"#/components/schemas/{name}"}


def schema_of(envelope: Envelope[Any], **parts: Schema) -> Schema:
    """The envelope's schema, in which `parts` describe the keys that it does not look inside."""
    schema = envelope.adapter.json_schema()
    schema["properties"] = {
        key: parts.get(key) or {word: part for word, part in own.items() if word != "title"}
        for key, own in schema["properties"].items()
    }
    del schema["title"]
    return schema


def object_of(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def required(**properties: Schema) -> Schema:
    """An object whose properties are all required."""
    return object_of(**properties) | {"required": list(properties)}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def map_of(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def with_optional(schema: Schema, **properties: Schema) -> Schema:
    return schema | {"properties": schema["properties"] | properties}


def raw_bytes(description: str) -> Schema:
    return {"schema": {"type": "string", "format": "binary", "description": description}}


TEXT: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer"}
FLAG: Schema = {"type": "boolean"}
_NUMBER: Schema = {"type": "number"}
_BINARY = raw_bytes(
    "The binary form: `OPW1`, the length of the JSON as 4 little-endian bytes, the same JSON as in "
    "a plain body, zeros up to a multiple of 64, and then the data section. A tensor's `offset` "
    "says where its elements start in that section, row-major and little-endian."
)

_DTYPE = named("DType", {"type": "string", "enum": list(NAMES.values())})
_SHAPE = list_of({"type": ["integer", "null"]})
_SPEC = {"dtype": _DTYPE, "shape": _SHAPE}
_TENSOR_SPEC = named("Spec", required(**_SPEC))
_VALUES = {
    "data": {"description": "Row-major values, flat or nested. NaN and Infinity are strings."},
    **{key: {"description": "In place of data, if complex"} for key in ("real", "imag")},
    "base64": TEXT | {"description": "In place of data: the little-endian bytes"},
    "offset": INTEGER | {"description": "In place of data, in the binary form"},
}
_TENSOR = named("Tensor", with_optional(required(dtype=_DTYPE), shape=_SHAPE, **_VALUES))
_REF = named("Ref", with_optional(required(ref=TEXT), **_SPEC, epoch=TEXT))
# A generated client takes the first choice that fits, and a ref would fit a tensor too.
_STORABLE = {"anyOf": [_REF, _TENSOR]}
_BARE = [list_of({}), _NUMBER, FLAG]
_INPUT = {"anyOf": [_REF, _TENSOR, *_BARE, TEXT | {"enum": list(NON_FINITE)}]}
_OPERANDS = list_of({"anyOf": [TEXT, _REF, _TENSOR, *_BARE]})
_REPLY = named("Reply", required(outputs=list_of(_STORABLE), device=TEXT))
_STEP = required(
    nodes=list_of(named("ProfiledNode", required(name=TEXT, op=TEXT))),
    kernel=TEXT,
    start=_NUMBER,
    seconds=_NUMBER,
    allocated_bytes=INTEGER,
    live_bytes=INTEGER,
)
_PROFILE = named("Profile", required(steps=list_of(named("Step", _STEP)), admitted_bytes=INTEGER))
_RAN = required(outputs=named("Outputs", map_of(_TENSOR)), device=TEXT)
_RUN_REPLY = named("RunReply", with_optional(_RAN, kept=list_of(_REF), profile=_PROFILE))
_CODE = named("Code", TEXT | {"enum": list(problems.STATUSES)})
_FAILURE = required(title=TEXT, status=INTEGER, code=_CODE, detail=TEXT)
_PROBLEM = named("Problem", with_optional(_FAILURE, type=TEXT, reason=TEXT))
_ENTRY = named(
    "Op",
    required(name=TEXT, aliases=list_of(TEXT), inputs=list_of({}), args=list_of({}), example={}),
)

_ARGS = {"anyOf": [{"$ref": "#/components/schemas/Args"}, {"type": "null"}]}
_NODE = named("Node", schema_of(NODE, args=_ARGS, tensors=_OPERANDS))
_BODY = schema_of(
    BODY, shapes=named("Shapes", map_of(_SHAPE)), ops=list_of(_NODE), outputs=_OPERANDS
)
_BODIES = dict.fromkeys(["cond", "body", "if_true", "if_false"], named("Body", _BODY))
named("Args", object_of(**_BODIES) | {"description": "Only loops and branches take bodies."})
_DESCRIPTOR = named(
    "Descriptor", schema_of(descriptors.DESCRIPTOR, args=_ARGS, tensors=list_of(_INPUT))
)
_BATCH = named("Batch", schema_of(descriptors.BATCH, requests=list_of(_DESCRIPTOR)))
_RESULT = {"anyOf": [_REPLY, named("Failure", required(error=_PROBLEM))]}

_GRADIENTS = named("Gradients", schema_of(GRADIENTS, wrt=named("Wrt", map_of(TEXT))))
_GRAPH_PARTS = {
    "placeholders": named("Placeholders", map_of(_TENSOR_SPEC)),
    "tensors": named("Tensors", map_of(_INPUT)),
    "ops": list_of(_NODE),
    "gradients": {"anyOf": [_GRADIENTS, list_of(_GRADIENTS)]},
    "keep": named("Keep", map_of({"anyOf": [TEXT, list_of(TEXT)]})),
}
_SERVING = {"shared": FLAG, "max_batch": INTEGER}
_GRAPH_ENTRY = named("GraphEntry", with_optional(required(name=TEXT), bytes=INTEGER, **_SERVING))
_DESCRIBED = required(
    name=TEXT,
    placeholders=_GRAPH_PARTS["placeholders"],
    refs=list_of(TEXT),
    values=named("Specs", map_of(_TENSOR_SPEC)),
    fetch=list_of(TEXT),
    keep=_GRAPH_PARTS["keep"],
)
_WORKSPACE = required(
    name=TEXT,
    bytes=INTEGER,
    scratch_bytes=INTEGER,
    tensors=list_of(named("TensorEntry", required(name=TEXT, bytes=INTEGER, **_SPEC))),
    graphs=list_of(_GRAPH_ENTRY),
)


def _graph(name: str, envelope: Envelope[Any]) -> Schema:
    return named(name, schema_of(envelope, **_GRAPH_PARTS))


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


def _with_data(described: Schema) -> Schema:
    """For a reply that may hold tensors, and so may come in the binary form."""
    described["responses"]["200"]["content"][binary.MEDIA_TYPE] = _BINARY
    return described


def _post(body: Schema, example: Any, reply: Schema) -> Schema:
    forms = {"application/json": {"schema": body, "example": example}, binary.MEDIA_TYPE: _BINARY}
    return operation(reply) | {"requestBody": {"required": True, "content": forms}}


def probe(status: str) -> Schema:
    reply = named(status.title(), required(status=TEXT | {"const": status}))
    return operation(reply) | {"security": []}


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

EXECUTE = _with_data(_post(_DESCRIPTOR, _RSUB, _REPLY)) | in_workspace(_KEY)
BATCH = _with_data(
    _post(
        _BATCH,
        {"requests": [_RSUB, _BETAINC]},
        named("BatchReply", required(results=list_of(_RESULT))),
    )
) | in_workspace(_KEY)
RUN = _with_data(
    _post(_graph("Run", graph_documents.ONE_RUN), _FEEDS | _GRAPH, _RUN_REPLY)
) | in_workspace(_KEPT, _KEY)
RUN_GRAPH = _with_data(
    _post(_graph("Feeds", graph_documents.FEEDS), _FEEDS, _RUN_REPLY)
) | in_workspace(_GRAPH_NAME, _HOME, _KEPT, _KEY)
VALIDATE = (
    _post(_DESCRIPTOR, _CUMSUM, named("Validation", required(outputs=list_of(_TENSOR_SPEC))))
    | in_workspace()
)

RENEW_LEASE = operation(named("Lease", required(seconds=INTEGER))) | in_workspace()
END_LEASE = operation(None) | in_workspace()

LIST_TENSORS = operation(named("TensorList", required(tensors=list_of(_REF)))) | in_workspace()
PUT_TENSOR = _post(_STORABLE, {"dtype": "float32", "data": [1, 2]}, _REF) | in_workspace(
    _TENSOR_NAME, _KEY
)
GET_TENSOR = _with_data(operation(_STORABLE)) | in_workspace(
    _TENSOR_NAME,
    parameter("data", "query", enum=["true", "false"]),
    parameter("encoding", "query", enum=["json", "base64"]),
    parameter("epoch", "query"),
)
DELETE_TENSOR = operation(None) | in_workspace(_TENSOR_NAME, _KEY)
LIST_GRAPHS = operation(named("GraphList", required(graphs=list_of(_GRAPH_ENTRY)))) | in_workspace()
PUT_GRAPH = _post(
    _graph("Registration", graph_documents.REGISTRATION),
    {"placeholders": {"x": {"dtype": "float32", "shape": [None]}}} | _GRAPH,
    _GRAPH_ENTRY,
) | in_workspace(_GRAPH_NAME, _HOME, _KEY)
GET_GRAPH = operation(named("Graph", with_optional(_DESCRIBED, **_SERVING))) | in_workspace(
    _GRAPH_NAME, _HOME
)
DELETE_GRAPH = operation(None) | in_workspace(_GRAPH_NAME, _HOME, _KEY)
_INVENTORY = required(
    workspaces=list_of(named("Workspace", _WORKSPACE)), shared=list_of(_GRAPH_ENTRY)
)
LIST_WORKSPACES = operation(named("Inventory", _INVENTORY)) | in_workspace(
    _HOME, parameter("scratch", "query", enum=["false", "true"])
)
DELETE_WORKSPACE = operation(None) | in_workspace(_KEY)

OPS = operation(named("OpList", required(ops=list_of(_ENTRY))))
OP = operation(_ENTRY)
OP_NAME = {"betainc": Example(value="betainc")}
METRICS = operation(None)
_COUNTS = named("Counts", map_of(INTEGER))
_INFO = required(
    version=TEXT,
    device=TEXT,
    backend=TEXT,
    workers=list_of(named("Worker", required(address=TEXT, device=TEXT, resident_bytes=INTEGER))),
    resident_bytes=INTEGER,
    limits=_COUNTS,
    tenant=TEXT,
    is_operator=FLAG,
    load=named("Load", required(running=INTEGER, waiting=INTEGER, memory_bytes=_COUNTS)),
)
INFO = operation(named("Info", with_optional(_INFO, copies=INTEGER)))
