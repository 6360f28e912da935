"""Makes bodies of Python functions on a graph's variables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Array, Tensor, spec_like
from opwire.graph.variable import Kind, Variable
from opwire.ir.node import Value, next_index
from opwire.ir.tracing import Trace, Tracer

if TYPE_CHECKING:
    from opwire.graph.graph import Graph


class GraphTracer(Tracer):
    """The function builds in the graph, as any other does. Its nodes then move to the body."""

    def __init__(self, graph: "Graph") -> None:
        super().__init__()
        self._graph = graph

    def lift(self, tensor: Tensor) -> Variable:
        return self._graph.lift(tensor)

    def trace(self, function: Callable[..., Iterable[Any]], likes: Sequence[Tensor]) -> Trace:
        graph, since, first = self._graph, next_index(), self._graph.next_index
        with _keeping_only(graph) as kept:
            parameters = [
                graph.declare(Kind.PLACEHOLDER, spec_like(x), stem="input") for x in likes
            ]
            outputs = [self.lift(y).ir for y in function(*parameters)]
            added = graph.added_since(first)
            self.names = {v.ir.node: v.name for v in added if not v.ir.position}
            trace = self._closed([v.ir for v in parameters], outputs, since)
            # What the function declared, such as a weight, stays in the graph.
            sources = [v for v in added[len(parameters) :] if v.kind is not Kind.RESULT]
            kept += [v for v in sources if v.ir.ref in trace.captured or not graph.is_unnamed(v)]
        return trace

    def _outer(self, value: Value) -> Variable:
        return self._graph.variables_of(value.node)[value.position]

    def _constant(self, value: Value) -> Array | None:
        """A named constant is captured, since a gradient may be taken with respect to it."""
        variable = self._outer(value)
        is_array = isinstance(variable.value, np.ndarray) and self._graph.is_unnamed(variable)
        return variable.value if is_array else None  # type: ignore[return-value]


@contextmanager
def _keeping_only(graph: "Graph") -> Iterator[list[Variable]]:
    """`Graph.keeping_only`, where the dropped variables refuse any use, after an error too."""
    first = graph.next_index
    with graph.keeping_only() as kept:
        try:
            yield kept
        finally:
            for variable in set(graph.added_since(first)).difference(kept):
                variable.graph = _Ended(variable.name)  # type: ignore[assignment]


class _Ended:
    """Takes the place of the graph in a body's variable, so that any use outside is refused."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, _: str) -> NoReturn:
        raise InvalidArgumentError(
            f"{self._name!r} exists only inside a loop or a branch; return it from there"
        )
