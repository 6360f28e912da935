"""An op as a request, which `build` reads back."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from opwire.core.dtypes import NAMES
from opwire.core.errors import InvalidArgumentError
from opwire.core.literals import spell
from opwire.core.spec import Opaque, Tensor
from opwire.declare.signature import field_of, signature_of
from opwire.wire.tensors import write_spec

if TYPE_CHECKING:
    from opwire.declare.op import Op


def write_op(op: "Op", write: Callable[[Tensor], Any], lean: bool) -> dict[str, Any]:
    signature, keyed = signature_of(type(op)), op.tensors
    args = {name: _in_json(arg) for name, arg in op.args.items() if not isinstance(arg, Opaque)}
    unsent = signature.shape_only if lean else ()
    tensors = [
        write_spec(tensor)
        if unsent and field_of(key) in unsent and isinstance(tensor, np.ndarray)
        else write(tensor)
        for key, tensor in keyed.items()
    ]
    if signature.arities or len(args) < len(signature.args):
        waiting: dict[str, list[Any]] = {}
        for key, tensor in reversed(list(zip(keyed, tensors, strict=True))):
            waiting.setdefault(field_of(key), []).append(tensor)
        form = _shortest_form(op, waiting, args)
        tensors = [waiting[name].pop() if name in waiting else args.pop(name) for name in form]
    return {"name": op.op_name, "args": args, "tensors": tensors}


def _shortest_form(op: "Op", tensors: dict[str, list[Any]], args: dict[str, Any]) -> Iterable[str]:
    """An arg that is a tensor may need known args to go as tensors too, to be in its place."""
    least = sum(map(len, tensors.values()))
    for count in range(least, least + len(args) + 1):
        with suppress(InvalidArgumentError):
            form = list(op.tensor_fields(count, args))
            fillers = [name for name in form if name not in tensors]
            if len(fillers) == count - least and all(args.get(n) is not None for n in fillers):
                return form
    raise InvalidArgumentError(
        f"{op.op_name}: ND4J has no order of inputs for just {', '.join(tensors)} as tensors"
    )


def _in_json(value: Any) -> Any:
    if type(value) is tuple:
        return list(value)
    return NAMES[value] if isinstance(value, np.dtype) else spell(value)
