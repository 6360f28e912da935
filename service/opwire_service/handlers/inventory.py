"""The list of all that a tenant holds. Reading it renews no lease."""

from typing import Any

from opwire.wire.tensors import write_spec
from opwire_service.handlers import lookup
from opwire_service.handlers.call import Call
from opwire_service.workspaces.entries import EntryKind, cost, is_scratch
from opwire_service.workspaces.tenant import Tenants
from opwire_service.workspaces.workspace import Workspace

_BYTES_PER_ENTRY = 1024


def take(call: Call, tenants: Tenants) -> Any:
    lists_scratch, only = call.option("scratch", "false", "true"), call.query.get("workspace")
    with call.tenant.store.lock:
        workspaces = dict(call.tenant.workspaces)
    chosen = [workspaces[name] for name in sorted(workspaces) if only in (None, name)]
    listed = [_describe(call, each, lists_scratch == "true") for each in chosen]
    shared = lookup.shared_graphs(call, tenants).items()
    return {
        "workspaces": [each for each in listed if each["bytes"]],
        "shared": [
            {"name": name, **found.entry.serving}
            for name, found in shared
            if found.owner is not call.tenant
        ],
    }


def _describe(call: Call, workspace: Workspace, lists_scratch: bool) -> dict[str, Any]:
    tensors, graphs, total, scratch = [], [], 0, 0
    with call.snapshot(workspace) as snapshot:
        for (kind, name), entry in snapshot.contents.items():
            total += cost(entry)
            if is_scratch(workspace.name, name):
                scratch += cost(entry)
                if not lists_scratch:
                    continue
            call.reserve(_BYTES_PER_ENTRY)
            described = {"name": name, "bytes": entry.nbytes}
            if kind is EntryKind.GRAPHS:
                graphs.append(described | entry.serving)
            else:
                tensors.append(described | write_spec(entry))
    sizes = {"bytes": total, "scratch_bytes": scratch}
    return {"name": workspace.name, **sizes, "tensors": tensors, "graphs": graphs}
