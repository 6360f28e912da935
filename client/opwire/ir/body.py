"""A function that is an op's attribute: a loop's body or condition, or a branch."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from opwire.core.errors import TooLargeError
from opwire.core.spec import Spec, Tensor
from opwire.ir.node import CONSTANT, Function, Node, TypedOp, Value, constant, parameter

MAX_DEPTH = 8
MAX_CONSTANT = 256
"""In elements. A larger tensor reaches a body as one of its op's inputs."""
VALUES_PER_NODE = 4
"""Against limits and caches, so many constants, inputs or outputs weigh as much as one op."""


class Body(Function):
    """It reads nothing but its parameters. Two that have the same nodes and names are equal."""

    __slots__ = ("_hash", "depth", "is_impure", "names", "numbers", "size", "structure")

    def __init__(
        self, parameters: Iterable[Value], outputs: Iterable[Value], names: Mapping[Node, str]
    ) -> None:
        super().__init__(parameters, outputs)
        self.names = {n: names.get(n) or f"{n.op.name}_{k}" for k, n in enumerate(self.nodes)}
        """What errors call each node."""
        values = [*self.parameters, *[y for node in self.nodes for y in node.outputs]]
        self.numbers = {value.ref: k for k, value in enumerate(values)}
        self.structure: Hashable = tuple(
            [x.spec for x in self.parameters] + [self._key_of(node) for node in self.nodes]
        )
        """Equal for two bodies that differ at most in which of their values they give."""
        ops = sum(node.typed.size for node in self.nodes if node.op is not CONSTANT)
        self.size: int = max(ops, len(values) // VALUES_PER_NODE)
        inner = [body.depth for node in self.nodes for body in bodies_of(node.typed).values()]
        self.depth: int = 1 + max(inner, default=0)
        check_nesting(self.depth)
        self.is_impure: bool = any(is_impure(node.typed) for node in self.nodes)
        self._hash = hash((self.structure, self.output_numbers))

    @property
    def output_numbers(self) -> tuple[int, ...]:
        return self._numbered(self.outputs)

    def apply(
        self, arguments: Iterable[Value], names: dict[Node, str] | None = None
    ) -> list[Value]:
        """Its outputs, built afresh on arguments that may have other unknown dimensions.

        The new nodes' names go into `names`.
        """

        def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            if node.op is CONSTANT:
                return node.outputs
            is_same = all(x.shape == own.shape for x, own in zip(inputs, node.inputs, strict=True))
            built = Node(node.typed if is_same else node.typed.retyped(inputs, {}), inputs)
            if names is not None:
                names[built] = self.names[node]
            return built.outputs

        return self.inline(arguments, rule)

    def giving(self, outputs: Iterable[Value]) -> "Body":
        """The same body, with other values of its own as the outputs."""
        return Body(self.parameters, outputs, self.names)

    def sources(
        self, outputs: Iterable[int], carries: int, through: Callable[[Tensor], bool] | None = None
    ) -> set[int]:
        """The places of the parameters that go into some outputs, by way of values that qualify.

        As in a loop, each of the first `carries` outputs becomes the parameter in its place.
        """
        places = {x.node: k for k, x in enumerate(self.parameters)}
        waiting, seen = [self.outputs[k] for k in outputs], set[Node]()
        while waiting:
            if (value := waiting.pop()).node not in seen and (not through or through(value)):
                seen.add(value.node)
                is_carry = (place := places.get(value.node, carries)) < carries
                waiting += [self.outputs[place]] if is_carry else value.node.inputs
        return {place for node, place in places.items() if node in seen}

    def _numbered(self, values: Iterable[Value]) -> tuple[int, ...]:
        return tuple([self.numbers[value.ref] for value in values])

    def _key_of(self, node: Node) -> Hashable:
        if node.op is CONSTANT:
            return node.typed.outputs, node.attrs["array"].tobytes()
        return node.typed.key, self._numbered(node.inputs), self.names[node]

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is Body
            and self.output_numbers == other.output_numbers
            and self.structure == other.structure
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """With its values numbered, since pickle would recurse along linked nodes."""
        nodes = [
            (
                node.attrs["array"] if node.op is CONSTANT else node.typed,
                self._numbered(node.inputs),
            )
            for node in self.nodes
        ]
        specs = [x.spec for x in self.parameters]
        return _rebuilt, (specs, nodes, self.output_numbers, [*self.names.values()])

    def __deepcopy__(self, memo: Any) -> "Body":
        return self

    def __repr__(self) -> str:
        return f"<{self.size} op{'s' * (self.size != 1)}>"


def bodies_of(typed: TypedOp) -> dict[str, Body]:
    """By name, the op's attributes that are bodies."""
    attrs = typed.attrs if typed.op.has_bodies else {}
    return {name: value for name, value in attrs.items() if type(value) is Body}


def is_impure(typed: TypedOp) -> bool:
    """Whether it draws a fresh seed, itself or in a body."""
    if typed.op.has_bodies:
        return any(body.is_impure for body in bodies_of(typed).values())
    return typed.op.impure and typed.attrs.get("seed") is None


def check_nesting(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooLargeError(f"loops and branches nest past the limit of {MAX_DEPTH}")


def _rebuilt(
    specs: list[Spec], nodes: list[tuple[Any, Any]], outputs: Sequence[int], names: list[str]
) -> Body:
    values, named = [*map(parameter, specs)], {}
    for (op, inputs), name in zip(nodes, names, strict=True):
        is_array = isinstance(op, np.ndarray)
        node = constant(op).node if is_array else Node(op, tuple([values[k] for k in inputs]))
        values += node.outputs
        named[node] = name
    return Body(values[: len(specs)], [values[k] for k in outputs], named)
