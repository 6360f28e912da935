"""A call of a jitted function: one node here, which the server is sent as all of its ops."""

from collections.abc import Callable, Iterator
from typing import Any

from opwire.ir.node import CONSTANT, Function, Node, TypedOp, Value
from opwire.ir.opdef import OpDef
from opwire.ops.api.descriptor import write_node

CALL = OpDef("call", internal=True)


def call_of(function: Function) -> TypedOp:
    return TypedOp(
        CALL,
        tuple([y.spec for y in function.outputs]),
        {f"input {k}": x.spec for k, x in enumerate(function.parameters)},
        {"function": function},
        key=function,
        size=1 + len(function.nodes),
    )


def write_ops(node: Node, name: Callable[[Value], str]) -> Iterator[dict[str, Any]]:
    """Any node's descriptors. Those inside a call are named after it and their place in it."""
    if node.op is not CALL:
        yield write_node(node, name) | {"outputs": [*map(name, node.outputs)]}
        return
    function, stem = node.attrs["function"], name(node.outputs[0])
    written: dict[Any, Any] = {
        own.ref: name(x) for own, x in zip(function.parameters, node.inputs, strict=True)
    }

    def write(value: Value) -> Any:
        return written[value.ref]

    for place, inner in enumerate(function.nodes):
        if inner.op is CONSTANT:
            written[inner, 0] = inner.attrs["array"]
            continue
        names = [f"{stem}/{place}" + (f"_{y.position}" * bool(y.position)) for y in inner.outputs]
        written |= {(inner, position): own for position, own in enumerate(names)}
        yield write_node(inner, write) | {"outputs": names}
    for own, y in zip(function.outputs, node.outputs, strict=True):
        yield {"name": "identity", "tensors": [write(own)], "outputs": [name(y)]}
