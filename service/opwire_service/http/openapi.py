"""What the OpenAPI page says of each route's body and reply, since FastAPI sees neither."""

from typing import Any

from fastapi.openapi.models import Example

from opwire.tensors.dtypes import NAMES
from opwire.wire import binary
from opwire_service import descriptors
from opwire_service.http import problems

Schema = dict[str, Any]

SECURITY_SCHEMES = {"key": {"type": "http", "scheme": "bearer"}}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


_TEXT: Schema = {"type": "string"}
_SPEC = {"dtype": {"enum": list(NAMES.values())}, "shape": _list({"type": ["integer", "null"]})}
_TENSOR = _object(**_SPEC, data={"description": "Row-major values"}, base64=_TEXT)
_REPLY = _object(outputs=_list(_TENSOR), device=_TEXT)
_PROBLEM = _object(
    title=_TEXT, status={"type": "integer"}, code={"enum": list(problems.STATUSES)}, detail=_TEXT
)
_ENTRY = _object(name=_TEXT, aliases=_list(_TEXT), inputs=_list({}), args=_list({}), example={})

_DESCRIPTOR = descriptors.DESCRIPTOR.adapter.json_schema()
_DESCRIPTOR["properties"]["tensors"] = _list({"anyOf": [_TENSOR, _list({}), {"type": "number"}]})
_BATCH = descriptors.BATCH.adapter.json_schema()
_BATCH["properties"]["requests"] = _list(_DESCRIPTOR)


def _get(reply: Schema) -> Schema:
    problem = {"description": "An error", "content": {problems.MEDIA_TYPE: {"schema": _PROBLEM}}}
    return {
        "security": [{"key": []}, {}],
        "responses": {
            "200": {"content": {"application/json": {"schema": reply}}},
            "default": problem,
        },
    }


def _post(body: Schema, example: Any, reply: Schema) -> Schema:
    forms = {"application/json": {"schema": body, "example": example}, binary.MEDIA_TYPE: {}}
    return _get(reply) | {"requestBody": {"required": True, "content": forms}}


def probe(status: str) -> Schema:
    return _get(_object(status={"const": status})) | {"security": []}


_RSUB = {"name": "rsub_scalar", "args": {"num": 10}, "tensors": [[1, 2, 3]]}
_BETAINC = {"name": "betainc", "tensors": [2, 3, {"dtype": "float32", "data": [0.25, 0.5]}]}
_CUMSUM = {"name": "cumsum", "tensors": [{"dtype": "float32", "shape": [None, 4]}]}

EXECUTE = _post(_DESCRIPTOR, _RSUB, _REPLY)
BATCH = _post(
    _BATCH,
    {"requests": [_RSUB, _BETAINC]},
    _object(results=_list({"anyOf": [_REPLY, _object(error=_PROBLEM)]})),
)
VALIDATE = _post(_DESCRIPTOR, _CUMSUM, _object(outputs=_list(_object(**_SPEC))))
OPS = _get(_object(ops=_list(_ENTRY)))
OP = _get(_ENTRY)
OP_NAME = {"betainc": Example(value="betainc")}
INFO = _get(_object(version=_TEXT, device=_TEXT, backend=_TEXT, limits={"type": "object"}))
