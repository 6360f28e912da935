"""The annotations with which an op's function declares its inputs and attributes.

An input is one of the first group, `Floats | None` if it is optional, or `Sequence[Floats]` for a
list of one or more. Inside the function it is a `Value`.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from opwire.core.dtypes import CODES, NAMES, DType, as_dtype
from opwire.core.errors import InvalidArgumentError
from opwire.core.literals import NON_FINITE
from opwire.ir.attr import Codes, Mark
from opwire.ir.body import Body
from opwire.ir.node import Value
from opwire.ir.signature import SHAPE_ONLY, Role

T = TypeVar("T")

Numbers: TypeAlias = Annotated[Value, Role.NUMBERS]
Floats: TypeAlias = Annotated[Value, Role.FLOATS]
Values: TypeAlias = Annotated[Value, Role.VALUES]
Integers: TypeAlias = Annotated[Value, Role.INTEGERS]
Indices: TypeAlias = Annotated[Value, Role.INDICES]
Condition: TypeAlias = Annotated[Value, Role.CONDITION]
Anything: TypeAlias = Annotated[Value, Role.ANYTHING]
Shaped: TypeAlias = Annotated[Value, Role.SHAPE]
ShapeOnly: TypeAlias = Annotated[T, SHAPE_ONLY]
"""An operand of which only the shape and dtype matter, as in `ShapeOnly[Floats]`."""


def _flag(value: Any) -> Any:
    return bool(value) if type(value) in (int, float) and value in (0, 1) else value


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() else value


def _wholes(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(map(_whole, value if isinstance(value, list | tuple) else [value]))


def _pairs(value: Any) -> tuple[Any, ...]:
    rows = _wholes(value)
    if rows and all(isinstance(row, list | tuple | np.ndarray) and len(row) == 2 for row in rows):
        rows = _wholes([n.item() if isinstance(n, np.generic) else n for row in rows for n in row])
    if len(rows) % 2:
        raise ValueError("Input should be pairs of integers")
    return rows


def _number(value: Any) -> int | float:
    if type(value) is float:
        return value
    if type(value) is int and value.bit_length() < 1024:
        # Integers keep all their digits as far as any dtype could use them.
        return value if -(2**63) <= value < 2**64 else float(value)
    if type(value) is str and value in NON_FINITE:
        return NON_FINITE[value]
    raise ValueError(f"Input should be a {'real ' * (type(value) is complex)}number")


def _dtype(value: Any) -> DType:
    coded = [dtype for dtype, code in CODES.items() if type(value) is int and code == value]
    try:
        return coded[0] if coded else as_dtype(value)
    except InvalidArgumentError:
        raise ValueError(f"Input should be a dtype among {', '.join(NAMES.values())}") from None


def _body(value: Any) -> Body:
    if type(value) is not Body:
        raise ValueError("Input should be a body; opwire.while_loop, scan and cond make them")
    return value


_BODY_SCHEMA = WithJsonSchema({"type": "object", "title": "Body"})
_DTYPE_SCHEMA = WithJsonSchema({"type": "string", "enum": list(NAMES.values())})
_NUMBER_SCHEMA = WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": list(NON_FINITE)}]})

_Int64: TypeAlias = Annotated[int, Field(ge=-(2**63), lt=2**63)]

Flag: TypeAlias = Annotated[bool, BeforeValidator(_flag)]
Int: TypeAlias = Annotated[_Int64, BeforeValidator(_whole)]
Count: TypeAlias = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Mask: TypeAlias = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_whole)]
Axis: TypeAlias = Annotated[int, BeforeValidator(_whole)]
Axes: TypeAlias = Annotated[tuple[int, ...], BeforeValidator(_wholes)]
Ints: TypeAlias = Annotated[tuple[_Int64, ...], BeforeValidator(_wholes)]
Pairs: TypeAlias = Annotated[tuple[_Int64, ...], BeforeValidator(_pairs), Mark.IN_PAIRS]
MemoryOrder: TypeAlias = Annotated[Literal["c", "f"], Codes((ord("c"), ord("f")))]
Scalar: TypeAlias = Annotated[float, PlainValidator(_number), _NUMBER_SCHEMA]
"""A float, or an int with all its digits."""
Subgraph: TypeAlias = Annotated[Body, PlainValidator(_body), _BODY_SCHEMA]

if TYPE_CHECKING:
    DTypeName: TypeAlias = DType
    Dynamic: TypeAlias = T | Value
    Seed: TypeAlias = int | Value | None
else:
    DTypeName = Annotated[Any, PlainValidator(_dtype), _DTYPE_SCHEMA]
    Dynamic = Annotated[T, Mark.DYNAMIC]
    """An attribute that may come as a tensor. It is a `Value` until its elements are known."""
    Seed = Annotated[Int | None, Mark.SEED]
    """For a random op's `seed`: a number, a tensor of one, or None for a fresh one in each run."""
