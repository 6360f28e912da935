"""An op's inputs and args, read from its annotations, and the checks that follow from them."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, get_type_hints

from opwire.core.convert import as_tensor
from opwire.core.dtypes import BOOL, FLOAT64, INT64, DType, is_float, promote
from opwire.core.errors import InvalidArgumentError, OpwireError
from opwire.core.literals import Literal
from opwire.core.spec import Array, Tensor, describe
from opwire.declare.arg import Arg
from opwire.declare.fields import (
    OPERANDS,
    AlsoTensor,
    ArgList,
    Arity,
    Lists,
    NamedOnly,
    Role,
    ShapeOnly,
)
from opwire.declare.rules import check_count

_TAKE_BOOLEANS = (Role.VALUES, Role.CONDITION, Role.ANYTHING, Role.SHAPE)
_WHOLE = (Role.INDICES, Role.INTEGERS)

BareNumbers: TypeAlias = dict[str, tuple[Array, Literal]]
"""By key: the array that a bare number became, and that number."""


def field_of(key: str) -> str:
    """A tensor's key is its field's name, or for one of a list, such as `arrays[2]`."""
    return key.partition("[")[0]


@dataclass(frozen=True, slots=True)
class Signature:
    inputs: dict[str, Role]
    args: dict[str, Arg]
    arities: dict[str, Arity]
    """Of the inputs that are not just one tensor."""
    operands: tuple[str, ...]
    """The inputs that are promoted to one dtype."""
    tensor_args: tuple[str, ...]
    """The args that may come as tensors."""
    shape_only: frozenset[str]
    float_valued: bool
    forms: tuple[tuple[str, ...], ...]
    """The fields that a request's tensors may fill, from the fewest to the most."""

    def by_key(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs that are there, with lists spread out."""
        if not self.arities:
            return {name: fields[name] for name in self.inputs}
        tensors: dict[str, Any] = {}
        for name in self.inputs:
            value, arity = fields[name], self.arities.get(name)
            if arity is Arity.MANY:
                tensors |= {f"{name}[{k}]": tensor for k, tensor in enumerate(_listed(name, value))}
            elif arity is None or value is not None:
                tensors[name] = value
        return tensors

    def by_field(self, tensors: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """The reverse of `by_key`."""
        if not self.arities:
            return dict(tensors)
        lists: dict[str, list[Any]] = {}
        for key, tensor in tensors:
            lists.setdefault(field_of(key), []).append(tensor)
        return {name: None for name, arity in self.arities.items() if arity is Arity.OPTIONAL} | {
            name: tuple(found) if self.arities.get(name) is Arity.MANY else found[0]
            for name, found in lists.items()
        }

    def check(self, fields: dict[str, Any]) -> DType:
        """Replace each field by its checked form, and return the operands' common dtype."""
        tensors = self.by_key(fields)
        dtypes = set()
        bare_numbers = {}
        for key, (array, number) in (fields["_bare_numbers"] or {}).items():
            if tensors.get(key) is array:  # It came through `dataclasses.replace`: type it afresh.
                tensors[key] = number
        key = ""
        try:
            for key, arg in self.args.items():
                fields[key] = arg.check(fields[key])
            for key, given in tensors.items():
                name = field_of(key) if self.arities else key
                tensor, is_operand = as_tensor(given), name in self.operands
                if isinstance(tensor, Literal):
                    if is_operand and not tensor.shape and not tensor.is_boolean:
                        bare_numbers[key] = tensor
                        continue
                    tensor = tensor.astype(_dtype_of_list(tensor, self.inputs[name]))
                _check_kind(tensor, self.inputs[name])
                tensors[key] = tensor
                if is_operand:
                    dtypes.add(tensor.dtype)
            key = " and ".join(self.operands) if len(dtypes) > 1 else key
            if not dtypes and Role.INTEGERS in self.inputs.values():
                dtypes.add(INT64)
            dtype = promote(frozenset(dtypes), self.float_valued)
            for key, number in bare_numbers.items():
                tensors[key] = number.astype(dtype)
            if bare_numbers:
                fields["_bare_numbers"] = {k: (tensors[k], n) for k, n in bare_numbers.items()}
        except OpwireError as error:
            raise error.within(key) from error.__cause__
        fields.update(self.by_field(tensors.items()) if self.arities else tensors)
        return dtype

    def read_lists(self, lists: Lists) -> dict[str, Any]:
        """Surplus entries are ignored, as ND4J ignores them."""
        named = {}
        for which, values in lists.items():
            args = [arg for arg in self.args.values() if arg.arg_list is which]
            for index, arg in enumerate(args[: len(values)]):
                named[arg.name] = values[index:] if arg.takes_rest else values[index]
        return named

    def tensor_fields(self, count: int) -> Iterable[str]:
        """The field that each of a request's tensors fills. Lists get equal shares."""
        if lists := [name for name, arity in self.arities.items() if arity is Arity.MANY]:
            form = self.forms[0]
            share, surplus = divmod(count - len(form) + len(lists), len(lists))
            if share > 0 and not surplus:
                return [name for name in form for _ in range(share if name in lists else 1)]
            expected = ", ".join(name + "..." * (name in lists) for name in form)
            raise InvalidArgumentError(f"tensors: expected ({expected}), got {count}")
        return form_for(count, *self.forms)


def form_for(count: int, *forms: tuple[str, ...]) -> tuple[str, ...]:
    """Of some lists of fields, the one that a request's tensors fill."""
    for form in forms:
        if len(form) == count:
            return form
    expected = " or ".join(f"{len(form)} ({', '.join(form) or 'none'})" for form in forms)
    raise InvalidArgumentError(f"tensors: expected {expected}, got {count}")


def _read_signature(op_class: type) -> Signature:
    hints = get_type_hints(op_class, include_extras=True)
    inputs: dict[str, Role] = {}
    args, arities, shape_only, extras = {}, {}, set(), []
    for field in dataclasses.fields(op_class):
        name, hint = field.name, hints[field.name]
        marks = {type(mark): mark for mark in getattr(hint, "__metadata__", ())}
        if Role in marks:
            if Arity in marks:
                arities[name] = marks[Arity]
            if marks.get(Arity) is Arity.OPTIONAL:
                extras.append((marks.get(AlsoTensor, AlsoTensor(len(inputs))).position, name))
            if ShapeOnly in marks or marks[Role] is Role.SHAPE:
                shape_only.add(name)
            inputs[name] = marks[Role]
        elif ArgList in marks or NamedOnly in marks:
            args[name] = Arg.read(name, hint, marks, field.default)
    tensor_args = {n: a.tensor_position for n, a in args.items() if a.tensor_position is not None}
    forms = [tuple(name for name in inputs if arities.get(name) is not Arity.OPTIONAL)]
    for position, name in sorted([*extras, *[(at, name) for name, at in tensor_args.items()]]):
        forms.append((*forms[-1][:position], name, *forms[-1][position:]))
    return Signature(
        inputs,
        args,
        arities,
        operands=tuple(name for name, role in inputs.items() if role in OPERANDS),
        tensor_args=tuple(tensor_args),
        shape_only=frozenset(shape_only),
        float_valued=Role.FLOATS in inputs.values(),
        forms=tuple(forms),
    )


# Annotations are read on an op's first use, which keeps importing the catalogue cheap.
signature_of: Callable[[type], Signature] = cache(_read_signature)


def _listed(name: str, given: Any) -> list[Any] | tuple[Any, ...]:
    tensors = given if isinstance(given, list | tuple) else [given]
    check_count(name, len(tensors))
    return tensors


def _check_kind(tensor: Tensor, role: Role) -> None:
    if (tensor.dtype.kind == "b" and role not in _TAKE_BOOLEANS) or (
        role is Role.INTEGERS and is_float(tensor.dtype)
    ):
        raise InvalidArgumentError(f"expected {role.value}, got {describe(tensor)}; cast it first")


def _dtype_of_list(literal: Literal, role: Role) -> DType:
    return BOOL if literal.is_boolean else INT64 if role in _WHOLE else FLOAT64
