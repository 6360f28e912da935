"""Every declared op, by each name that it answers to."""

from pydantic.alias_generators import to_snake

from opwire.core.errors import UnknownOpError, excerpt, suggest
from opwire.ops.api.convention import CONVENTIONS
from opwire.ops.api.lacking import LACKING
from opwire.ops.api.op import Op
from opwire.ops.api.spellings import spelled

_by_op_name: dict[str, type[Op]] = {}
_by_alias: dict[str, type[Op]] = {}
_by_class_name: dict[str, type[Op]] = {}
_sharers: dict[str, list[type[Op]]] = {}


def register(op_class: type[Op]) -> None:
    claims = [(_by_op_name, op_class.op_name), (_by_class_name, op_class.__name__)]
    claims += [(_by_alias, alias) for alias in op_class.aliases]
    for table, name in claims:
        if name in table:
            raise TypeError(f"{name!r} already names {table[name].__name__}")
    for table, name in claims:
        table[name] = op_class
    CONVENTIONS[op_class.op_name] = op_class.convention
    if op_class.shared_name:
        _sharers.setdefault(op_class.shared_name, []).append(op_class)


def find(name: str) -> type[Op] | None:
    """By ND4J's op name, then by alias, then by class name. Case matters, as it does in ND4J."""
    return _by_op_name.get(name) or _by_alias.get(name) or _by_class_name.get(name)


def lookup(name: str) -> type[Op]:
    if (op_class := find(name)) is None:
        refuse_lacking(name)
        hint = _shared(name) or _elsewhere(name)
        hint = hint or suggest(name, [*_by_op_name, *_by_alias, *_by_class_name], None)
        raise UnknownOpError(f"no op is named {excerpt(name)}{hint}")
    return op_class


def refuse_lacking(name: str) -> None:
    if name in LACKING:
        raise UnknownOpError(f"opwire lacks ND4J's op {name!r}: {LACKING[name]}")


def class_hint(name: str) -> str:
    """The end of a message about a class that does not exist."""
    if op_class := find(name) or find(name.lower()) or find(to_snake(name)):
        return f"; the class of {op_class.op_name!r} is {op_class.__name__}"
    if reason := LACKING.get(name) or LACKING.get(name.lower()) or LACKING.get(to_snake(name)):
        return f"; {reason}"
    return _shared(name) or _elsewhere(name) or suggest(name, _by_class_name, None)


def _elsewhere(name: str) -> str:
    choices = " or ".join(f"{_by_op_name[op].__name__} ({op!r})" for op in spelled(name))
    return choices and f"; that is another library's name, so see {choices}"


def _shared(name: str) -> str:
    sharers = sorted(_sharers.get(name, ()), key=lambda op: op.__name__.lower())
    choices = " or ".join(f"{op.__name__} ({op.op_name!r})" for op in sharers)
    return choices and f"; ND4J has several classes of that name, so use {choices}"


def all_ops() -> list[type[Op]]:
    return [_by_op_name[name] for name in sorted(_by_op_name, key=str.lower)]
