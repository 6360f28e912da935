"""The OpenAPI schemas of the /v2 routes."""

from opwire_service.transports.http.inference import messages
from opwire_service.transports.http.openapi import (
    FLAG,
    INTEGER,
    TEXT,
    Schema,
    in_workspace,
    list_of,
    map_of,
    named,
    operation,
    parameter,
    raw_bytes,
    required,
    schema_of,
    with_optional,
)

_ERROR = named("InferenceError", required(error=TEXT, code=TEXT))


def _operation(reply: Schema) -> Schema:
    failure = {"application/json": {"schema": _ERROR}}
    described = operation(reply)
    described["responses"]["default"] = {"description": "An error", "content": failure}
    return described


def probe(key: str) -> Schema:
    return _operation(named(f"Server{key.title()}", required(**{key: FLAG}))) | {"security": []}


_NAME = parameter("name", "path") | {"examples": {"op": {"value": "rsub_scalar"}}}
_NAMED = in_workspace(_NAME)
_DATATYPE = named("Datatype", TEXT | {"enum": list(messages.DATATYPES.values())})
_SPEC = required(name=TEXT, datatype=_DATATYPE, shape=list_of(INTEGER))
_SPECS = list_of(named("TensorMetadata", _SPEC))
_NULL = {"type": "null"}
_PARAMETERS = {"anyOf": [named("Parameters", {"type": "object"}), _NULL]}
_INPUT = schema_of(messages.INPUT, **_SPEC["properties"], parameters=_PARAMETERS)
_OUTPUT = schema_of(messages.OUTPUT, parameters=_PARAMETERS)
_REQUEST = schema_of(
    messages.MESSAGE,
    parameters=_PARAMETERS,
    inputs=list_of(named("InferenceInput", _INPUT)),
    outputs={"anyOf": [list_of(named("RequestedOutput", _OUTPUT)), _NULL]},
)
_RSUB = {
    "parameters": {"num": 10},
    "inputs": [{"name": "x", "datatype": "FP32", "shape": [3], "data": [1, 2, 3]}],
}
_BINARY = raw_bytes(
    f"The JSON, whose length is in {messages.JSON_LENGTH}, and then the bytes of each tensor "
    "that has the parameter binary_data_size."
)
_FORMS = {
    "application/json": {"schema": named("InferenceRequest", _REQUEST), "example": _RSUB},
    "application/octet-stream": _BINARY,
}
_RESULT = named("InferenceOutput", with_optional(_SPEC, data=list_of({}), parameters=_PARAMETERS))
_REPLY = required(model_name=TEXT, model_version=TEXT, outputs=list_of(_RESULT))
_MODEL = required(name=TEXT, versions=list_of(TEXT), platform=TEXT, inputs=_SPECS, outputs=_SPECS)
_PORTS = list_of(named("TensorConfig", required(name=TEXT, data_type=TEXT, dims=list_of(INTEGER))))
_CONFIG = required(name=TEXT, platform=TEXT, max_batch_size=INTEGER, input=_PORTS, output=_PORTS)
_DURATION = named("Duration", required(count=INTEGER, ns=INTEGER))
_FIGURES = required(
    name=TEXT,
    version=TEXT,
    last_inference=INTEGER,
    inference_count=INTEGER,
    execution_count=INTEGER,
    inference_stats=named("Durations", map_of(_DURATION)),
)
_STATISTICS = required(model_stats=list_of(named("ModelStatistics", _FIGURES)))
_LISTED = named("IndexEntry", required(name=TEXT, version=TEXT, state=TEXT))

SERVER = _operation(
    named("ServerMetadata", required(name=TEXT, version=TEXT, extensions=list_of(TEXT)))
)
READY = _operation(named("ModelReady", required(name=TEXT, ready=FLAG))) | _NAMED
MODEL = _operation(named("ModelMetadata", _MODEL)) | _NAMED
CONFIG = _operation(named("ModelConfig", _CONFIG)) | _NAMED
ALL_STATISTICS = _operation(named("Statistics", _STATISTICS)) | in_workspace()
STATISTICS = ALL_STATISTICS | _NAMED
INDEX = _operation(list_of(_LISTED)) | in_workspace()
INFER = _operation(named("InferenceReply", with_optional(_REPLY, id=TEXT))) | in_workspace(
    _NAME, parameter(messages.JSON_LENGTH, "header", type="integer", minimum=0)
)
INFER["requestBody"] = {"required": True, "content": _FORMS}
INFER["responses"]["200"]["content"]["application/octet-stream"] = _BINARY
