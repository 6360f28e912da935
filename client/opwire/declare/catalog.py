"""The catalogue of ops, derived from their declarations."""

import inspect
from typing import Any

from pydantic.alias_generators import to_camel

from opwire.declare.arg import Arg
from opwire.declare.op import Op
from opwire.declare.signature import signature_of


def entry(op_class: type[Op]) -> dict[str, Any]:
    signature = signature_of(op_class)
    return {
        "name": op_class.op_name,
        "class": op_class.__name__,
        "family": op_class.__module__.rpartition(".")[2],
        "aliases": list(op_class.aliases),
        "description": inspect.getdoc(op_class),
        "inputs": [
            {"name": name, "takes": role.value, "needs_data": name not in signature.shape_only}
            | ({signature.arities[name].value: True} if name in signature.arities else {})
            for name, role in signature.inputs.items()
        ],
        "args": [_arg_entry(arg) for arg in signature.args.values()],
        "tensorflow_names": list(op_class.tensorflow_names),
        "onnx_names": list(op_class.onnx_names),
        "differs_from_nd4j": op_class.differs,
        "on_host": op_class.on_host,
        "example": {"name": op_class.op_name, **op_class.example},
    }


def _arg_entry(arg: Arg) -> dict[str, Any]:
    found = {
        "name": arg.name,
        "schema": arg.adapter.json_schema(),
        "required": arg.required,
        "nd4j_list": to_camel(arg.arg_list.value) if arg.arg_list else None,
    }
    if not arg.required:
        found["default"] = arg.adapter.dump_python(arg.default, mode="json")
    if arg.tensor_position is not None:
        found["tensor_position"] = arg.tensor_position
    return found
