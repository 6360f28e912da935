"""A named value in a graph."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array, describe
from opwire.ir.node import TypedOp, Value
from opwire.ir.operators import Symbolic
from opwire.ir.tracing import Tracer
from opwire.ops.api import registry
from opwire.ops.api.op import Op

if TYPE_CHECKING:
    from opwire.graph.graph import Graph


class Kind(StrEnum):
    PLACEHOLDER = "placeholder"
    VARIABLE = "variable"
    CONSTANT = "constant"
    RESULT = "result"


class Variable(Symbolic):
    """A placeholder, a variable, a constant or an op's result. Graphs and ops make these."""

    __slots__ = (
        "dtype",
        "graph",
        "index",
        "ir",
        "kind",
        "name",
        "reads",
        "shape",
        "trainable",
        "value",
    )
    takes_float_indices = True
    """A graph's lists are float64 unless they are given a dtype, so whole floats may index."""

    def __init__(
        self,
        graph: "Graph",
        index: int,
        kind: Kind,
        name: str,
        ir: Value,
        reads: tuple["Variable", ...] = (),
    ) -> None:
        self.graph, self.kind, self.name = graph, kind, name
        self.ir, self.shape, self.dtype = ir, ir.shape, ir.dtype
        self.index = index
        """Higher than that of anything that it depends on."""
        self.reads = reads
        """For a result: the inputs of its op."""
        self.value: Array | RemoteTensor | None = None
        """A constant's value or a variable's: an array until an update moves it to a server."""
        self.trainable = False
        """Whether `Graph.minimize` trains it by default."""

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.ir.size

    @property
    def results(self) -> tuple["Variable", ...]:
        """Every output of the op that it comes from, or itself alone."""
        return self.graph.variables_of(self.ir.node)

    @property
    def op(self) -> Op | None:
        """For a result: the call that made it."""
        if self.kind is not Kind.RESULT:
            return None
        typed = self.ir.node.typed
        return registry.lookup(typed.op.name).of_node(typed, self.reads, self.results)

    def named(self, name: str) -> Self:
        """Give it a name, by which errors, `graph[name]` and a saved graph will know it."""
        self.graph.rename(self, name)
        return self

    def emit(self, typed: TypedOp, tensors: Sequence[Any]) -> tuple[Self, ...]:
        return self.graph.apply(typed, tensors)  # type: ignore[return-value]

    def tracer(self) -> Tracer:
        return self.graph.tracer()

    def __repr__(self) -> str:
        return f"Variable({self.name!r}, {describe(self)})"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Variable":
        """Its counterpart in a copy of the whole graph."""
        copy.deepcopy(self.graph, memo)
        twin: Variable = memo[id(self)]
        return twin


def needed_for(targets: Iterable[Variable], since: int = 0) -> list[Variable]:
    """The targets and all that goes into them, in an order in which they can be computed.

    It does not look behind a variable whose index is below `since`.
    """
    found = set(targets)
    waiting = list(found)
    while waiting:
        if (last := waiting.pop()).index >= since:
            for variable in (*last.results, *last.reads):
                if variable not in found:
                    found.add(variable)
                    waiting.append(variable)
    return sorted(found, key=attrgetter("index"))


def ops_among(variables: Iterable[Variable]) -> Iterator[Op]:
    """Each op once, at its first result."""
    return (op for v in variables if not v.ir.position and (op := v.op) is not None)
