"""A loop's or a branch's body as JSON, which docs/loops.md describes."""

from collections.abc import Callable, Sequence
from typing import Any, NotRequired

import numpy as np
from typing_extensions import TypedDict

from opwire.core.convert import typed
from opwire.core.errors import InvalidArgumentError, Naming, TooLargeError, excerpt, suggest
from opwire.core.literals import NON_FINITE
from opwire.core.names import checked_name
from opwire.core.spec import Spec, Tensor, describe
from opwire.ir.body import MAX_CONSTANT, Body
from opwire.ir.node import CONSTANT, Node, Value, constant, parameter
from opwire.ir.signature import check_count
from opwire.wire.envelope import Envelope, Names, Object
from opwire.wire.tensors import read_tensor, write_plain, write_spec


class NodeDocument(TypedDict):
    """A descriptor whose `tensors` are names or inline tensors, with a name for each output."""

    name: str
    args: NotRequired[Object | None]
    tensors: list[Any]
    outputs: Names


class BodyDocument(TypedDict):
    """A function of named `inputs`. Each of its `ops` comes after those that it needs.

    An input has its operand's shape, unless `shapes` gives it one, in which null may vary.
    """

    inputs: Names
    shapes: NotRequired[Object]
    ops: NotRequired[list[Any]]
    outputs: list[Any]


NODE, BODY = Envelope(NodeDocument), Envelope(BodyDocument)

Builder = Callable[[NodeDocument, Callable[[Any], Any]], Any]
"""Given a node and a function that decodes its tensors, gives its `Op`."""


def read_body(document: Any, arguments: Sequence[Tensor], build: Builder) -> Body:
    checked = BODY.check(document)
    check_count("outputs", len(checked["outputs"]))
    values: dict[str, Value] = {}
    names: dict[Node, str] = {}

    def define(own: Sequence[str], results: Sequence[Value]) -> None:
        if len(own) != len(results):
            raise InvalidArgumentError(f"expected {len(results)} name(s), got {len(own)}")
        for name, value in zip(own, results, strict=True):
            if values.setdefault(checked_name(name), value) is not value:
                raise InvalidArgumentError(f"{excerpt(name)} is defined twice")

    def read(node: Any) -> Any:
        if not isinstance(node, str) or (node in NON_FINITE and node not in values):
            return read_tensor(node)
        if node not in values:
            raise InvalidArgumentError(
                f"expected the name of an input or of an earlier op's output, "
                f"got {excerpt(node)}{suggest(node, values)}"
            )
        return values[node]

    with Naming("inputs"):
        define(checked["inputs"], [*map(parameter, arguments)])
    for name, shape in checked.get("shapes", {}).items():
        with Naming("shapes"):
            values[name] = parameter(Spec(shape, _value(read(name)).dtype))
    parameters = [values[name] for name in checked["inputs"]]
    for index, given in enumerate(checked.get("ops", ())):
        with Naming(f"ops[{index}]"):
            node = NODE.check(given)
        with Naming("node", *node["outputs"][:1]):
            op = build(node, read)
            results = Value.emit(op.typed, [*map(_value, op.tensors.values())])
            with Naming(f"{op.op_name}: outputs"):
                define(node["outputs"], results)
        names[results[0].node] = node["outputs"][0]
    with Naming("outputs"):
        outputs = [_value(typed(read(output))) for output in checked["outputs"]]
    return Body(parameters, outputs, names)


def write_body(body: Body, write_op: Callable[[Node, Callable[[Any], Any]], Any]) -> BodyDocument:
    """`write_op` gives a node's descriptor, with a function that encodes its tensors."""
    written: dict[Any, Any] = {}
    taken: set[str] = set()

    def named(value: Value, name: str) -> str:
        while name in taken:
            name = f"{name[:200]}_{len(written)}"
        taken.add(name)
        written[value.ref] = name
        return name

    def write(value: Value) -> Any:
        return written[value.ref] if value.array is None else write_plain(value.array)

    inputs, ops = [named(x, f"input:{k}") for k, x in enumerate(body.parameters)], []
    for node, name in body.names.items():
        if node.op is not CONSTANT:
            assert not node.op.internal, f"a graph cannot hold {node}, which has no wire name"
            names = [named(y, f"{name}:{y.position}" if y.position else name) for y in node.outputs]
            ops.append(write_op(node, write) | {"outputs": names})
    shapes = {name: write_spec(x)["shape"] for name, x in zip(inputs, body.parameters, strict=True)}
    return {"inputs": inputs, "shapes": shapes, "ops": ops, "outputs": [*map(write, body.outputs)]}


def _value(tensor: Any) -> Value:
    if isinstance(tensor, Value):
        return tensor
    if not isinstance(tensor, np.ndarray):
        raise InvalidArgumentError(f"expected a name or a tensor with data, got {excerpt(tensor)}")
    if tensor.size > MAX_CONSTANT:
        raise TooLargeError(
            f"{describe(tensor)} is past the limit of {MAX_CONSTANT} elements for a tensor inside "
            "a body; pass it as an operand"
        )
    return constant(tensor)
