"""The annotations from which ops are declared."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeAlias, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from opwire.tensors.convert import TensorLike
from opwire.tensors.literals import NON_FINITE
from opwire.tensors.spec import Array, Tensor

T = TypeVar("T")
Given = TypeVar("Given")
Held = TypeVar("Held")


class Role(Enum):
    """What an op does with an input, which decides the dtypes that it takes."""

    NUMBERS = "numbers"
    """An operand. An op's operands are promoted to one dtype."""
    FLOATS = "floats"
    """An operand of a float-valued op, where integers are promoted to floats."""
    INDICES = "indices"
    """Integers or whole-valued floats, which take no part in promotion."""


class ArgList(StrEnum):
    """ND4J's positional lists. An op's args fill each one in the order of their fields."""

    I_ARGS = "i_args"
    T_ARGS = "t_args"
    B_ARGS = "b_args"
    D_ARGS = "d_args"


@dataclass(frozen=True)
class AlsoTensor:
    """Marks an arg that ND4J also takes as an input tensor, at this place among the inputs."""

    position: int


class ShapeOnly:
    """Marks an input whose values the op never reads, so that they need not be sent or copied."""


if TYPE_CHECKING:

    class Converted(Generic[Given, Held]):
        """Tells a type checker that the constructor takes more than the field then holds."""

        def __get__(self, op: object, owner: type | None = None) -> Held: ...
        def __set__(self, op: object, value: Given) -> None: ...

    Input: TypeAlias = Converted[TensorLike, Tensor]
else:
    Input = Tensor

Numbers: TypeAlias = Annotated[Input, Role.NUMBERS]
Floats: TypeAlias = Annotated[Input, Role.FLOATS]
Indices: TypeAlias = Annotated[Input, Role.INDICES]

IArg: TypeAlias = Annotated[T, ArgList.I_ARGS]
TArg: TypeAlias = Annotated[T, ArgList.T_ARGS]


def _flag(value: Any) -> Any:
    return bool(value) if type(value) in (int, float) and value in (0, 1) else value


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() else value


def _axes(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(map(_whole, value if isinstance(value, list | tuple) else [value]))


def _number(value: Any) -> int | float:
    if type(value) is float:
        return value
    if type(value) is int and value.bit_length() < 1024:
        # Integers keep all their digits as far as any dtype could use them.
        return value if -(2**63) <= value < 2**64 else float(value)
    if type(value) is str and value in NON_FINITE:
        return NON_FINITE[value]
    raise ValueError("Input should be a number")


_NUMBER_SCHEMA = WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": list(NON_FINITE)}]})

Flag: TypeAlias = Annotated[bool, BeforeValidator(_flag)]

if TYPE_CHECKING:
    Number: TypeAlias = Converted[float | np.number[Any] | Array, int | float]
    # An arg that came as a tensor holds that tensor for as long as its values are unknown.
    Count: TypeAlias = int | np.integer[Any] | Tensor
    Axes: TypeAlias = int | np.integer[Any] | Sequence[int] | Tensor | None
else:
    Number = Annotated[int | float, PlainValidator(_number), _NUMBER_SCHEMA]
    Count = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
    Axes = Annotated[tuple[int, ...], BeforeValidator(_axes)]
