"""Ops built from a name, a list of tensors, and args that are named or in ND4J's lists."""

from collections.abc import Callable, Mapping, Sequence
from itertools import filterfalse, takewhile
from typing import Any

from pydantic.alias_generators import to_snake

from opwire.core.convert import TensorLike, as_tensor, typed
from opwire.core.dtypes import FLOAT64, INT64
from opwire.core.errors import InvalidArgumentError, Naming, OpwireError, excerpt, mismatch, suggest
from opwire.core.literals import Literal
from opwire.core.spec import Tensor
from opwire.ir.body import VALUES_PER_NODE, Body, check_nesting
from opwire.ir.signature import Signature, check_count, field_of
from opwire.ops.api.bodies import NodeDocument, read_body
from opwire.ops.api.convention import I_ARGS, ArgList, Convention, Lists
from opwire.ops.api.op import Op, Out
from opwire.ops.api.registry import lookup

_LISTS = frozenset(ArgList)


def op(name: str, /, *tensors: TensorLike, out: Out = None, **args: Any) -> Op:
    """Build an op by name, as ND4J's `DynamicCustomOp.builder` does.

    Args are named, or given as `i_args`, `t_args`, `b_args` and `d_args`.
    """
    return build(name, tensors, args, out=out)


def build(
    name: str,
    tensors: Sequence[Any],
    args: Mapping[str, Any],
    *,
    keys: Sequence[str] | None = None,
    read: Callable[[Any], Any] = lambda tensor: tensor,
    out: Out = None,
    count: Callable[[int], None] = lambda size: None,
    depth: int = 0,
) -> Op:
    """`read` decodes each tensor here, where an error can name the field that it was for.

    With `keys`, the tensors go by those names and not by their places. `count` is told the size
    of each op inside a body as it is built, and `depth` is how many bodies are around this op.
    """
    op_class = lookup(name)
    signature, convention = op_class.definition.signature, op_class.convention
    try:
        is_plain = args.keys() <= signature.attrs.keys()
        fields = dict(args) if is_plain else _named(convention, args, len(tensors))
        if signature.lists:
            check_count("tensors", len(tensors) or 1)
        filled = []
        if keys is None:
            pairs = zip(convention.fields_for(len(tensors), fields), tensors, strict=True)
        else:
            pairs = zip(*_in_order(signature, dict(zip(keys, tensors, strict=True))), strict=True)
        for field, tensor in pairs:
            try:
                value = read(tensor)
                if field in signature.attrs:
                    value = _arg(convention, field, value, args)
                filled.append((field, value))
            except OpwireError as error:
                raise error.within(field) from error.__cause__
        fields |= signature.by_field(filled)
        for field, arg in signature.attrs.items():
            if field not in fields and arg.required:
                raise InvalidArgumentError(f"{field}: expected this arg, got none")
        if convention.body_inputs:
            given = convention.body_inputs([*map(typed, fields["operands"])], fields)
            fields |= _bodies(signature, fields, given, count, depth + 1)
    except OpwireError as error:
        raise error.within(op_class.op_name) from error.__cause__
    built = object.__new__(op_class)  # The constructor's errors would name the class.
    built.initialize(signature.bind((), fields), out)
    return built


def _bodies(
    signature: Signature,
    fields: Mapping[str, Any],
    given: Sequence[Tensor],
    count: Callable[[int], None],
    depth: int,
) -> dict[str, Body]:
    """The args that are bodies, where they came as JSON."""

    def built(node: NodeDocument, read: Callable[[Any], Any]) -> Op:
        args = node.get("args") or {}
        inner = build(node["name"], node["tensors"], args, read=read, count=count, depth=depth)
        count(1 if inner.definition.has_bodies else inner.typed.size)
        for _ in range(1, (len(inner.tensors) + inner.num_outputs) // VALUES_PER_NODE):
            count(1)  # Each as an op that was sent, and not as one that another grew into.
        return inner

    check_nesting(depth)
    bodies = {}
    for name, attr in signature.attrs.items():
        if attr.holds is Body and type(fields[name]) is not Body:
            with Naming(name):
                bodies[name] = read_body(fields[name], given, built)
    return bodies


def _in_order(signature: Signature, keyed: dict[str, Any]) -> tuple[list[str], list[Any]]:
    """The fields that named tensors fill, and those tensors."""
    keys, dynamic = [], [name for name, attr in signature.attrs.items() if attr.takes_tensor]
    for name in (*signature.inputs, *dynamic):
        own = [f"{name}[{k}]" for k in range(len(keyed) + 1)] if name in signature.lists else [name]
        found = list(takewhile(keyed.__contains__, own))
        if not found and name in signature.inputs and name not in signature.optional:
            got = excerpt(list(keyed))
            raise InvalidArgumentError(f"expected an input named {own[0]!r}, got {got}")
        keys += found
    for key in filterfalse(set(keys).__contains__, keyed):
        known = ", ".join((*signature.inputs, *dynamic)) or "none"
        raise InvalidArgumentError(f"expected inputs among {known}, got {excerpt(key)}")
    return list(map(field_of, keys)), [keyed[key] for key in keys]


def _arg(convention: Convention, name: str, value: Any, args: Mapping[str, Any]) -> Any:
    """An arg that came as a tensor. It overrides ND4J's lists, as it does in ND4J."""
    if name in map(to_snake, args) and not (name == "seed" and convention.has_seed_tensor(args)):
        raise InvalidArgumentError("expected this arg once, got it by name and as a tensor")
    tensor = as_tensor(value)
    if not isinstance(tensor, Literal):
        return tensor
    is_whole = name in convention.lists[I_ARGS] or name in convention.unlisted.split()
    if not is_whole and len(tensor.values) == 1:
        return tensor.values[0]  # Bare, so that it is typed as it would be by name.
    return tensor.astype(INT64 if is_whole else FLOAT64)


def _named(convention: Convention, given: Mapping[str, Any], tensor_count: int) -> dict[str, Any]:
    args = convention.definition.signature.attrs
    fields = {other: name for name, other in convention.also_named.items()} | {n: n for n in args}
    pairs: list[tuple[str, Any]] = []
    lists: Lists = {}
    for key, value in given.items():
        name = to_snake(key[:100])
        if name in _LISTS:
            if not isinstance(value, list | tuple):
                raise mismatch("a list", value).within(key)
            if lists.setdefault(ArgList(name), value) is not value:
                raise InvalidArgumentError(f"{key}: expected this list once, got it twice")
        elif name in fields:
            pairs.append((fields[name], value))
        else:
            raise InvalidArgumentError(
                f"args: expected {', '.join(args) or 'none'}, "
                f"got {excerpt(key)}{suggest(name, args)}"
            )
    named = convention.read(lists, tensor_count) if lists else {}
    for name, value in pairs:
        if name in named:
            raise InvalidArgumentError(f"{name}: expected this arg once, got it twice")
        named[name] = value
    return named
