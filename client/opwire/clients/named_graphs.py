"""Calls graphs that are registered on the server, of which the client has no copy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opwire.clients.keeping import Keep, handles_for, made_up
from opwire.clients.profile import Profile
from opwire.clients.run_arguments import Bindings
from opwire.clients.transport import Request, Route
from opwire.clients.workspace import Workspace
from opwire.core.convert import as_tensor
from opwire.core.errors import Naming, mismatch
from opwire.core.literals import Literal, spell


async def run(
    workspace: Workspace, name: str, fetches: Sequence[Any], feeds: Bindings, keep: Keep
) -> list[Any] | dict[str, Any]:
    """With no fetches, it gives the outputs that the graph was registered with, by name."""
    request = _request(workspace, name, fetches, feeds)
    if keep is not False and not fetches:
        raise mismatch("the names of the outputs to keep", fetches).within("fetches")
    handles = handles_for(keep, len(fetches), workspace)
    targets = list(zip(fetches, handles, strict=True))
    if kept := [(fetch, to) for fetch, to in targets if to is not None]:
        request.query = {**(request.query or {}), "kept": "true"}
        request.binds, request.creates = [to for _, to in kept], made_up(keep, handles)
        request.document["fetch"] = [fetch for fetch, to in targets if to is None]
        for fetch, handle in kept:
            request.document.setdefault("keep", {}).setdefault(fetch, []).append(handle.name)
    reply = await workspace.send(request)
    for node in reply.document.get("kept", ()):
        workspace.bound(node, reply)
    outputs = {key: workspace.output(y, reply) for key, y in reply.document["outputs"].items()}
    return [outputs[fetch] if to is None else to for fetch, to in targets] if fetches else outputs


async def profile(
    workspace: Workspace, name: str, fetches: Sequence[Any], feeds: Bindings, warm_up: int
) -> Profile:
    for _ in range(max(warm_up, 0) + 1):
        request = _request(workspace, name, fetches, feeds)
        request.document |= {"profile": True, "keep": {}}
        reply = await workspace.send(request)
    return Profile.read(reply.document)


def _request(workspace: Workspace, name: str, fetches: Sequence[Any], feeds: Bindings) -> Request:
    """It counts as a write, so that a retry cannot repeat a `keep` that the graph may have."""
    given = {} if feeds is None else feeds
    if not isinstance(given, Mapping):
        raise mismatch("a dict", feeds).within("feeds")
    for key in (*fetches, *given):
        if not isinstance(key, str):
            raise mismatch("names, since the graph is given by its name", key)
    document: dict[str, Any] = {"tensors": {k: _fed(workspace, k, x) for k, x in given.items()}}
    if fetches:
        document["fetch"] = list(fetches)
    return workspace.about_graph(Route.RUN_GRAPH, name, document)


def _fed(workspace: Workspace, name: Any, value: Any) -> Any:
    """Lists and numbers go bare, since only the server knows their placeholder's dtype."""
    with Naming("feed", name):
        if not isinstance(tensor := as_tensor(value), Literal):
            return workspace.write(tensor)
        return np.array([*map(_as_json, tensor.values)], object).reshape(tensor.shape).tolist()


def _as_json(number: Any) -> Any:
    if isinstance(number, int) and not -(2**63) <= number < 2**64:
        raise mismatch("integers of up to 64 bits", number)
    if isinstance(number, complex):
        raise mismatch("real numbers, or else an array", number)
    return spell(number)
