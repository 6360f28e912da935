"""Finds patterns among compiled nodes, looking inside their scalar programs.

A pattern is one of these:

| Pattern | Matches |
|---|---|
| `"x"` | any value, and the same one wherever the name comes again |
| `"#n"` | a constant of one element, as a number |
| `0.5` | that constant |
| `("add", p, q)` | a kernel or scalar operation on those operands, in either order if it commutes |
| `("scale", p, n)` | p times a constant, or p over its reciprocal |
| `[p, q]` | either |
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from opwire.core.spec import Array
from opwire.ir.node import Node, Value
from opwire_service.compiler.scalar_programs import FUSED

Pattern: TypeAlias = "str | float | tuple[Any, ...] | list[Any]"
Operand: TypeAlias = "Value | Operation | float"

_COMMUTATIVE = ("add", "multiply")
_MAX_INSTRUCTIONS = 4
"""No pattern covers a longer scalar program."""


class Operation(NamedTuple):
    name: str
    operands: Sequence[Operand]


class Match(NamedTuple):
    bound: dict[str, Any]
    """The values and numbers, by their names in the pattern."""
    nodes: tuple[Node, ...]
    """Those that the pattern's operations are in, starting with the last."""


def name_of(node: Node) -> str:
    """Its kernel, or the last operation of its scalar program. Empty unless it is static."""
    if not ((call := node.typed.call) and node.typed.is_static):
        return ""
    return call.attrs["program"].body[-1].op if node.op is FUSED else node.op.kernel


def attrs_of(node: Node) -> dict[str, Any]:
    """As its kernel takes them."""
    assert node.typed.call is not None
    return node.typed.call.attrs


class Matcher:
    def __init__(self, fold: Callable[[Value], Array | None]) -> None:
        self._fold = fold

    def matches(self, pattern: Pattern, operand: Operand, found: Match) -> Iterator[Match]:
        """Every way in which what was found so far extends to the pattern."""
        if isinstance(pattern, list):
            for choice in pattern:
                yield from self.matches(choice, operand, found)
        elif isinstance(pattern, tuple):
            yield from self._operations(pattern, operand, found)
        elif not isinstance(pattern, str):
            if self._number(operand) == pattern:
                yield found
        elif pattern.startswith("#"):
            if (number := self._number(operand)) is not None:
                yield found._replace(bound=found.bound | {pattern[1:]: number})
        elif isinstance(operand, Value) and found.bound.get(pattern, operand).ref == operand.ref:
            yield found._replace(bound=found.bound | {pattern: operand})

    def _operations(
        self, pattern: tuple[Any, ...], operand: Operand, found: Match
    ) -> Iterator[Match]:
        name, *parts = pattern
        names = ("multiply", "divide") if name == "scale" else (name,)
        if isinstance(operand, Value) and name_of(operand.node) in names:
            found = found._replace(nodes=(*found.nodes, operand.node))
            operand = _operation(operand.node)
        if not (isinstance(operand, Operation) and operand.name in names):
            return
        if name == "scale" and operand.name == "divide":
            for partial in self.matches(parts[0], operand.operands[0], found):
                if divisor := self._number(operand.operands[1]):
                    yield from self.matches(parts[1], 1 / divisor, partial)
        elif len(parts) == len(operand.operands):
            yield from self._each(parts, operand.operands, found)
            if operand.name in _COMMUTATIVE:
                yield from self._each(parts, operand.operands[::-1], found)

    def _each(
        self, patterns: Sequence[Pattern], operands: Sequence[Operand], found: Match
    ) -> Iterator[Match]:
        if not patterns:
            yield found
            return
        for partial in self.matches(patterns[0], operands[0], found):
            yield from self._each(patterns[1:], operands[1:], partial)

    def _number(self, operand: Operand) -> float | None:
        if isinstance(operand, Value) and operand.size == 1:
            array = self._fold(operand)
            return None if array is None else float(array.item())
        return operand if isinstance(operand, float) else None


def _operation(node: Node) -> Operand:
    if node.op is not FUSED:
        return Operation(node.op.kernel, node.inputs)
    attrs = attrs_of(node)
    if len(body := attrs["program"].body) > _MAX_INSTRUCTIONS:
        return Operation("", ())
    values: list[Operand] = [*node.inputs, *map(float, attrs["constants"])]
    for op, args, _ in body:
        values.append(Operation(op, [values[arg] for arg in args]))
    return values[-1]
