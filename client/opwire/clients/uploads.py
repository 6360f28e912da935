"""Sends a graph's values ahead of it, and registers a graph under a name for others to run."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from opwire.clients.transport import Request, Route
from opwire.clients.workspace import Workspace
from opwire.errors import InvalidArgumentError, Naming
from opwire.graph.graph import Graph
from opwire.graph.order import needed_for
from opwire.graph.variable import Kind, Variable
from opwire.graph.writer import write_graph
from opwire.tensors.names import checked_name
from opwire.tensors.remote import RemoteTensor
from opwire.tensors.spec import Array

_LARGE_BYTES = 1 << 12


def is_large(array: Array) -> bool:
    """A smaller constant travels inside each graph that uses it."""
    return array.nbytes >= _LARGE_BYTES


async def upload_all(
    workspace: Workspace, graph: Graph, arrays: Mapping[Variable, Array]
) -> dict[Variable, RemoteTensor]:
    copies, total = {}, sum(array.nbytes for array in arrays.values())
    with graph.meter(total) if graph.meter and total else nullcontext(int) as advance:
        for variable, array in arrays.items():
            with Naming(variable.kind, variable.name):
                copies[variable] = await workspace.upload(array)
            advance(array.nbytes)
    return copies


async def register(
    workspace: Workspace, graph: Graph, name: str, fetch: Sequence[Variable | str] | None
) -> None:
    name, fetched = (
        checked_name(name),
        graph.outputs if fetch is None else [graph[v] for v in fetch],
    )
    if not fetched:
        raise InvalidArgumentError("fetch: expected the values that the graph gives, got none")
    # Every placeholder, since callers of a model feed even one that it never reads.
    variables = needed_for([*fetched, *[v for v in graph if v.kind is Kind.PLACEHOLDER]])
    large = {v: v.value for v in variables if isinstance(v.value, np.ndarray) and is_large(v.value)}
    copies = await upload_all(workspace, graph, large)

    def write(variable: Any) -> Any:
        return workspace.write(copies.get(variable, variable.value))

    document = write_graph(variables, write) | {"fetch": [v.name for v in fetched], "capture": True}
    await workspace.send(Request(Route.PUT_GRAPH, document, name, writes=True))
