"""An op's attribute: a value that is known when the op is built, such as an axis."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import cache
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from opwire.core.dtypes import BOOL, is_complex
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import MAX_ELEMENTS, Opaque, Shape, describe
from opwire.core.symint import SymInt, has_symbols

_MAX_LENGTH = 256


class Mark(Enum):
    DYNAMIC = "It may be a tensor, whose value only the run will tell."
    SEED = "It may be a tensor, which stays one: no shape or kernel depends on its value."
    IN_PAIRS = "A list that may come as rows of two. It is held flat."


@dataclass(frozen=True)
class Codes:
    """Marks the numbers that stand for a `Literal`'s names, where they are not 0, 1, 2..."""

    numbers: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Attr:
    name: str
    adapter: TypeAdapter[Any]
    default: Any
    holds: Any
    """`int`, `float`, `bool`, `str`, `tuple` for a list, `Literal` for a choice, or `Any`."""
    is_dynamic: bool
    takes_tensor: bool
    in_pairs: bool
    codes: dict[str, int]
    """For a choice: the number of each name."""

    @classmethod
    def read(cls, parameter: Parameter) -> Self:
        hint = parameter.annotation
        base, marks = unwrapped(hint)
        choices = get_args(base) if get_origin(base) is Literal else ()
        numbers = next((m.numbers for m in marks if type(m) is Codes), range(len(choices)))
        return cls(
            parameter.name,
            _adapter(hint),
            parameter.default,
            holds=get_origin(base) or base,
            is_dynamic=Mark.DYNAMIC in marks,
            takes_tensor=Mark.DYNAMIC in marks or Mark.SEED in marks,
            in_pairs=Mark.IN_PAIRS in marks,
            codes=dict(zip(choices, numbers, strict=True)),
        )

    @property
    def required(self) -> bool:
        return self.default is Parameter.empty

    def check(self, value: Any) -> Any:
        """The value in its one canonical form. A tensor whose value is unknown stays as it is."""
        if isinstance(value, Opaque):
            if not self.takes_tensor:
                raise mismatch("a value that is known as the op is built", value)
            if value.dtype == BOOL:
                raise InvalidArgumentError(f"expected numbers, got {describe(value)}")
            if is_complex(value.dtype):
                raise InvalidArgumentError(f"expected real numbers, got {describe(value)}")
            self._check_shape(value.shape)
            return value
        if isinstance(value, (np.ndarray, np.generic)):
            self._check_shape(value.shape)
            value = value.ravel().tolist() if self.holds is tuple else value.item()
        elif self.holds is tuple and isinstance(value, (list, tuple, range)):
            if len(value) > _MAX_LENGTH:
                self._check_shape((len(value),))
            value = [item.item() if isinstance(item, np.generic) else item for item in value]
        if has_symbols(value):
            return self._check_symbolic(value)
        if self.codes:
            value = self._choice(value)
        try:
            return self.adapter.validator.validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            raise mismatch(first["msg"].rpartition("should be ")[2], first["input"]) from None

    def _check_symbolic(self, value: Any) -> Any:
        """Sizes stay symbolic if the attribute takes both ends of their range as they are."""
        is_one = type(value) is SymInt
        items = [value] if is_one else list(value)

        def checked(replace: Callable[[Any], int]) -> Any:
            numbers = [replace(n) if type(n) is SymInt else n for n in items]
            return self.check(numbers[0] if is_one else numbers)

        if self.holds in (int, float, tuple) and all(isinstance(n, int) for n in items):
            # Any limit on an attribute's integers is a range, so its ends stand for the rest.
            for least in (0, 1):
                if all(least <= n <= MAX_ELEMENTS for n in items if type(n) is SymInt):
                    with suppress(InvalidArgumentError):
                        checked(lambda _: least), checked(lambda _: MAX_ELEMENTS)  # noqa: B023
                        return tuple(items) if self.holds is tuple else value
        return checked(int)

    def _choice(self, value: Any) -> Any:
        """Java spells its enums in capitals."""
        if type(value) in (int, float):
            return next((name for name, code in self.codes.items() if code == value), value)
        return value.lower() if type(value) is str else value

    def _check_shape(self, shape: Shape) -> None:
        """This comes first, since unpacking a large tensor into Python values would take long."""
        is_list = self.holds is tuple
        if self.in_pairs and len(shape) == 2 and shape[1] in (2, None):
            fits = 2 * (shape[0] or 0) <= _MAX_LENGTH
        elif is_list:
            lengths = [n or 0 for n in shape if n != 1]  # ND4J's vectors are often [1, n].
            fits = len(lengths) <= 1 and sum(lengths) <= _MAX_LENGTH
        else:
            fits = all(n in (1, None) for n in shape)
        if not fits:
            expected = f"a list of up to {_MAX_LENGTH}" if is_list else "one value"
            raise InvalidArgumentError(f"expected {expected}, got shape {list(shape)}")


def unwrapped(hint: Any) -> tuple[Any, list[Any]]:
    """The type inside `Annotated` and `| None`, and its marks. `None` is a mark too."""
    marks: list[Any] = []
    while (origin := get_origin(hint)) in (Annotated, Union, UnionType):
        hint, *rest = get_args(hint)
        marks += rest if origin is Annotated else [None] * (NoneType in rest)
    return hint, marks


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(strict=True))
