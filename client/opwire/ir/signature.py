"""An op's inputs and attributes, read from its function's annotations, and their checks."""

import inspect
import math
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any, get_args, get_origin

import numpy as np

from opwire.core.convert import as_tensor
from opwire.core.dtypes import BOOL, INT64, DType, complex_dtype, is_complex, is_inexact, promote
from opwire.core.errors import InvalidArgumentError, OpwireError, TooLargeError
from opwire.core.literals import Literal
from opwire.core.spec import Array, Opaque, Tensor, describe
from opwire.core.symint import SymInt
from opwire.ir.attr import Attr, Mark, unwrapped

MAX_TENSORS = 1024
"""In a list of inputs, and among an op's outputs."""
SHAPE_ONLY = "The op never reads this input's values, so they need not be sent or computed."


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


_OPERANDS = (Role.NUMBERS, Role.FLOATS, Role.VALUES, Role.INTEGERS)
_TAKE_ANY_DTYPE = (Role.CONDITION, Role.SHAPE)
_TAKE_BOOLEANS = (Role.VALUES, Role.ANYTHING, *_TAKE_ANY_DTYPE)


def field_of(key: str) -> str:
    """A tensor's key is its parameter's name, or for one of a list, such as `arrays[2]`."""
    return key.partition("[")[0]


def check_count(name: str, count: int) -> None:
    """How many tensors a list holds. For outputs, check this before making them."""
    if count > MAX_TENSORS:
        raise TooLargeError(f"{name}: {count} tensors, past the limit of {MAX_TENSORS}")
    if count < 1:
        raise InvalidArgumentError(f"{name}: expected at least one tensor, got {count}")


