"""The pass that merges nodes which compute the same thing."""

from collections.abc import Hashable, Sequence

from opwire.ir.body import is_impure
from opwire.ir.node import CONSTANT, Function, Node, Value
from opwire_kernels.cancellation import checkpoint


def merge_duplicates(function: Function) -> Function:
    seen: dict[Hashable, Sequence[Value]] = {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        checkpoint()
        if is_impure(node.typed):
            return node.copy(inputs)
        if node.op is CONSTANT:
            array = node.attrs["array"]
            key: Hashable = array.dtype, array.shape, array.tobytes()
        else:
            key = node.typed.key, *[value.ref for value in inputs]
        if key not in seen:
            seen[key] = node.copy(inputs)
        return seen[key]

    return function.rewritten(rule)
