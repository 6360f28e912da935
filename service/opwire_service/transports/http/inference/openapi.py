"""The OpenAPI schemas of the /v2 routes."""

from opwire_service.transports.http.inference import messages
from opwire_service.transports.http.openapi import (
    TEXT,
    Schema,
    in_workspace,
    list_of,
    operation,
    parameter,
    required,
)


def _operation(reply: Schema) -> Schema:
    failure = {"application/json": {"schema": required(error=TEXT)}}
    described = operation(reply)
    described["responses"]["default"] = {"description": "An error", "content": failure}
    return described


def probe(key: str) -> Schema:
    return _operation(required(**{key: {"const": True}})) | {"security": []}


_NAMED = in_workspace(parameter("name", "path") | {"examples": {"op": {"value": "rsub_scalar"}}})
_TENSORS = list_of(
    required(
        name=TEXT,
        datatype={"enum": list(messages.DATATYPES.values())},
        shape=list_of({"type": "integer"}),
    )
)
_REQUEST = messages.MESSAGE.adapter.json_schema()
_REQUEST["properties"]["inputs"] = list_of(messages.INPUT.adapter.json_schema())
_REQUEST["properties"]["outputs"] = list_of(messages.OUTPUT.adapter.json_schema())
_RSUB = {
    "parameters": {"num": 10},
    "inputs": [{"name": "x", "datatype": "FP32", "shape": [3], "data": [1, 2, 3]}],
}
_FORMS = {
    "application/json": {"schema": _REQUEST, "example": _RSUB},
    "application/octet-stream": {},
}

SERVER = _operation(required(name=TEXT, version=TEXT, extensions=list_of(TEXT)))
READY = _operation(required(name=TEXT, ready={"const": True})) | _NAMED
MODEL = _operation(required(name=TEXT, platform=TEXT, inputs=_TENSORS, outputs=_TENSORS)) | _NAMED
_REPLY = required(model_name=TEXT, id=TEXT, outputs=_TENSORS)
INFER = _operation(_REPLY | {"required": ["model_name", "outputs"]}) | _NAMED
INFER["requestBody"] = {"required": True, "content": _FORMS}
INFER["responses"]["200"]["content"]["application/octet-stream"] = {}

_COUNT = {"type": "integer"}
_PORTS = list_of(required(name=TEXT, data_type=TEXT, dims=list_of(_COUNT)))
_CONFIG = required(name=TEXT, platform=TEXT, max_batch_size=_COUNT, input=_PORTS, output=_PORTS)
_FIGURES = required(
    name=TEXT,
    version=TEXT,
    last_inference=_COUNT,
    inference_count=_COUNT,
    execution_count=_COUNT,
    inference_stats={"type": "object", "additionalProperties": required(count=_COUNT, ns=_COUNT)},
)
CONFIG = _operation(_CONFIG) | _NAMED
ALL_STATISTICS = _operation(required(model_stats=list_of(_FIGURES))) | in_workspace()
STATISTICS = ALL_STATISTICS | _NAMED
INDEX = _operation(list_of(required(name=TEXT, version=TEXT, state=TEXT))) | in_workspace()
