# mypy: ignore-errors
# ruff: noqa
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

from opwire.ir.attr import Codes
from opwire.ir.params import Axes, Axis, Count, DTypeName, Flag, Int, Ints, Mask, Pairs, Scalar
from opwire.ir.signature import Role
from opwire.ops.api.convention import ArgList, Lists

Number = OptionalNumber = Scalar
OptionalDType = DTypeName | None
T = TypeVar("T")
Given = TypeVar("Given")
Held = TypeVar("Held")


@dataclass(frozen=True)
class AlsoNamed:
    """Marks another name under which a request may give an arg."""

    name: str


@dataclass(frozen=True)
class AlsoTensor:
    """Marks an arg that ND4J also takes as an input tensor, at this place among the inputs."""

    position: int


class ShapeOnly:
    """Marks an input whose values the op never reads, so that they need not be sent or copied."""


class NamedOnly:
    """An arg that has no place in ND4J's lists."""


class Arity(Enum):
    """Marks an input that is not just one tensor."""

    OPTIONAL = "optional"
    MANY = "many"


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