class Signature:
    """A parameter with a `Role` is an input, and any other an attribute. Both are fields."""

    def __init__(self, parameters: Iterable[inspect.Parameter], checks_attrs: bool) -> None:
        self.parameters = {parameter.name: parameter for parameter in parameters}
        self.inputs: dict[str, Role] = {}
        self.attrs: dict[str, Attr] = {}
        self.optional: set[str] = set()
        self.lists: set[str] = set()
        self.shape_only: set[str] = set()
        for name, parameter in self.parameters.items():
            base, marks = unwrapped(parameter.annotation)
            if is_list := get_origin(base) is Sequence:
                base, marks = unwrapped(get_args(base)[0])
            if roles := [mark for mark in marks if type(mark) is Role]:
                self.inputs[name] = roles[0]
                self.optional.update([name] * (None in marks))
                self.lists.update([name] * is_list)
                self.shape_only.update([name] * (SHAPE_ONLY in marks or Role.SHAPE in marks))
            elif checks_attrs or Mark.DYNAMIC in marks:
                self.attrs[name] = Attr.read(parameter)
        every = self.parameters.values()
        self.attr_names = [name for name in self.parameters if name not in self.inputs]
        self.dynamic = {name for name, attr in self.attrs.items() if attr.is_dynamic}
        """The attributes that must be known before the op is compiled."""
        self.is_random = "seed" in self.attrs and self.attrs["seed"].takes_tensor
        self.is_random &= "seed" not in self.dynamic
        self.operands = {name for name, role in self.inputs.items() if role in _OPERANDS}
        self._positional = [p.name for p in every if p.kind is not p.KEYWORD_ONLY]
        self._defaults = {p.name: p.default for p in every if p.default is not p.empty}
        self._is_float_valued = Role.FLOATS in self.inputs.values()
        self._is_plain = not (self.optional or self.lists)
        self._absent = dict.fromkeys(self.optional)

    def bind(self, args: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments, by field."""
        fields = self._defaults.copy()
        fields.update(zip(self._positional, args), **named)  # noqa: B905
        is_repeated = named and not named.keys().isdisjoint(self._positional[: len(args)])
        if (
            is_repeated
            or len(args) > len(self._positional)
            or fields.keys() != self.parameters.keys()
        ):
            inspect.Signature([*self.parameters.values()]).bind(*args, **named)  # It raises.
        return fields

    def key_of(self, fields: Mapping[str, Any]) -> tuple[Any, ...] | None:
        """A key that is equal for calls that check alike, or None if an argument is not simple."""
        if self.lists:
            return None
        key: list[Any] = []
        for name in self.parameters:
            kind = type(given := fields[name])
            if isinstance(given, Opaque) or (kind is np.ndarray and name in self.inputs):
                key.append((given.shape, given.dtype))
            elif kind is int or kind is float:
                key.append(given if kind is int else (given.hex(),))
            elif kind is bool or kind is str or given is None:
                key.append((kind, given))
            elif kind in (tuple, list) and name in self.attrs and set(map(type, given)) <= {int}:
                key.append((kind, *given))
            else:
                return None
        return tuple(key)

    def by_key(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs that are there, with lists spread out."""
        if self._is_plain:
            return {name: fields[name] for name in self.inputs}
        tensors: dict[str, Any] = {}
        for name in self.inputs:
            given = fields[name]
            if name in self.lists:
                listed = given if isinstance(given, list | tuple) else [given]
                check_count(name, len(listed))
                tensors |= {f"{name}[{k}]": tensor for k, tensor in enumerate(listed)}
            elif given is not None or name not in self.optional:
                tensors[name] = given
        return tensors

    def by_field(self, tensors: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """The reverse of `by_key`."""
        if not self.lists:
            return self._absent | dict(tensors)
        found: dict[str, list[Any]] = {}
        for key, tensor in tensors:
            found.setdefault(field_of(key), []).append(tensor)
        return self._absent | {
            name: tuple(group) if name in self.lists else group[0] for name, group in found.items()
        }

    def check(
        self, fields: Mapping[str, Any], numbers: dict[str, Any]
    ) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors by key, and the attributes. An attribute that is a tensor is among the first.

        An operand that is a bare number takes the others' dtype, and is noted in `numbers`.
        """
        tensors, attrs, key = self.by_key(fields), {}, ""
        dynamic = {}
        try:
            for key in self.attr_names:
                value = fields[key]
                if (attr := self.attrs.get(key)) and value is not attr.default:
                    value = attr.check(value)
                if isinstance(value, Opaque):
                    dynamic[key] = value
                else:
                    attrs[key] = value
            for key, given in tensors.items():
                if not isinstance(given, Opaque):
                    tensors[key] = self._converted(key, given, numbers)
        except OpwireError as error:
            raise error.within(key) from error.__cause__
        if numbers:
            dtype = self.operand_dtype({k: t for k, t in tensors.items() if k not in numbers})
            if any(isinstance(n, Literal) and n.is_complex for n in numbers.values()):
                dtype = complex_dtype(dtype)
            try:
                for key, number in numbers.items():
                    tensors[key] = _scalar(number, dtype)
            except OpwireError as error:
                raise error.within(key) from error.__cause__
        return tensors | dynamic if dynamic else tensors, attrs

    def operand_dtype(self, tensors: Mapping[str, Tensor]) -> DType:
        """Check each input's kind of dtype, and give the dtype that the operands promote to."""
        dtypes = set()
        for key, tensor in tensors.items():
            name = key if self._is_plain else field_of(key)
            if (role := self.inputs.get(name)) is None:
                continue
            if (
                (tensor.dtype.kind == "b" and role not in _TAKE_BOOLEANS)
                or (role is Role.INTEGERS and is_inexact(tensor.dtype))
                or (role is Role.INDICES and is_complex(tensor.dtype))
            ):
                raise InvalidArgumentError(
                    f"{key}: expected {role.value}, got {describe(tensor)}; cast it first"
                )
            if name in self.operands:
                dtypes.add(tensor.dtype)
        if not dtypes and Role.INTEGERS in self.inputs.values():
            return INT64
        try:
            return promote(frozenset(dtypes), self._is_float_valued)
        except OpwireError as error:
            names = [name for name in self.inputs if name in self.operands]
            raise error.within(" and ".join(names)) from None

    def first_complex(self, tensors: Mapping[str, Tensor], attrs: Mapping[str, Any]) -> str | None:
        """The key of a complex input or dtype attribute. Conditions and shapes do not count."""
        for key, tensor in tensors.items():
            if is_complex(tensor.dtype) and self.inputs.get(field_of(key)) not in _TAKE_ANY_DTYPE:
                return key
        named = (n for n, attr in attrs.items() if isinstance(attr, np.dtype) and is_complex(attr))
        return next(named, None)

    def _converted(self, key: str, given: Any, numbers: dict[str, Any]) -> Any:
        name = field_of(key)
        is_operand = name in self.operands
        given = int(given) if type(given) is SymInt else given
        if is_operand and type(given) in (int, float):
            return numbers.setdefault(key, given)
        tensor = as_tensor(given)
        if not isinstance(tensor, Literal):
            return tensor
        if tensor.is_boolean:
            return tensor.astype(BOOL)
        if is_operand and not tensor.shape:
            return numbers.setdefault(key, tensor)
        is_whole = self.inputs[name] in (Role.INDICES, Role.INTEGERS)
        return tensor.astype(INT64 if is_whole else tensor.natural_dtype)


def _scalar(number: float | Literal, dtype: DType) -> Array:
    if isinstance(number, Literal):
        return number.astype(dtype)
    return _shared_scalar(number, math.copysign(1, number) if not number else 0, dtype)


@lru_cache(maxsize=1024, typed=True)
def _shared_scalar(number: float, sign_of_zero: float, dtype: DType) -> Array:
    """The sign is in the cache's key because 0.0 == -0.0."""
    array = Literal((), [number]).astype(dtype)
    array.setflags(write=False)
    return array
