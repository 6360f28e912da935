"""Schemas for onnxruntime's own ops, which the onnx package does not know.

Each follows from the signature of the op's rule, so that nodes are checked as any others are.
"""

import inspect
from collections.abc import Callable
from typing import Any, get_args

from onnx.defs import OpSchema

_TYPES = {
    int: OpSchema.AttrType.INT,
    float: OpSchema.AttrType.FLOAT,
    str: OpSchema.AttrType.STRING,
    list[int]: OpSchema.AttrType.INTS,
    list[float]: OpSchema.AttrType.FLOATS,
}


def schema_of(rule: Callable[..., Any], domain: str, name: str) -> OpSchema:
    """Inputs come by position, and attributes by keyword."""
    inputs, attributes = [], []
    options = OpSchema.FormalParameterOption
    for own in inspect.signature(rule).parameters.values():
        is_required = own.default is own.empty
        if own.kind is own.KEYWORD_ONLY:
            kind = _TYPES.get(own.annotation) or _TYPES[get_args(own.annotation)[0]]
            attributes.append(OpSchema.Attribute(own.name, kind, required=is_required))
        else:
            may_be_absent = not is_required or type(None) in get_args(own.annotation)
            option = options.Optional if may_be_absent else options.Single
            inputs.append(OpSchema.FormalParameter(own.name, "T", param_option=option))
    constraints = [("T", ["tensor(float)"], "")]  # The converter leaves dtypes to the rules.
    return OpSchema(
        name, domain, 1, inputs=inputs, type_constraints=constraints, attributes=attributes
    )
