"""Gives an op's definition a class, whose constructor has the definition's signature."""

import hashlib
import sys
from collections.abc import Callable
from dataclasses import field, make_dataclass
from functools import wraps
from typing import Any, TypeAlias

from opwire.ir.definition import Definition
from opwire.ops.api import registry
from opwire.ops.api.convention import Convention
from opwire.ops.api.op import Op
from opwire.ops.api.op_type import OpType

Names: TypeAlias = str
"""With spaces between them."""


def declare(
    class_name: str,
    definition: Definition,
    op_type: OpType = OpType.CUSTOM,
    op_num: int | None = None,
    *,
    aliases: Names = "",
    shared_name: str | None = None,
    tensorflow: Names = "",
    onnx: Names = "",
    differs: str = "",
    family: str = "",
    **convention: Any,
) -> None:
    """`Op` explains the arguments, and `Convention` the rest. The family is the caller's module."""
    digest = hashlib.blake2b(definition.name.encode(), digest_size=8).digest()
    members = {
        "__module__": "opwire.ops",
        "__doc__": definition.doc,
        "definition": definition,
        "convention": Convention(definition, **convention),
        "family": family or sys._getframe(1).f_globals["__name__"],
        "op_name": definition.name,
        "op_hash": int.from_bytes(digest, signed=True),
        "op_type": op_type,
        "op_num": op_num,
        "aliases": tuple(aliases.split()),
        "shared_name": shared_name,
        "tensorflow_names": tuple(tensorflow.split()),
        "onnx_names": tuple(onnx.split()),
        "differs": differs,
        **_DATACLASS_MEMBERS,
    }
    registry.register(type(class_name, (Op,), members))


class _OnFirstUse:
    """A member of a dataclass. Making all the dataclasses would double the time of the import."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, cls: Any) -> Any:
        twin = _dataclass_for(cls)
        cls.__init__ = _letting_a_last_list_be_spread(cls, twin.__init__)
        cls.__dataclass_fields__ = twin.__dataclass_fields__
        return getattr(cls if instance is None else instance, self._name)


_DATACLASS_MEMBERS = {name: _OnFirstUse(name) for name in ("__init__", "__dataclass_fields__")}


def _dataclass_for(cls: type[Op]) -> Any:
    fields: list[Any] = [(name, Any, field(default=None, kw_only=True)) for name in _OWN_FIELDS]
    for name, parameter in cls.definition.signature.parameters.items():
        options: Any = (
            {} if parameter.default is parameter.empty else {"default": parameter.default}
        )
        fields.append(
            (name, Any, field(kw_only=parameter.kind is parameter.KEYWORD_ONLY, **options))
        )
    namespace = {"__post_init__": cls.__post_init__}
    return make_dataclass(
        cls.__name__, fields, namespace=namespace, frozen=True, eq=False, repr=False
    )


_OWN_FIELDS = ("out", "_numbers")


def _letting_a_last_list_be_spread(cls: type[Op], init: Callable[..., None]) -> Callable[..., None]:
    """`Concat(a, b)` is `Concat([a, b])`, as with Java's varargs."""
    signature = cls.definition.signature
    positional = [n for n, p in signature.parameters.items() if p.kind is not p.KEYWORD_ONLY]
    if not positional or positional[-1] not in signature.lists:
        return init
    start = len(positional) - 1

    @wraps(init)
    def gathering(self: Op, *given: Any, **named: Any) -> None:
        is_spread = len(given) > start + 1
        init(self, *((*given[:start], given[start:]) if is_spread else given), **named)

    return gathering
