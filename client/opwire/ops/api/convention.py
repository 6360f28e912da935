"""ND4J's calling convention: which of its lists holds each arg, and the order of the tensors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from opwire.core.dtypes import CODES
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Opaque, Tensor
from opwire.ir.definition import Definition


class ArgList(StrEnum):
    """ND4J's positional lists."""

    I_ARGS = "i_args"
    T_ARGS = "t_args"
    B_ARGS = "b_args"
    D_ARGS = "d_args"


I_ARGS, T_ARGS, B_ARGS, D_ARGS = ArgList
Lists: TypeAlias = dict[ArgList, Sequence[Any]]
Fields: TypeAlias = dict[str, Any]

LAST_TENSOR = "tensor"
"""As a request's `seed`, it says that the seed is the last of the tensors."""

_USUAL_LIST = {
    int: I_ARGS,
    tuple: I_ARGS,
    Literal: I_ARGS,
    float: T_ARGS,
    bool: B_ARGS,
    Any: D_ARGS,
}


@dataclass(frozen=True)
class Convention:
    """By default an arg's type decides its list, and all go in the order of the signature.

    The hooks are for irregular ops. Each is given the convention first, for its regular methods.
    """

    definition: Definition
    i_args: str = ""
    t_args: str = ""
    b_args: str = ""
    d_args: str = ""
    """Each names, with spaces between, the args that start that list."""
    unlisted: str = ""
    """The args that are in no list, since ND4J takes them only as tensors, or lacks them."""
    tensors: str = ""
    """The order of the inputs and of the args that may be tensors, when all of them are given."""
    also_named: Mapping[str, str] = field(default_factory=dict)
    """For an arg: another name under which a request may give it."""
    read_lists: Callable[["Convention", Lists, int], Fields] | None = None
    """Gives the fields that the lists hold. It is also told how many tensors came."""
    write_lists: Callable[["Convention", Fields], Lists] | None = None
    tensor_fields: Callable[["Convention", int, Fields], Iterable[str]] | None = None
    """Gives the field that each of so many tensors fills. The args are still unchecked."""
    prepare: Callable[[Fields], None] | None = None
    """Changes the constructor's fields in place, before they are checked."""
    body_inputs: Callable[[Sequence[Tensor], Fields], Sequence[Tensor]] | None = None
    """For a loop or a branch: what its bodies are given, from its operands and unchecked args."""

    @cached_property
    def lists(self) -> dict[ArgList, list[str]]:
        lists = {which: getattr(self, which).split() for which in ArgList}
        placed = {name for names in (*lists.values(), self.unlisted.split()) for name in names}
        for name, attr in self.definition.signature.attrs.items():
            if name not in placed and attr.holds in _USUAL_LIST:
                lists[_USUAL_LIST[attr.holds]].append(name)
        return lists

    @cached_property
    def tensor_order(self) -> list[str]:
        signature = self.definition.signature
        dynamic = [name for name, attr in signature.attrs.items() if attr.is_dynamic]
        return self.tensors.split() or [*signature.inputs, *dynamic]

    @cached_property
    def forms(self) -> list[tuple[str, ...]]:
        """The fields that a request's tensors may fill, from the fewest to the most."""
        signature, order = self.definition.signature, self.tensor_order
        extras = [name for name in order if name in signature.optional or name in signature.attrs]
        counts = range(len(extras) + 1)
        return [tuple([name for name in order if name not in extras[n:]]) for n in counts]

    def list_of(self, name: str) -> ArgList | None:
        return next((which for which, names in self.lists.items() if name in names), None)

    def read(self, lists: Lists, count: int) -> Fields:
        return self.read_lists(self, lists, count) if self.read_lists else self.read_regular(lists)

    def read_regular(self, lists: Lists) -> Fields:
        """An arg that is a list takes all that is left. Surplus entries are ignored, as in ND4J."""
        attrs = self.definition.signature.attrs
        return {
            name: values[place:] if attrs[name].holds is tuple else values[place]
            for which, values in lists.items()
            for place, name in enumerate(self.lists[which][: len(values)])
        }

    def write(self, args: Fields) -> Lists:
        return self.write_lists(self, args) if self.write_lists else self.write_regular(args)

    def write_regular(self, args: Fields) -> Lists:
        return {
            which: [entry for name in names for entry in self._entries(name, args[name])]
            for which, names in self.lists.items()
        }

    def fields_for(self, count: int, args: Fields) -> Iterable[str]:
        if count and self.has_seed_tensor(args):
            return [*self.fields_for(count - 1, args | {"seed": None}), "seed"]
        hook = self.tensor_fields
        return hook(self, count, args) if hook else self.regular_fields(count)

    def has_seed_tensor(self, args: Mapping[str, Any]) -> bool:
        seed = args.get("seed")
        return type(seed) is str and seed == LAST_TENSOR and self.definition.signature.is_random

    def regular_fields(self, count: int) -> Iterable[str]:
        """Inputs that are lists get equal shares of the tensors."""
        if not (lists := self.definition.signature.lists):
            return form_for(count, *self.forms)
        form = self.forms[0]
        share, surplus = divmod(count - len(form) + len(lists), len(lists))
        if share > 0 and not surplus:
            return [name for name in form for _ in range(share if name in lists else 1)]
        expected = ", ".join(name + "..." * (name in lists) for name in form)
        raise InvalidArgumentError(f"tensors: expected ({expected}), got {count}")

    def _entries(self, name: str, value: Any) -> Sequence[Any]:
        if value is None or isinstance(value, Opaque):
            return ()
        if isinstance(value, np.dtype):
            if value not in CODES:
                raise InvalidArgumentError(f"{name}: ND4J's lists have no code for {value}")
            return [CODES[value]]
        attr = self.definition.signature.attrs[name]
        return value if attr.holds is tuple else [attr.codes.get(value, value)]


CONVENTIONS: dict[str, Convention] = {}
"""Every declared op's, by its name."""


def form_for(count: int, *forms: tuple[str, ...]) -> tuple[str, ...]:
    """Of some lists of fields, the one that so many tensors fill."""
    for form in forms:
        if len(form) == count:
            return form
    expected = " or ".join(f"{len(form)} ({', '.join(form) or 'none'})" for form in forms)
    raise InvalidArgumentError(f"tensors: expected {expected}, got {count}")


def read_dtype(convention: Convention, lists: Lists, count: int) -> Fields:
    """The hook for an op whose one arg is a dtype, which may be in iArgs or in dArgs."""
    return convention.read_regular({I_ARGS: lists.get(I_ARGS) or lists.get(D_ARGS, ())})
