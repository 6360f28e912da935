"""Closing a client. Its graphs download their values before the server frees them."""

import gc
from contextlib import suppress

from opwire.clients.workspace import Workspace
from opwire.core.errors import DeadlineExceededError, OpwireError, UnavailableError
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.graph.graph import Graph
from opwire.graph.residency import MISSING
from opwire.graph.variable import Variable

_WORTH_COLLECTING_BYTES = 1 << 24


async def close(workspace: Workspace) -> None:
    """A value that cannot be downloaded now stays on the server, where it can still be read."""
    if sum(t.size * t.dtype.itemsize for t in _graph_scratch(workspace)) > _WORTH_COLLECTING_BYTES:
        gc.collect()  # Dropped graphs have cycles. Collecting them saves their downloads.
    graphs = workspace.graphs()
    copies = [c.tensor for g in graphs for c in g.residency.copies_at(workspace.address).values()]
    used = [*copies, *_graph_scratch(workspace)]
    workspace.retained.update({tensor.name: tensor for tensor in used})
    workspace.is_closed = True
    try:
        with suppress(OpwireError):
            for graph in graphs:
                await _download_graph(workspace, graph)
    finally:
        for graph in graphs:
            _drop_copies(workspace, graph)
        needed = {tensor.name for tensor in _graph_scratch(workspace)}
        for name in {*workspace.retained} - (needed - workspace.missing.keys()):
            del workspace.retained[name]
        await workspace.release([tensor.name for tensor in used])


def _scratch_of(workspace: Workspace, graph: Graph) -> dict[Variable, RemoteTensor]:
    """The graph's values that the server would free along with this client."""
    return {
        variable: value
        for variable, value in graph.residency.current(graph).items()
        if isinstance(value, RemoteTensor) and value.owner is workspace and not value.is_durable
    }


def _graph_scratch(workspace: Workspace) -> list[RemoteTensor]:
    return [t for graph in workspace.graphs() for t in _scratch_of(workspace, graph).values()]


async def _download_graph(workspace: Workspace, graph: Graph) -> None:
    residency = graph.residency
    begun = residency.updates_begun
    # A download could miss an update that is still running.
    if residency.updates_running or not (tensors := _scratch_of(workspace, graph)):
        return
    arrays = await _download(workspace, tensors)
    if residency.updates_begun == begun:
        for variable, array in arrays.items():
            residency.move(variable, array)


async def _download(
    workspace: Workspace, tensors: dict[Variable, RemoteTensor]
) -> dict[Variable, Array]:
    try:
        whole = await workspace.download_all([*tensors.values()], is_closing=True)
        return dict(zip(tensors, whole, strict=True))
    except (DeadlineExceededError, UnavailableError):
        raise
    except OpwireError:
        pass  # Too large for one reply, or some are missing: try them one by one.
    arrays = {}
    for variable, tensor in tensors.items():
        try:
            (arrays[variable],) = await workspace.download_all([tensor], is_closing=True)
        except MISSING as error:
            workspace.missing[tensor.name] = error.copy()
    return arrays


def _drop_copies(workspace: Workspace, graph: Graph) -> None:
    """Forget the graph's copies on the server.

    A copy that an unanswered update may have changed is kept if any of the graph's values stays on
    the server, so that the update is seen whole or not at all.
    """
    residency = graph.residency
    copies = residency.copies_at(workspace.address)
    for variable, copy in copies.items():
        if copy.is_updated:
            residency.move(variable, copy.tensor)
    has_more = residency.updates_running or any(isinstance(v.value, RemoteTensor) for v in graph)
    for variable, copy in copies.items():
        if copy.tensor.owner is workspace and not (has_more and copy.may_differ):
            residency.drop_copy(variable, copy)
