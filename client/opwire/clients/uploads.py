"""Uploads a graph's large values, and registers a graph under a name for others to run."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from opwire.clients.transport import Route
from opwire.clients.workspace import Workspace
from opwire.core.errors import InvalidArgumentError, Naming
from opwire.core.names import checked_name
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.graph.graph import Graph, content_key
from opwire.graph.residency import Values, is_same
from opwire.graph.variable import Kind, Variable, needed_for
from opwire.graph.writer import write_graph

_LARGE_BYTES, _SAMPLES = 1 << 12, 64


def is_large(array: Array) -> bool:
    """Whether to upload a constant separately. Smaller ones are sent inside the graph."""
    return array.nbytes >= _LARGE_BYTES


async def upload_all(
    workspace: Workspace, graph: Graph, arrays: Mapping[Variable, Array]
) -> dict[Variable, RemoteTensor]:
    copies: dict[Variable, RemoteTensor] = {}
    twins = _equal_constants(arrays)
    arrays = {variable: array for variable, array in arrays.items() if variable not in twins}
    total = sum(array.nbytes for array in arrays.values())
    with graph.meter(total) if graph.meter and total else nullcontext(int) as advance:
        try:
            for variable, array in arrays.items():
                with Naming(variable.kind, variable.name):
                    copies[variable] = await workspace.upload(array)
                advance(array.nbytes)
        except BaseException:  # The traceback would keep the handles alive.
            workspace.scratch.drop([copy.name for copy in copies.values()])
            raise
    return copies | {variable: copies[first] for variable, first in twins.items()}


def _equal_constants(arrays: Mapping[Variable, Array]) -> dict[Variable, Variable]:
    """Each constant that repeats an earlier one, with that one. Most differ in a few samples."""
    alike: defaultdict[Hashable, list[Variable]] = defaultdict(list)
    for variable, x in arrays.items():
        if variable.kind is Kind.CONSTANT:
            samples = x.flat[:: x.size // _SAMPLES + 1]
            alike[x.dtype, x.shape, samples.tobytes()].append(variable)
    twins, firsts = {}, dict[Hashable, Variable]()
    for variable in [variable for group in alike.values() if group[1:] for variable in group]:
        if (first := firsts.setdefault(content_key(arrays[variable]), variable)) is not variable:
            twins[variable] = first
    return twins


async def register(
    workspace: Workspace,
    graph: Graph,
    name: str,
    fetch: Sequence[Variable | str] | None,
    options: dict[str, Any],
) -> None:
    name, fetched = (
        checked_name(name),
        graph.outputs if fetch is None else [graph[v] for v in fetch],
    )
    if not fetched:
        raise InvalidArgumentError("fetch: expected the values that the graph gives, got none")
    # Include unused placeholders, since a model's callers may feed them too.
    variables = needed_for([*fetched, *graph.inputs])
    graph.residency.reclaim(variables)

    def is_current(values: Values) -> bool:
        return is_same(values, graph.residency.current(variables))

    async def put(values: Values) -> bool:
        large = {v: x for v, x in values.items() if isinstance(x, np.ndarray) and is_large(x)}
        copies = await upload_all(workspace, graph, large)
        try:
            if not is_current(values):
                return False
            document = write_graph(variables, lambda v: workspace.write(copies.get(v, values[v])))
            document |= {
                "fetch": [variable.name for variable in fetched],
                "capture": True,
            } | options
            await workspace.send(workspace.about_graph(Route.PUT_GRAPH, name, document))
        finally:
            workspace.scratch.drop([copy.name for copy in copies.values()])
        return is_current(values)

    # An update may start during the upload. Repeat until the values are consistent.
    while not await put(values := graph.residency.current(variables)):
        pass
    graph.residency.confirm(values.values())
