"""Turns a class's annotations into its constructor."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, field, fields
from functools import wraps
from typing import TYPE_CHECKING, Any, dataclass_transform

from opwire.declare.fields import Arity


# Told that they are frozen, mypy would take an inherited field for its constructor argument.
@dataclass_transform(eq_default=False, field_specifiers=(field,))
class Frozen:
    """Makes each subclass that has fields a dataclass that cannot be changed.

    Compiling methods for hundreds of classes would double the time of `import opwire`. So they
    share the two that freeze them, and each compiles its constructor when that is first used.
    """

    def __init_subclass__(cls) -> None:
        if inspect.get_annotations(cls) or len(cls.__bases__) > 1:
            cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` would ask for a signature.
            dataclass(init=False, eq=False, repr=False)(cls)
            cls.__init__ = _LaterConstructor(cls)  # type: ignore[method-assign, assignment]

    if not TYPE_CHECKING:  # Or a checker would let any attribute be set.

        def __setattr__(self, name: str, value: object) -> None:
            raise FrozenInstanceError(f"cannot assign to field {name!r}")

        def __delattr__(self, name: str) -> None:
            raise FrozenInstanceError(f"cannot delete field {name!r}")


class _LaterConstructor:
    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __get__(self, instance: object, cls: type) -> Any:
        init = self._owner.__init__ = _letting_a_last_list_be_spread(self._owner)
        return init.__get__(instance, cls)


def _constructor(cls: Any) -> Callable[..., None]:
    """It is taken from a frozen twin, so that no thread can find the class half changed."""
    namespace: dict[str, Any] = {f.name: copy.copy(f) for f in fields(cls)} | {
        "__annotations__": {f.name: f.type for f in fields(cls)},
        "__module__": cls.__module__,
        "__post_init__": cls.__post_init__,
    }
    twin: Any = dataclass(frozen=True, eq=False, repr=False)(type(cls.__name__, (), namespace))
    init: Callable[..., None] = twin.__init__
    return init


def _letting_a_last_list_be_spread(cls: Any) -> Callable[..., None]:
    """`Concat(a, b)` is `Concat([a, b])`, as with Java's varargs."""
    init = _constructor(cls)
    *before, last = [f.type for f in fields(cls) if not f.kw_only] or [None]
    if Arity.MANY not in getattr(last, "__metadata__", ()):
        return init
    start = len(before)

    @wraps(init)
    def gathering(self: Any, *given: Any, **named: Any) -> None:
        is_spread = len(given) > start + 1
        init(self, *((*given[:start], given[start:]) if is_spread else given), **named)

    return gathering
