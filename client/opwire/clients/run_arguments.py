"""The arguments of `client.run`, checked against the graph."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from opwire.core.convert import TensorLike, refuse_op, typed
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.spec import Tensor
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.ir.rules import check_like

Fetches: TypeAlias = Variable | str | Sequence[Variable | str]
Bindings: TypeAlias = Mapping[Variable, TensorLike] | Mapping[str, TensorLike] | None


class Run(NamedTuple):
    graph: Graph
    fetches: list[Variable]
    feeds: dict[Variable, Tensor]
    updates: dict[Variable, Variable]

    @classmethod
    def checked(
        cls, fetches: Sequence[Any], feeds: Bindings, updates: Bindings, graph: Graph | None
    ) -> Self:
        feeds, updates = feeds or {}, updates or {}
        for argument, given in ("feeds", feeds), ("updates", updates):
            if not isinstance(given, Mapping):
                raise mismatch("a dict", given).within(argument)
        for fetch in fetches:
            refuse_op(fetch)
        if graph is None:
            found = (v.graph for v in (*fetches, *updates, *feeds) if isinstance(v, Variable))
            if (graph := next(found, None)) is None:
                raise mismatch("a list of a graph's variables, or of names and graph=", fetches)
        if not isinstance(graph, Graph):
            raise mismatch("a Graph, or the name of a registered one", graph).within("graph")
        fed = {graph[name]: _fed(graph[name], value) for name, value in feeds.items()}
        updated = {}
        for name, value in updates.items():
            variable = graph[name]
            if isinstance(new := _update(variable, value), Variable):
                updated[variable] = graph[new]
            else:  # Feed it. As a constant, each new value would stay in the graph for good.
                inlet = updated[variable] = graph.inlet(variable)
                fed[inlet] = new
        return cls(graph, [graph[name] for name in fetches], fed, updated)

    @property
    def targets(self) -> list[Variable]:
        return [*self.fetches, *self.updates, *self.updates.values()]


def _fed(placeholder: Variable, value: TensorLike) -> Tensor:
    with Naming("feed", placeholder.name):
        if placeholder.kind is not Kind.PLACEHOLDER:
            raise InvalidArgumentError(f"expected a placeholder, got a {placeholder.kind}")
        check_like(tensor := typed(value, placeholder.dtype), placeholder)
        return tensor


def _update(variable: Variable, value: Any) -> Tensor:
    with Naming("update", variable.name):
        if variable.kind is not Kind.VARIABLE:
            raise InvalidArgumentError(f"expected a variable, got a {variable.kind}")
        graph = variable.graph
        tensor = graph[value] if isinstance(value, str) else typed(value, variable.dtype)
        check_like(tensor, variable)
        return tensor
