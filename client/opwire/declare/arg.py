"""One of an op's args: how it is checked, and where ND4J's lists hold it."""

from dataclasses import MISSING, dataclass
from functools import cache
from typing import Any, Literal, Self, get_args, get_origin

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from opwire.core.dtypes import BOOL, CODES
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import Opaque, Shape, describe
from opwire.declare.fields import AlsoNamed, AlsoTensor, ArgList, Codes, InPairs

_MAX_ARG_LENGTH = 256


@dataclass(frozen=True, slots=True)
class Arg:
    name: str
    arg_list: ArgList | None
    adapter: TypeAdapter[Any]
    default: Any
    takes_rest: bool
    """A tuple, which takes all that is left of its ND4J list."""
    tensor_position: int | None
    alias: str | None
    in_pairs: bool
    codes: dict[str, int]
    """ND4J's number for each choice, if the arg is one of a few names."""

    @classmethod
    def read(cls, name: str, hint: Any, marks: dict[type, Any], default: Any) -> Self:
        held = get_args(hint)[0]
        choices = get_args(held) if get_origin(held) is Literal else ()
        numbers = marks[Codes].numbers if Codes in marks else range(len(choices))
        return cls(
            name,
            marks.get(ArgList),
            _adapter(hint),
            default,
            takes_rest=get_origin(held) is tuple,
            tensor_position=marks[AlsoTensor].position if AlsoTensor in marks else None,
            alias=marks[AlsoNamed].name if AlsoNamed in marks else None,
            in_pairs=InPairs in marks,
            codes=dict(zip(choices, numbers, strict=True)),
        )

    @property
    def required(self) -> bool:
        return self.default is MISSING

    def check(self, value: Any) -> Any:
        if isinstance(value, Opaque):
            if self.tensor_position is None:
                raise mismatch("a value that is known as the op is built", value)
            if value.dtype == BOOL:
                raise InvalidArgumentError(f"expected numbers, got {describe(value)}")
            self._check_shape(value.shape)
            return value
        if isinstance(value, (np.ndarray, np.generic)):
            self._check_shape(value.shape)
            value = value.ravel().tolist() if self.takes_rest else value.item()
        elif isinstance(value, (list, tuple, range)) and self.takes_rest:
            self._check_shape((len(value),))
            value = [item.item() if isinstance(item, np.generic) else item for item in value]
        if self.codes:
            value = self._choice(value)
        try:
            return self.adapter.validator.validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            raise mismatch(first["msg"].rpartition("should be ")[2], first["input"]) from None

    def listed(self, value: Any) -> list[Any]:
        """A checked value as entries of its ND4J list."""
        if value is None or isinstance(value, Opaque):
            return []
        if isinstance(value, np.dtype):
            return [CODES[value]]
        return list(value) if self.takes_rest else [self.codes.get(value, value)]

    def _choice(self, value: Any) -> Any:
        """Java spells its enums in capitals."""
        if type(value) in (int, float):
            return next((name for name, code in self.codes.items() if code == value), value)
        return value.lower() if type(value) is str else value

    def _check_shape(self, shape: Shape) -> None:
        """This comes first, since unpacking a large tensor into Python values would take long."""
        if self.in_pairs and len(shape) == 2 and shape[1] in (2, None):
            fits = 2 * (shape[0] or 0) <= _MAX_ARG_LENGTH
        elif self.takes_rest:
            lengths = [n or 0 for n in shape if n != 1]  # ND4J's vectors are often [1, n].
            fits = len(lengths) <= 1 and sum(lengths) <= _MAX_ARG_LENGTH
        else:
            fits = set(shape) <= {1, None}
        if not fits:
            expected = f"a list of up to {_MAX_ARG_LENGTH}" if self.takes_rest else "one value"
            raise InvalidArgumentError(f"expected {expected}, got shape {list(shape)}")


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(strict=True))
