"""The table of rules, by the name of an op ("add") or of one of its overloads ("max.dim").

A rule takes the op's positional arguments in the order of its schema, with their defaults filled
in. Tensors are `Value`s, and so are sizes that only a run knows. The converter casts the result to
PyTorch's dtype, which a rule gets if it has the keyword `dtype`. An output that a rule cannot give
is None.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from opwire.core.dtypes import DType
from opwire.ir import Value, constant

F = TypeVar("F", bound=Callable[..., Any])

_IGNORED = {"copy", "device", "dtype", "implicit", "layout", "memory_format", "non_blocking"}
_IGNORED |= {"pin_memory", "sparse_grad"}
"""Arguments that change no value, or that the result's dtype already tells."""


@dataclass
class Rule:
    function: Callable[..., Any]
    operands: slice | None = None
    """The arguments that the converter promotes to one dtype, as for an elementwise op."""

    @cached_property
    def wants_dtype(self) -> bool:
        return "dtype" in inspect.signature(self.function).parameters

    def arguments(
        self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        if not hasattr(op, "_schema"):
            return list(args), dict(kwargs)
        positional, named = [], {}
        for k, argument in enumerate(op._schema.arguments):
            given = args[k] if k < len(args) else kwargs.get(argument.name, argument.default_value)
            if argument.name in _IGNORED:
                continue
            if argument.kwarg_only:
                named[argument.name] = given
            else:
                positional.append(given)
        return positional, named

    def suits(self, op: Any) -> bool:
        """Whether the function takes the arguments of this overload."""
        if not hasattr(op, "_schema"):
            return True
        args, kwargs = self.arguments(op, (), {})
        try:
            inspect.signature(self.function).bind(
                *args, **kwargs, **{"dtype": 0} if self.wants_dtype else {}
            )
        except TypeError:
            return False
        return not op._schema.is_mutable


RULES: dict[str, Rule] = {}


def rule(names: str, operands: slice | None = None) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names.split(), Rule(function, operands)))
        return function

    return register


def add_rules(functions: Mapping[str, Callable[..., Any]], operands: slice | None = None) -> None:
    for names, function in functions.items():
        rule(names, operands)(function)


def name_of(op: Any) -> str:
    """Such as "aten.max.dim", or "python.mul" for arithmetic on sizes."""
    if hasattr(op, "_schema"):
        return str(op).removesuffix(".default")
    return f"{getattr(op, 'namespace', 'python')}.{op.__name__}"


@cache
def find_rule(op: Any) -> Rule | None:
    name = str(op).removeprefix("aten.") if hasattr(op, "_schema") else name_of(op)
    found = RULES.get(name) or RULES.get(name.rpartition(".")[0])
    return found if found and found.suits(op) else None


def cast(x: Value | float, dtype: DType) -> Value:
    """A tensor or a number, in a dtype. As in PyTorch, a number that is too large wraps."""
    if isinstance(x, Value):
        return x.astype(dtype)
    with np.errstate(over="ignore"):
        return constant(np.array(x).astype(dtype))


def per_axis(values: Sequence[int], count: int) -> list[int]:
    """One number stands for the same along every axis."""
    return list(values) * (count if len(values) == 1 else 1)
