"""An op's inputs and args, read from its annotations, and the checks that follow from them."""

import dataclasses
from collections.abc import Callable
from dataclasses import MISSING, dataclass
from functools import cache
from typing import Any, TypeAlias, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from opwire.declare.fields import OPERANDS, AlsoNamed, AlsoTensor, ArgList, Lists, Role, ShapeOnly
from opwire.errors import InvalidArgumentError, OpwireError, mismatch
from opwire.tensors.convert import as_tensor
from opwire.tensors.dtypes import BOOL, FLOAT64, INT64, DType, promote
from opwire.tensors.literals import Literal
from opwire.tensors.spec import Array, Opaque, Shape, describe

_MAX_ARG_LENGTH = 256
_TAKE_BOOLEANS = (Role.VALUES, Role.CONDITION, Role.SHAPE)

BareNumbers: TypeAlias = dict[str, tuple[Array, Literal]]
"""By field: the array that a bare number became, and that number."""


@dataclass(frozen=True, slots=True)
class Arg:
    name: str
    arg_list: ArgList
    adapter: TypeAdapter[Any]
    default: Any
    takes_rest: bool
    """A tuple, which takes all that is left of its ND4J list."""
    tensor_position: int | None
    alias: str | None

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
        try:
            return self.adapter.validator.validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            raise mismatch(first["msg"].rpartition("should be ")[2], first["input"]) from None

    def _check_shape(self, shape: Shape) -> None:
        """This comes first, since unpacking a large tensor into Python values would take long."""
        if self.takes_rest:
            lengths = [n or 0 for n in shape if n != 1]  # ND4J's vectors are often [1, n].
            fits = len(lengths) <= 1 and sum(lengths) <= _MAX_ARG_LENGTH
        else:
            fits = set(shape) <= {1, None}
        if not fits:
            expected = f"a list of up to {_MAX_ARG_LENGTH}" if self.takes_rest else "one value"
            raise InvalidArgumentError(f"expected {expected}, got shape {list(shape)}")


@dataclass(frozen=True, slots=True)
class Signature:
    inputs: dict[str, Role]
    args: dict[str, Arg]
    operands: tuple[str, ...]
    """The inputs that are promoted to one dtype."""
    tensor_args: tuple[str, ...]
    """The args that may come as tensors."""
    shape_only: frozenset[str]
    float_valued: bool

    def check(self, fields: dict[str, Any]) -> DType:
        """Replace each field by its checked form, and return the operands' common dtype."""
        dtypes = set()
        bare_numbers = {}
        for name, (array, number) in (fields["_bare_numbers"] or {}).items():
            if fields[name] is array:  # It came through `dataclasses.replace`, so is typed afresh.
                fields[name] = number
        name = ""
        try:
            for name, arg in self.args.items():
                fields[name] = arg.check(fields[name])
            for name, role in self.inputs.items():
                tensor = as_tensor(fields[name])
                is_operand = name in self.operands
                if isinstance(tensor, Literal):
                    if is_operand and not tensor.shape and not tensor.is_boolean:
                        bare_numbers[name] = tensor
                        continue
                    tensor = tensor.astype(_dtype_of_list(tensor, role))
                if tensor.dtype.kind == "b" and role not in _TAKE_BOOLEANS:
                    raise InvalidArgumentError(
                        f"expected {role.value}, got {describe(tensor)}; cast it first"
                    )
                fields[name] = tensor
                if is_operand:
                    dtypes.add(tensor.dtype)
            name = " and ".join(self.operands) if len(dtypes) > 1 else name
            dtype = promote(frozenset(dtypes), self.float_valued)
            for name, number in bare_numbers.items():
                fields[name] = number.astype(dtype)
            if bare_numbers:
                fields["_bare_numbers"] = {k: (fields[k], n) for k, n in bare_numbers.items()}
        except OpwireError as error:
            raise error.within(name) from error.__cause__
        return dtype

    def read_lists(self, lists: Lists) -> dict[str, Any]:
        """Surplus entries are ignored, as ND4J ignores them."""
        named = {}
        for which, values in lists.items():
            args = [arg for arg in self.args.values() if arg.arg_list is which]
            for index, arg in enumerate(args[: len(values)]):
                named[arg.name] = values[index:] if arg.takes_rest else values[index]
        return named

    def tensor_names(self, count: int) -> list[str]:
        """The field that each of a request's tensors fills. Surplus tensors stand for args."""
        names = list(self.inputs)
        if count == len(names):
            return names
        forms = [names]
        for arg in self.args.values():
            if arg.tensor_position is not None:
                names = [*names[: arg.tensor_position], arg.name, *names[arg.tensor_position :]]
                forms.append(names)
                if count == len(names):
                    return names
        expected = " or ".join(f"{len(form)} ({', '.join(form)})" for form in forms)
        raise InvalidArgumentError(f"tensors: expected {expected}, got {count}")


def _read_signature(op_class: type) -> Signature:
    hints = get_type_hints(op_class, include_extras=True)
    inputs, args, shape_only = {}, {}, set()
    for field in dataclasses.fields(op_class):
        hint = hints[field.name]
        marks = {type(mark): mark for mark in getattr(hint, "__metadata__", ())}
        if Role in marks:
            inputs[field.name] = marks[Role]
            if ShapeOnly in marks:
                shape_only.add(field.name)
        elif ArgList in marks:
            args[field.name] = Arg(
                field.name,
                marks[ArgList],
                _adapter(hint),
                field.default,
                takes_rest=get_origin(get_args(hint)[0]) is tuple,
                tensor_position=marks[AlsoTensor].position if AlsoTensor in marks else None,
                alias=marks[AlsoNamed].name if AlsoNamed in marks else None,
            )
    operands = tuple(name for name, role in inputs.items() if role in OPERANDS)
    tensor_args = tuple(name for name, arg in args.items() if arg.tensor_position is not None)
    float_valued = Role.FLOATS in inputs.values()
    return Signature(inputs, args, operands, tensor_args, frozenset(shape_only), float_valued)


# Annotations are read on an op's first use, which keeps importing the catalogue cheap.
signature_of: Callable[[type], Signature] = cache(_read_signature)


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(strict=True))


def _dtype_of_list(literal: Literal, role: Role) -> DType:
    return BOOL if literal.is_boolean else INT64 if role is Role.INDICES else FLOAT64
