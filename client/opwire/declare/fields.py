"""The annotations from which ops are declared."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt
from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from opwire.core.convert import TensorLike
from opwire.core.dtypes import CODES, NAMES, DType, as_dtype
from opwire.core.errors import InvalidArgumentError
from opwire.core.literals import NON_FINITE
from opwire.core.spec import Array, Tensor

T = TypeVar("T")
Given = TypeVar("Given")
Held = TypeVar("Held")


class Role(Enum):
    """What an op does with an input, which decides the dtypes that it takes."""

    NUMBERS = "numbers"
    """An operand. An op's operands are promoted to one dtype."""
    FLOATS = "floats"
    """An operand of a float-valued op, where integers are promoted to floats."""
    VALUES = "values"
    """An operand that may also be bool."""
    INTEGERS = "integers"
    """An operand that may not be a float."""
    INDICES = "indices"
    """Integers or whole-valued floats. From here on, roles take no part in promotion."""
    CONDITION = "booleans"
    """Bools, or numbers, of which all but 0 are true."""
    ANYTHING = "anything"
    """Any tensor, in its own dtype."""
    SHAPE = "shape"
    """Any tensor, of which only the shape is read."""


OPERANDS = frozenset({Role.NUMBERS, Role.FLOATS, Role.VALUES, Role.INTEGERS})


class ArgList(StrEnum):
    """ND4J's positional lists. An op's args fill each one in the order of their fields."""

    I_ARGS = "i_args"
    T_ARGS = "t_args"
    B_ARGS = "b_args"
    D_ARGS = "d_args"


Lists: TypeAlias = dict[ArgList, Sequence[Any]]


@dataclass(frozen=True)
class AlsoNamed:
    """Marks another name under which a request may give an arg."""

    name: str


@dataclass(frozen=True)
class AlsoTensor:
    """Marks an arg that ND4J also takes as an input tensor, at this place among the inputs."""

    position: int


@dataclass(frozen=True)
class Codes:
    """ND4J's numbers for the names of a `Literal` arg, where they are not 0, 1, 2 and so on."""

    numbers: tuple[int, ...]


class ShapeOnly:
    """Marks an input whose values the op never reads, so that they need not be sent or copied."""


class NamedOnly:
    """An arg that has no place in ND4J's lists."""


class Arity(Enum):
    """Marks an input that is not just one tensor."""

    OPTIONAL = "optional"
    MANY = "many"


class InPairs:
    """Marks a list arg that may come as rows of two. It is held flat."""


if TYPE_CHECKING:

    class Converted(Generic[Given, Held]):
        """Tells a type checker that the constructor takes more than the field then holds."""

        def __get__(self, op: object, owner: type | None = None) -> Held: ...
        def __set__(self, op: object, value: Given) -> None: ...

    Input: TypeAlias = Converted[TensorLike, Tensor]
    OptionalInput: TypeAlias = Converted[TensorLike | None, Tensor | None]
    Inputs: TypeAlias = Converted[Sequence[TensorLike], tuple[Tensor, ...]]
else:
    Input = OptionalInput = Inputs = Tensor

Numbers: TypeAlias = Annotated[Input, Role.NUMBERS]
Floats: TypeAlias = Annotated[Input, Role.FLOATS]
Values: TypeAlias = Annotated[Input, Role.VALUES]
Integers: TypeAlias = Annotated[Input, Role.INTEGERS]
Indices: TypeAlias = Annotated[Input, Role.INDICES]
Condition: TypeAlias = Annotated[Input, Role.CONDITION]
Anything: TypeAlias = Annotated[Input, Role.ANYTHING]
Shaped: TypeAlias = Annotated[Input, Role.SHAPE, ShapeOnly()]

Maybe: TypeAlias = Annotated[OptionalInput, Arity.OPTIONAL]
"""With a role, as in `Annotated[Maybe, Role.FLOATS]`: an input that may be None."""
Many: TypeAlias = Annotated[Inputs, Arity.MANY]
"""With a role: a list of one input or more."""
ABSENT: Any = None
"""The default of an optional input. A checker would not take a plain None for it."""

IArg: TypeAlias = Annotated[T, ArgList.I_ARGS]
TArg: TypeAlias = Annotated[T, ArgList.T_ARGS]
BArg: TypeAlias = Annotated[T, ArgList.B_ARGS]
DArg: TypeAlias = Annotated[T, ArgList.D_ARGS]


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
    raise ValueError("Input should be a number")


def _dtype(value: Any) -> DType:
    coded = [dtype for dtype, code in CODES.items() if type(value) is int and code == value]
    try:
        return coded[0] if coded else as_dtype(value)
    except InvalidArgumentError:
        raise ValueError(f"Input should be a dtype among {', '.join(NAMES.values())}") from None


_DTYPE_SCHEMA = WithJsonSchema({"type": "string", "enum": list(NAMES.values())})
_NUMBER_SCHEMA = WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": list(NON_FINITE)}]})

_Int64: TypeAlias = Annotated[int, Field(ge=-(2**63), lt=2**63)]

Flag: TypeAlias = Annotated[bool, BeforeValidator(_flag)]
Mask: TypeAlias = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_whole)]

if TYPE_CHECKING:
    Number: TypeAlias = Converted[float | np.number[Any] | Array, int | float]
    OptionalNumber: TypeAlias = int | float  # A checker would not take a default for a Number.
    # An arg that came as a tensor holds that tensor for as long as its values are unknown.
    Count: TypeAlias = int | np.integer[Any] | Tensor
    Axis: TypeAlias = Count
    Int: TypeAlias = Count
    Scalar: TypeAlias = float | np.number[Any] | Tensor
    Pairs: TypeAlias = Sequence[int] | Sequence[Sequence[int]] | Tensor
    OptionalDType: TypeAlias = Converted[npt.DTypeLike | None, DType | None]
    Ints: TypeAlias = int | np.integer[Any] | Sequence[int] | Tensor | None
    Axes: TypeAlias = Ints
    DTypeName: TypeAlias = Converted[npt.DTypeLike, DType]
else:
    Number = OptionalNumber = Annotated[int | float, PlainValidator(_number), _NUMBER_SCHEMA]
    Scalar = Number
    Count = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
    Int = Annotated[_Int64, BeforeValidator(_whole)]
    Pairs = Annotated[tuple[_Int64, ...], BeforeValidator(_pairs), InPairs()]
    Axis = Annotated[int, BeforeValidator(_whole)]
    Ints = Annotated[tuple[_Int64, ...], BeforeValidator(_wholes)]
    Axes = Annotated[tuple[int, ...], BeforeValidator(_wholes)]
    DTypeName = Annotated[Any, PlainValidator(_dtype), _DTYPE_SCHEMA]
    OptionalDType = DTypeName | None
