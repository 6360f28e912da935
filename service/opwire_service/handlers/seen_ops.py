"""Remembers what descriptors came to, since building an op takes longer than a small one runs."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from opwire import OpwireError
from opwire.core.cache import LruCache
from opwire.ir.definition import cache_weight
from opwire.ir.node import TypedOp
from opwire.ops.api.build import build
from opwire_service.handlers.resolver import Ref, Resolver

_SCALARS = frozenset({int, float, bool, str, type(None)})
_MAX_ITEMS = 64

_seen: LruCache[TypedOp] = LruCache(1 << 14)


def typed_op(
    name: str, nodes: Sequence[Any], args: Mapping[str, Any], resolver: Resolver
) -> tuple[TypedOp, Sequence[Any]]:
    """The op that `build` would make, and its tensors."""
    try:
        tensors = [*map(resolver.read, nodes)]
    except OpwireError:
        build(name, nodes, args, read=resolver.read)  # Its error also names the op and the field.
        raise
    key = _key(name, tensors, args)
    if key and (typed := _seen.get(key)):
        return typed, tensors
    op = build(name, tensors, args, count=resolver.count_inner)
    inputs = [*op.tensors.values()]
    # Otherwise the op may depend on the tensors' values, as when one of them became an arg.
    is_as_sent = len(inputs) == len(tensors) and all(map(operator.is_, inputs, tensors))
    are_distinct = len(set(map(id, tensors))) == len(tensors)  # Or a swap would go unseen.
    if key and is_as_sent and are_distinct and not op.convention.prepare:
        _seen.put(key, op.typed, cache_weight(op.typed))
    return op.typed, inputs


def _key(name: str, tensors: Sequence[Any], args: Mapping[str, Any]) -> Hashable:
    """None unless each tensor has a dtype, and each arg is a scalar or a short list of ints."""
    if len(args) > _MAX_ITEMS:
        return None
    for arg in args.values():
        if type(arg) not in _SCALARS and not _is_short_list(arg):
            return None
    key: list[Any] = [name, repr(args)]  # As text, 0.0 is not -0.0, and 1 is not 1.0.
    for tensor in tensors:
        if (kind := type(tensor)) is not np.ndarray and kind is not Ref:
            return None
        key += kind, tensor.shape, tensor.dtype
    return tuple(key)


def _is_short_list(arg: Any) -> bool:
    return type(arg) is list and len(arg) <= _MAX_ITEMS and set(map(type, arg)) <= {int}
