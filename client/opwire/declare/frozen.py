"""Turns a class's annotations into its constructor."""

import inspect
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import Any, dataclass_transform

from opwire.declare.fields import Arity


# Told that they are frozen, mypy would take an inherited field for its constructor argument.
@dataclass_transform(eq_default=False, field_specifiers=(field,))
class Frozen:
    """Makes each subclass that has fields a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        if inspect.get_annotations(cls) or len(cls.__bases__) > 1:
            dataclass(frozen=True, eq=False, repr=False)(cls)
            _let_a_last_list_be_spread(cls)


def _let_a_last_list_be_spread(cls: Any) -> None:
    """`Concat(a, b)` is `Concat([a, b])`, as with Java's varargs."""
    *before, last = [f.type for f in fields(cls) if not f.kw_only] or [None]
    if Arity.MANY not in getattr(last, "__metadata__", ()):
        return
    init, start = cls.__init__, len(before)

    @wraps(init)
    def gathering(self: Any, *given: Any, **named: Any) -> None:
        is_spread = len(given) > start + 1
        init(self, *((*given[:start], given[start:]) if is_spread else given), **named)

    cls.__init__ = gathering
