"""Which values must be computed. The others are dead, or matter only for their shapes."""

from collections.abc import Callable, Container, Iterable

from opwire.ir.node import Function, Node, Ref, Value
from opwire.ir.signature import field_of


def live_values(
    function: Function, outputs: Iterable[Value], checkpoint: Callable[[], None] = lambda: None
) -> set[Ref]:
    """The values whose elements go into these outputs of the function, or into any shape."""
    live = {output.ref for output in outputs}
    for node in reversed(function.nodes):
        checkpoint()
        live.update([value.ref for value in _needed_inputs(node, live)])
    return live


def must_run(node: Node, live: Container[Ref]) -> bool:
    if (node, 0) in live or node.op.sized_by_values:
        return True
    return any((node, position) in live for position in range(1, len(node.typed.outputs)))


def read_inputs(node: Node) -> list[tuple[str, Value]]:
    """The inputs whose elements the op may read, each with its key."""
    pairs = list(zip(node.typed.inputs, node.inputs, strict=True))
    unread = node.op.signature.shape_only
    return [pair for pair in pairs if field_of(pair[0]) not in unread] if unread else pairs


def _needed_inputs(node: Node, live: Container[Ref]) -> list[Value]:
    inputs, attrs = read_inputs(node), node.op.signature.attrs
    if (body := node.typed.body) and not node.op.elementwise:
        inner = live_values(body, [y for k, y in enumerate(body.outputs) if (node, k) in live])
        keys = {
            key for key, x in zip(node.typed.inputs, body.parameters, strict=True) if x.ref in inner
        }
        return [value for key, value in inputs if key in keys or key in attrs]
    runs = must_run(node, live)
    return [value for key, value in inputs if runs or key in attrs]
