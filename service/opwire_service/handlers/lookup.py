"""Finds the registered graph that a request names, and holds the rules of sharing one.

A *guest* is a tenant that calls another's shared graph. It only ever gets `for_guests()` of it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from opwire import (
    DeadlineExceededError,
    InternalError,
    InvalidArgumentError,
    OpwireError,
    OverloadedError,
    UnavailableError,
)
from opwire.core.errors import Naming, excerpt, from_problem
from opwire_service.handlers.call import Call
from opwire_service.scheduling.context import RequestContext
from opwire_service.workspaces.entries import EntryKind, Key, is_scratch
from opwire_service.workspaces.tenant import Tenant, Tenants
from opwire_service.workspaces.workspace import Workspace

_GRAPHS = EntryKind.GRAPHS
_CANCELLATIONS = DeadlineExceededError, OverloadedError, UnavailableError
_REASONS = {"invalid_argument": "it refuses these inputs", "too_large": "it goes past a limit"}


class Found(NamedTuple):
    owner: Tenant
    workspace: Workspace
    key: Key
    entry: Any


def look_up(call: Call, home: Workspace, tenants: Tenants) -> Found | None:
    """The path's graph in `home`, which is the caller's. Failing that, one that is `owner:name`."""
    key = _GRAPHS, call.name
    with call.snapshot(home) as snapshot:
        if (entry := snapshot.contents.get(key)) is not None:
            return Found(call.tenant, home, key, entry)
    owner_name, _, name = call.name.partition(":")
    owner = tenants.get(owner_name) if owner_name in tenants.with_keys else None
    # A graph of the caller's own that has expired must not turn into another tenant's.
    if owner is None or (home.name, key) in call.tenant.store.tombstones:
        return None
    with owner.store.lock:
        if (workspace := owner.store.shared_graphs.get(name)) is None:
            return None
        return Found(owner, workspace, (_GRAPHS, name), workspace.contents[_GRAPHS, name])


def find_graph(call: Call, home: Workspace, tenants: Tenants) -> Found:
    """Like `look_up`, but it raises. The error tells of nothing but the caller's own names."""
    name = path_name(call)
    if "epoch" not in call.query and (found := look_up(call, home, tenants)):
        return found
    with call.snapshot(home) as snapshot:
        entry = snapshot.find(_GRAPHS, name, call.query.get("epoch"))
    return Found(call.tenant, home, (_GRAPHS, name), entry)


def shared_graphs(call: Call, tenants: Tenants) -> dict[str, Found]:
    """Every graph that `look_up` would find for this caller as `owner:name`."""
    with call.tenant.store.lock:
        owners = list(tenants.values())
        names = [f"{owner.name}:{name}" for owner in owners for name in owner.store.shared_graphs]
    found = {name: look_up(replace(call, name=name), call.workspace, tenants) for name in names}
    return {name: each for name, each in sorted(found.items()) if each and each.key[1] != name}


def check_may_share(call: Call) -> None:
    """The caller holds its tenant's `sharing` lock, so no other workspace can take the name."""
    if is_scratch(call.workspace.name, call.name):
        raise InvalidArgumentError("shared: expected a name and a workspace that are not private")
    holder = call.tenant.store.shared_graphs.get(call.name, call.workspace)
    if holder is not call.workspace:
        raise InvalidArgumentError(
            f"shared: the workspace {excerpt(holder.name)} shares a graph of this name already"
        )


@contextmanager
def discreetly(call: Call) -> Iterator[None]:
    """A guest's errors lose their words, which may give a node's name, its shape or its values."""
    try:
        yield
    except InternalError:  # It has only the id under which it was logged.
        raise
    except OpwireError as error:
        if isinstance(cancellation := call.context.error, _CANCELLATIONS):
            raise cancellation.copy() from None
        name, reason = excerpt(call.name), _REASONS.get(error.code, error.code.replace("_", " "))
        detail = f"the shared graph {name} cannot run: {reason}; only its owner sees why"
        raise from_problem({"code": error.code, "detail": detail}) from None


@contextmanager
def as_owner(call: Call, found: Found) -> Iterator[RequestContext]:
    """The context for reading a graph from disk, which the owner's other calls may wait for.

    It takes the owner's turns, so that a guest with a long queue cannot hold those calls up.
    """
    if found.owner is call.tenant:
        yield call.context
    else:
        with discreetly(call), call.context.child(found.owner.name) as context:
            yield context


def path_name(call: Call) -> str:
    with Naming("the path"):
        return call.tenant.store.limits.name(call.name)
