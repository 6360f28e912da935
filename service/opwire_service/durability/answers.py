"""Serializes answers, so that a request that is retried after a restart gets its first reply.

They use the binary wire form. Each part is tagged with its type, because callers choose an answer's
keys, so no key can mark a tensor.
"""

from typing import Any

import orjson

from opwire import OpwireError
from opwire.core.errors import from_problem
from opwire.wire import binary
from opwire.wire.tensors import read_tensor
from opwire_service.answers import Output


def pack(answer: Any) -> bytes:
    return bytes(binary.Packer().finish(_tagged(answer)))


def unpack(message: memoryview) -> Any:
    text, buffers = binary.unpack(message)
    return _untagged(orjson.loads(text), buffers)


def _tagged(part: Any) -> Any:
    match part:
        case list():
            return list(map(_tagged, part))
        case dict():
            return {"object": {key: _tagged(value) for key, value in part.items()}}
        case Output():
            return {"tensor": part.array, "encoding": part.encoding}
        case OpwireError():
            return {"error": part.problem}
    return part


def _untagged(part: Any, buffers: memoryview) -> Any:
    match part:
        case list():
            return [_untagged(value, buffers) for value in part]
        case {"object": fields}:
            return {key: _untagged(value, buffers) for key, value in fields.items()}
        case {"tensor": node, "encoding": encoding}:
            return Output(read_tensor(node, buffers), encoding)
        case {"error": problem}:
            return from_problem(problem)
    return part
