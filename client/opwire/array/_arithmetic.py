"""A short cut for `+ - * /`, which are most of what array code builds.

What they build depends only on their operands' shapes and types. So a call that is like an earlier
one reuses its op, and is neither promoted nor checked again.
"""

from collections.abc import Callable, Sequence
from typing import Any

from opwire.array._families import functions
from opwire.core.cache import LruCache
from opwire.core.dtypes import DType
from opwire.functions.promotion import converted
from opwire.ir.node import CONSTANT, Node, TypedOp, Value

_NAMES = frozenset({"add", "subtract", "multiply", "divide"})
_seen = LruCache[tuple[TypedOp, DType]](4096)


def operated(name: str, operands: Sequence[Any]) -> Value:
    """The function of this name, on `Value`s and Python numbers."""
    function: Callable[..., Value] = functions("")[name]
    if name not in _NAMES:
        return function(*operands)
    x, y = operands
    key: Any = (
        name,
        (x.shape, x.dtype) if type(x) is Value else type(x),
        (y.shape, y.dtype) if type(y) is Value else type(y),
    )
    if found := _seen.get(key):
        typed, dtype = found
        return Value(Node(typed, (converted(x, dtype), converted(y, dtype))), 0, typed.outputs[0])
    result = function(x, y)
    inputs = result.node.inputs
    if len(inputs) == 2 and all(map(_is_unchanged, operands, inputs)):
        _seen.put(key, (result.node.typed, inputs[0].dtype))
    return result


def _is_unchanged(operand: Any, taken: Value) -> bool:
    return taken is operand if type(operand) is Value else taken.node.op is CONSTANT
