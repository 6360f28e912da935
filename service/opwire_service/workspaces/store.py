"""A tenant's workspaces, from their first visit until they expire."""

import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from opwire.core.names import PRIVATE
from opwire_service.config.limits import Limits
from opwire_service.disk.folder import StateFolder
from opwire_service.scheduling.dispatcher import Dispatcher
from opwire_service.workspaces.entries import Key, is_scratch
from opwire_service.workspaces.quota import Quota, Usage
from opwire_service.workspaces.workspace import Lease, Workspace

_TOMBSTONES = 100_000


class WorkspaceStore:
    """What all tenants' stores have in common."""

    def __init__(self, limits: Limits, dispatcher: Dispatcher) -> None:
        self.limits, self.dispatcher, self.usage = limits, dispatcher, Usage()
        self.folder: StateFolder | None = None
        self.epoch = secrets.token_hex(8)
        """Changes when a restart has lost scratch."""
        self.lock = threading.Lock()
        """Guards every store and workspace, each time only for a moment."""

    def has_kept(self, epoch: str, workspace: str, name: str) -> bool:
        """Whether no restart since that epoch has lost the name."""
        if epoch == self.epoch:
            return True
        is_same_folder = self.folder is not None and epoch.partition("-")[0] == self.folder.id
        return is_same_folder and not is_scratch(workspace, name)


class TenantStore:
    def __init__(self, workspace_store: WorkspaceStore) -> None:
        self.workspace_store, self.limits, self.lock = (
            workspace_store,
            workspace_store.limits,
            workspace_store.lock,
        )
        self.quota = Quota(workspace_store.limits, workspace_store.usage)
        self.workspaces: dict[str, Workspace] = {}
        self.gone: OrderedDict[tuple[str, Key], str] = OrderedDict()
        """Tombstones, each with its reason."""

    @contextmanager
    def visit(self, name: str, lease_name: str) -> Iterator[tuple[Workspace, Lease]]:
        """A workspace or a lease exists while it holds something or has a visitor.

        Neither expires during a visit.
        """
        with self.lock:
            if (workspace := self.workspaces.get(name)) is None:
                workspace = self.workspaces[name] = Workspace(self, name)
            if (lease := workspace.leases.get(lease_name)) is None:
                lease = workspace.leases[lease_name] = Lease(lease_name)
            workspace.visitors += 1
            lease.visitors += 1
        try:
            yield workspace, lease
        finally:
            with self.lock:
                workspace.visitors -= 1
                lease.visitors -= 1
                workspace.last_visit = lease.last_visit = time.monotonic()
                workspace.forget_if_unused(lease)
                self._forget_if_empty(workspace)

    def expire(self, has_key: bool) -> None:
        """A tenant that has left the keys file keeps its names on the disk, but not in memory."""
        limits, is_on_disk_alone = (
            self.limits,
            not has_key and self.workspace_store.folder is not None,
        )
        named_seconds = limits.named_idle_seconds if has_key else limits.private_idle_seconds
        with self.lock:
            for workspace in list(self.workspaces.values()):
                lapsed = self._lapsed(workspace, 0 if is_on_disk_alone else named_seconds)
                self.bury(workspace, lapsed, "expired")
                if is_on_disk_alone:
                    workspace.unload()
            is_in_memory = (workspace.is_in_memory for workspace in self.workspaces.values())
            self.quota.count_in_total(not is_on_disk_alone or any(is_in_memory))

    def drop_the_lost(self) -> None:
        """So that they no longer count against the quota."""
        with self.lock:
            for workspace in list(self.workspaces.values()):
                lost = [key for key, entry in workspace.contents.items() if entry.is_lost]
                self.bury(workspace, lost, "lost")

    def bury(self, workspace: Workspace, keys: list[Key], reason: str) -> None:
        """Remove names, and remember why. The caller holds the lock."""
        if keys:
            self.gone.update({(workspace.name, key): reason for key in keys})
            while len(self.gone) > _TOMBSTONES:
                self.gone.popitem(last=False)
            workspace.replace(dict.fromkeys(keys))
            self._forget_if_empty(workspace)

    def _lapsed(self, workspace: Workspace, named_seconds: int) -> list[Key]:
        now, lease_seconds = time.monotonic(), self.limits.private_idle_seconds

        def is_idle(visited: Workspace | Lease, seconds: int) -> bool:
            return 0 < seconds < now - visited.last_visit and not visited.visitors

        if workspace.name.startswith(PRIVATE):
            return list(workspace.contents) if is_idle(workspace, lease_seconds) else []
        leases: Iterable[Lease] = workspace.leases.values()
        keys = [key for lease in leases if is_idle(lease, lease_seconds) for key in lease.keys]
        if is_idle(workspace, named_seconds):
            keys += [key for key in workspace.contents if not key[1].startswith(PRIVATE)]
        return keys

    def _forget_if_empty(self, workspace: Workspace) -> None:
        if not (workspace.contents or workspace.visitors or workspace.pending):
            del self.workspaces[workspace.name]
