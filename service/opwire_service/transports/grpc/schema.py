"""The fields of `inference.GRPCInferenceService` that opwire reads or writes.

The names and numbers are those of the Open Inference Protocol, and of Triton's extensions to it.
"""

import numpy as np

from opwire_service.transports.grpc.protobuf import Field, Message


def _many(number: int, kind: object) -> Field:
    return Field(number, kind, is_repeated=True)


def _text(number: int) -> Field:
    return Field(number, "string")


def _array(number: int, dtype: str) -> Field:
    return Field(number, np.dtype(dtype))


EMPTY = Message()
LIVE, READY = Message(live=Field(1, "bool")), Message(ready=Field(1, "bool"))
SERVER = Message(name=_text(1), version=_text(2), extensions=_many(3, "string"))
MODEL_NAME = Message(model_name=_text(1), model_version=_text(2))

_SPEC = Message(name=_text(1), datatype=_text(2), shape=_array(3, "int64"))
METADATA = Message(
    name=_text(1),
    versions=_many(2, "string"),
    platform=_text(3),
    inputs=_many(4, _SPEC),
    outputs=_many(5, _SPEC),
)

_CHOICE = Message(
    bool_param=Field(1, "bool"),
    int64_param=Field(2, "int64"),
    string_param=_text(3),
    double_param=Field(4, "double"),
    uint64_param=Field(5, "uint64"),
)
_PARAMETER = Message(key=_text(1), value=Field(2, _CHOICE))
_CONTENTS = Message(
    bool_contents=_array(1, "bool"),
    int_contents=_array(2, "int32"),
    int64_contents=_array(3, "int64"),
    uint_contents=_array(4, "uint32"),
    uint64_contents=_array(5, "uint64"),
    fp32_contents=_array(6, "float32"),
    fp64_contents=_array(7, "float64"),
)
_INPUT = Message(**_SPEC.by_name, parameters=_many(4, _PARAMETER), contents=Field(5, _CONTENTS))
INFER_REQUEST = Message(
    **MODEL_NAME.by_name,
    id=_text(3),
    parameters=_many(4, _PARAMETER),
    inputs=_many(5, _INPUT),
    outputs=_many(6, Message(name=_text(1), parameters=_many(2, _PARAMETER))),
    raw_input_contents=_many(7, "bytes"),
)
INFER_REPLY = Message(
    **MODEL_NAME.by_name,
    id=_text(3),
    outputs=_many(5, _SPEC),
    raw_output_contents=_many(6, "bytes"),
)

_TYPES = "INVALID BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64 STRING BF16"
_TYPE = Field(2, {f"TYPE_{name}": number for number, name in enumerate(_TYPES.split())})
_CONFIG = Message(
    name=_text(1),
    platform=_text(2),
    max_batch_size=Field(4, "int64"),
    input=_many(5, Message(name=_text(1), data_type=_TYPE, dims=_array(4, "int64"))),
    output=_many(6, Message(name=_text(1), data_type=_TYPE, dims=_array(3, "int64"))),
    dynamic_batching=Field(11, EMPTY),
    backend=_text(17),
)
CONFIG = Message(config=Field(1, _CONFIG))

_DURATION = Message(count=Field(1, "uint64"), ns=Field(2, "uint64"))
_DURATIONS = Message(
    success=Field(1, _DURATION),
    fail=Field(2, _DURATION),
    queue=Field(3, _DURATION),
    compute_input=Field(4, _DURATION),
    compute_infer=Field(5, _DURATION),
    compute_output=Field(6, _DURATION),
    cache_hit=Field(7, _DURATION),
    cache_miss=Field(8, _DURATION),
)
_FIGURES = Message(
    name=_text(1),
    version=_text(2),
    last_inference=Field(3, "uint64"),
    inference_count=Field(4, "uint64"),
    execution_count=Field(5, "uint64"),
    inference_stats=Field(6, _DURATIONS),
)
STATISTICS = Message(model_stats=_many(1, _FIGURES))

INDEX = Message(models=_many(1, Message(name=_text(1), version=_text(2), state=_text(3))))
