"""Gives an op's definition a class, whose constructor has the definition's signature."""

import hashlib
import sys
from collections.abc import Callable
from dataclasses import make_dataclass
from inspect import Parameter, Signature
from typing import Any, TypeAlias

from opwire.core.errors import OpwireError, suggest
from opwire.ir.definition import Definition
from opwire.ops.api import registry
from opwire.ops.api.convention import Convention
from opwire.ops.api.op import Op, Out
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
        **_ON_FIRST_USE,
    }
    registry.register(type(class_name, (Op,), members))


class _OnFirstUse:
    """A class's member that needs the op's signature. Reading them all would slow the import."""

    def __init__(self, name: str, make: Callable[[type[Op]], Any]) -> None:
        self._name, self._make = name, make

    def __get__(self, instance: object, cls: Any) -> Any:
        setattr(cls, self._name, self._make(cls))
        return getattr(cls if instance is None else instance, self._name)


def _constructor(cls: type[Op]) -> Callable[..., None]:
    signature = cls.definition.signature
    positional = [n for n, p in signature.parameters.items() if p.kind is not p.KEYWORD_ONLY]
    is_variadic, start = bool(positional) and positional[-1] in signature.lists, len(positional) - 1

    def init(self: Op, /, *args: Any, out: Out = None, _numbers: Any = None, **named: Any) -> None:
        if is_variadic and len(args) > start + 1:  # `Concat(a, b)` is `Concat([a, b])`, as in Java.
            args = *args[:start], args[start:]
        try:
            fields = signature.bind(args, named)
        except TypeError as error:
            hint = "".join(
                suggest(n, signature.parameters) for n in named if n not in signature.parameters
            )
            raise TypeError(f"{cls.__name__}{python_signature(cls)}: {error}{hint}") from None
        try:
            self.initialize(fields, out, _numbers)
        except OpwireError as error:
            detail = error.detail.removeprefix(f"{cls.op_name}: ")
            raise error.with_message(f"{cls.__name__}: {detail}") from error.__cause__

    own = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    shown = Signature([own, *python_signature(cls).parameters.values()])
    init.__signature__, init.__name__ = shown, "__init__"  # type: ignore[attr-defined]
    return init


def _dataclass_fields(cls: type[Op]) -> Any:
    """With them, `dataclasses.replace` works on an op."""
    names = "out", "_numbers", *cls.definition.signature.parameters
    return make_dataclass(cls.__name__, names).__dataclass_fields__  # type: ignore[attr-defined]


_ON_FIRST_USE = {
    "__init__": _OnFirstUse("__init__", _constructor),
    "__dataclass_fields__": _OnFirstUse("__dataclass_fields__", _dataclass_fields),
}


def python_signature(cls: type[Op]) -> Signature:
    """The constructor's, without the annotations, which say more to pydantic than to a reader."""
    parameters = cls.definition.signature.parameters.values()
    out = Parameter("out", Parameter.KEYWORD_ONLY, default=None)
    return Signature([*[p.replace(annotation=p.empty) for p in parameters], out])
