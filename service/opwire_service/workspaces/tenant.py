"""A tenant's workspaces, from their first use until they expire."""

import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

from opwire.core.names import PRIVATE
from opwire_service.workspaces.entries import EntryKind, Key
from opwire_service.workspaces.idempotency import IdempotencyCache
from opwire_service.workspaces.store import TenantStore, WorkspaceStore
from opwire_service.workspaces.workspace import Lease, Workspace

_MAX_TOMBSTONES = 100_000


class Tenant:
    def __init__(self, name: str, shared: WorkspaceStore) -> None:
        self.name, self.store = name, TenantStore(shared)
        self.workspaces: dict[str, Workspace] = {}
        self.idempotency = IdempotencyCache(shared)
        self.requests = 0
        """How many requests are in flight: arriving, waiting or running."""
        self.loading = shared.dispatcher.lock()
        """Held while reading from the state folder, so that no value is loaded twice at once."""
        self.sharing = shared.dispatcher.lock()
        """Held while a graph is being shared, since shared names are unique across workspaces."""

    @contextmanager
    def use(self, name: str, lease_name: str) -> Iterator[tuple[Workspace, Lease]]:
        """Find or create a workspace and a lease. Neither expires while the block runs."""
        with self.store.lock:
            if (workspace := self.workspaces.get(name)) is None:
                workspace = self.workspaces[name] = Workspace(self.store, name)
            if (lease := workspace.leases.get(lease_name)) is None:
                lease = workspace.leases[lease_name] = Lease(lease_name)
            workspace.users += 1
            lease.users += 1
        try:
            yield workspace, lease
        finally:
            with self.store.lock:
                workspace.users -= 1
                lease.users -= 1
                workspace.last_used = lease.last_used = time.monotonic()
                workspace.forget_if_unused(lease)
                self._forget_if_empty(workspace)

    def free(self, workspace: Workspace, names: Sequence[str]) -> None:
        """Drop the `~` tensors, graphs and idempotency keys that a client no longer needs."""
        if private := [name for name in names if name.startswith(PRIVATE)]:
            workspace.free([(kind, name) for name in private for kind in EntryKind])
            for key in private:
                self.idempotency.forget((workspace.name, key))

    def expire(self, has_key: bool) -> None:
        """Remove idle names. A tenant that has lost its API key keeps its names on disk only."""
        store, limits = self.store, self.store.limits
        is_disk_only = not has_key and store.shared.folder is not None
        named_seconds = limits.named_idle_seconds if has_key else limits.private_idle_seconds
        with store.lock:
            for workspace in list(self.workspaces.values()):
                expired = self._expired(workspace, 0 if is_disk_only else named_seconds)
                self.remove(workspace, expired, "expired")
                if is_disk_only:
                    workspace.unload()
            is_in_memory = (workspace.is_in_memory for workspace in self.workspaces.values())
            store.quota.count_in_total(not is_disk_only or any(is_in_memory))
        self.idempotency.expire()

    def drop_lost(self) -> None:
        """Remove the entries that a cluster has lost, so that they stop using the quota."""
        with self.store.lock:
            for workspace in list(self.workspaces.values()):
                lost = [key for key, entry in workspace.contents.items() if entry.is_lost]
                self.remove(workspace, lost, "lost")

    def remove(self, workspace: Workspace, keys: list[Key], reason: str) -> None:
        """Remove names, and leave a tombstone for each. The caller holds the store's lock."""
        if keys:
            tombstones = self.store.tombstones
            tombstones.update({(workspace.name, key): reason for key in keys})
            while len(tombstones) > _MAX_TOMBSTONES:
                tombstones.popitem(last=False)
            workspace.replace(dict.fromkeys(keys))
            self._forget_if_empty(workspace)

    def _expired(self, workspace: Workspace, named_seconds: int) -> list[Key]:
        now, lease_seconds = time.monotonic(), self.store.limits.private_idle_seconds

        def is_idle(used: Workspace | Lease, seconds: int) -> bool:
            return 0 < seconds < now - used.last_used and not used.users

        if workspace.name.startswith(PRIVATE):
            return list(workspace.contents) if is_idle(workspace, lease_seconds) else []
        leases = workspace.leases.values()
        keys = [key for lease in leases if is_idle(lease, lease_seconds) for key in lease.keys]
        if is_idle(workspace, named_seconds):
            keys += [key for key in workspace.contents if not key[1].startswith(PRIVATE)]
        return keys

    def _forget_if_empty(self, workspace: Workspace) -> None:
        if not (workspace.contents or workspace.users or workspace.pending):
            del self.workspaces[workspace.name]


class Tenants(dict[str, Tenant]):
    """Tenants by name. Each is created when it is first looked up."""

    def __init__(self, shared: WorkspaceStore) -> None:
        self._shared = shared
        self.with_keys: Container[str] = ()
        """Those that may call the server now. No other's shared graphs can be found."""

    def __missing__(self, name: str) -> Tenant:
        return self.setdefault(name, Tenant(name, self._shared))
