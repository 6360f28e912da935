"""An op as a request, which `build` reads back."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from opwire.core.dtypes import NAMES
from opwire.core.errors import InvalidArgumentError
from opwire.core.literals import spell
from opwire.core.spec import Tensor
from opwire.ir.body import Body
from opwire.ir.node import Node
from opwire.ir.signature import field_of
from opwire.ops.api.bodies import write_body
from opwire.ops.api.convention import CONVENTIONS, LAST_TENSOR, Convention
from opwire.wire.tensors import write_spec


def write_op(
    convention: Convention,
    keyed: Mapping[str, Tensor],
    attrs: Mapping[str, Any],
    write: Callable[[Any], Any],
    lean: bool = False,
) -> dict[str, Any]:
    signature = convention.definition.signature
    args = {name: in_json(value) for name, value in attrs.items()}
    if signature.is_random and "seed" in keyed:
        args["seed"] = LAST_TENSOR
    unsent = signature.shape_only if lean else ()
    tensors = [
        write_spec(tensor)
        if unsent and field_of(key) in unsent and isinstance(tensor, np.ndarray)
        else write(tensor)
        for key, tensor in keyed.items()
    ]
    if signature.optional or signature.lists or len(attrs) < len(signature.attrs):
        waiting: dict[str, list[Any]] = {}
        for key, tensor in reversed(list(zip(keyed, tensors, strict=True))):
            waiting.setdefault(field_of(key), []).append(tensor)
        form = _shortest_form(convention, waiting, args)
        tensors = [waiting[name].pop() if name in waiting else args.pop(name) for name in form]
    return {"name": convention.definition.name, "args": args, "tensors": tensors}


def _shortest_form(
    convention: Convention, tensors: dict[str, list[Any]], args: dict[str, Any]
) -> Iterable[str]:
    """An arg that is a tensor may need known args to go as tensors too, to be in its place."""
    least = sum(map(len, tensors.values()))
    for count in range(least, least + len(args) + 1):
        with suppress(InvalidArgumentError):
            form = list(convention.fields_for(count, args))
            fillers = [name for name in form if name not in tensors]
            if len(fillers) == count - least and all(args.get(n) is not None for n in fillers):
                return form
    raise InvalidArgumentError(
        f"{convention.definition.name}: ND4J has no order of inputs for just "
        f"{', '.join(tensors)} as tensors"
    )


def write_node(node: Node, write: Callable[[Any], Any]) -> dict[str, Any]:
    keyed = dict(zip(node.typed.inputs, node.inputs, strict=True))
    return write_op(CONVENTIONS[node.op.name], keyed, node.attrs, write)


def in_json(value: Any) -> Any:
    if type(value) is Body:
        return write_body(value, write_node)
    if type(value) is tuple:
        return list(value)
    return NAMES[value] if isinstance(value, np.dtype) else spell(value)
