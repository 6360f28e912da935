"""Closing a client: its graphs get their values back before the server frees them."""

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
    """A value that cannot be downloaded now is spared: it stays on the server, and readable."""
    if sum(t.size * t.dtype.itemsize for t in _at_stake(workspace)) > _WORTH_COLLECTING_BYTES:
        gc.collect()  # A graph that was dropped has cycles, and its values need no download.
    graphs = workspace.graphs()
    copies = [c.tensor for g in graphs for c in g.residency.copies_at(workspace.address).values()]
    used = [*copies, *_at_stake(workspace)]
    workspace.spared.update({tensor.name: tensor for tensor in used})
    workspace.is_closed = True
    try:
        with suppress(OpwireError):
            for graph in graphs:
                await _take_back(workspace, graph)
    finally:
        for graph in graphs:
            _drop_copies(workspace, graph)
        needed = {tensor.name for tensor in _at_stake(workspace)}
        for name in {*workspace.spared} - (needed - workspace.missing.keys()):
            del workspace.spared[name]
        await workspace.release([tensor.name for tensor in used])


def _scratch_of(workspace: Workspace, graph: Graph) -> dict[Variable, RemoteTensor]:
    """The graph's values that last only as long as this client does."""
    return {
        variable: value
        for variable, value in graph.residency.current(graph).items()
        if isinstance(value, RemoteTensor) and value.owner is workspace and not value.is_durable
    }


def _at_stake(workspace: Workspace) -> list[RemoteTensor]:
    return [t for graph in workspace.graphs() for t in _scratch_of(workspace, graph).values()]


async def _take_back(workspace: Workspace, graph: Graph) -> None:
    residency = graph.residency
    begun = residency.updates_begun
    # An update that is acknowledged after the download would be missing from it.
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
        whole = await workspace.download_all([*tensors.values()], is_farewell=True)
        return dict(zip(tensors, whole, strict=True))
    except (DeadlineExceededError, UnavailableError):
        raise
    except OpwireError:
        pass  # They do not fit in one reply, or some are missing.
    arrays = {}
    for variable, tensor in tensors.items():
        try:
            (arrays[variable],) = await workspace.download_all([tensor], is_farewell=True)
        except MISSING as error:
            workspace.missing[tensor.name] = error.copy()
    return arrays


def _drop_copies(workspace: Workspace, graph: Graph) -> None:
    """An update that got no answer is given up with its copies, unless part of it has to stay."""
    residency = graph.residency
    copies = residency.copies_at(workspace.address)
    for variable, copy in copies.items():
        if copy.is_updated:
            residency.move(variable, copy.tensor)
    has_more = residency.updates_running or any(isinstance(v.value, RemoteTensor) for v in graph)
    for variable, copy in copies.items():
        if copy.tensor.owner is workspace and not (has_more and copy.may_differ):
            residency.drop_copy(variable, copy)
