"""The catalogue of ops, derived from their definitions."""

from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from opwire.ir.attr import Attr
from opwire.ir.definition import Definition
from opwire.ir.signature import Role
from opwire.ops.api.convention import Convention
from opwire.ops.api.descriptor import in_json
from opwire.ops.api.op import Op


def entry(op_class: type[Op]) -> dict[str, Any]:
    definition, signature = op_class.definition, op_class.definition.signature
    return {
        "name": op_class.op_name,
        "class": op_class.__name__,
        "family": op_class.family.rpartition(".")[2],
        "aliases": list(op_class.aliases),
        "description": definition.doc,
        "inputs": [
            {"name": name, "takes": role.value, "needs_data": name not in signature.shape_only}
            | ({"optional": True} if name in signature.optional else {})
            | ({"many": True} if name in signature.lists else {})
            for name, role in signature.inputs.items()
        ],
        "args": [_arg_entry(attr, op_class.convention) for attr in _in_order(op_class.convention)],
        "tensorflow_names": list(op_class.tensorflow_names),
        "onnx_names": list(op_class.onnx_names),
        "differs_from_nd4j": op_class.differs,
        "on_host": definition.on_host,
        "example": {"name": op_class.op_name, **(definition.example or _plain_example(definition))},
    }


def _in_order(convention: Convention) -> list[Attr]:
    """As in the signature, except that the args of each of ND4J's lists keep that list's order."""
    attrs = convention.definition.signature.attrs
    lists = {which: iter(names) for which, names in convention.lists.items()}
    return [attrs[next(lists[of]) if (of := convention.list_of(name)) else name] for name in attrs]


def _arg_entry(attr: Attr, convention: Convention) -> dict[str, Any]:
    which = convention.list_of(attr.name)
    found = {
        "name": attr.name,
        "schema": attr.adapter.json_schema(),
        "required": attr.required,
        "nd4j_list": which and to_camel(which),
    }
    if not attr.required:
        found["default"] = in_json(attr.default)
    if attr.is_dynamic:
        found["tensor_position"] = convention.tensor_order.index(attr.name)
    return found


def _plain_example(definition: Definition) -> Mapping[str, Any]:
    """For an op that takes one or two tensors of numbers. Any arg that it requires is 2."""
    signature = definition.signature
    first, *others = signature.inputs.values()
    if "keep_dims" in signature.attrs:  # A reduction of each row, or its gradient.
        second = [10, 20] if "grad_at_output" in signature.inputs else [[1, 0, 2], [4, 3, 6]]
        return {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [4, 5, 6]], *[second] * len(others)]}
    args = {name: 2 for name, attr in signature.attrs.items() if attr.required}
    alone = [0.5, 1, 2] if first is Role.FLOATS else [1, 2, 3] if args else [-2, 0, 3]
    return ({"args": args} if args else {}) | {"tensors": [[1, 2, 3], 2] if others else [alone]}
