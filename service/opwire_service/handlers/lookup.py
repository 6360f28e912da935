"""Finds the registered graph that a request names. Every route and transport comes through here."""

from typing import Any, NamedTuple

from opwire.core.errors import Naming
from opwire_service.handlers.call import Call
from opwire_service.workspaces.entries import EntryKind, Key
from opwire_service.workspaces.workspace import Workspace


class Found(NamedTuple):
    workspace: Workspace
    key: Key
    entry: Any


def look_up(call: Call, home: Workspace) -> Found | None:
    """The graph of the path's name in `home`, which is one of the caller's workspaces."""
    key = EntryKind.GRAPHS, call.name
    with call.snapshot(home) as snapshot:
        entry = snapshot.contents.get(key)
    return None if entry is None else Found(home, key, entry)


def find_graph(call: Call, home: Workspace) -> Found:
    """Like `look_up`, but it raises an error that says why there is none."""
    name = path_name(call)
    with call.snapshot(home) as snapshot:
        entry = snapshot.find(EntryKind.GRAPHS, name, call.query.get("epoch"))
    return Found(home, (EntryKind.GRAPHS, name), entry)


def path_name(call: Call) -> str:
    with Naming("the path"):
        return call.tenant.store.limits.name(call.name)
