"""One request's writes to a workspace, which no reader sees until they have all landed."""

from collections.abc import Iterable, Mapping

from opwire_service.config.limits import Limits
from opwire_service.disk.committer import Commit
from opwire_service.disk.records import Record
from opwire_service.runtime.jobs import Resident
from opwire_service.workspaces.entries import Entry, EntryKind, Key, cost
from opwire_service.workspaces.workspace import Lease, Workspace


class Transaction:
    """It begins under the workspace's lock, and ends with `apply` or `release`.

    The lock is let go before the disk has the writes, so that many can share a commit. So a
    transaction builds on those that are still pending, and may land only `after` them.
    """

    def __init__(self, workspace: Workspace, lease: Lease) -> None:
        self.workspace, self.lease = workspace, lease
        self.changes: dict[Key, Entry | None] = {}
        self.records: dict[Key, Record] = {}
        self.commit: Commit | None = None
        self.after: Commit | None = workspace.pending[-1].commit if workspace.pending else None
        self.earlier: dict[Key, Entry | None] = {}
        for pending in workspace.pending:
            self.earlier |= pending.changes
        self._growth = self._reserved = self._new_workspaces = 0

    def bind(self, kind: EntryKind, entries: Mapping[str, Entry]) -> None:
        """All of them, or if they would go past the quota, none."""
        changes = {(kind, name): entry for name, entry in entries.items()}
        store, contents = self.workspace.store, self.workspace.contents
        if store.shared.folder:
            _check_storable(entries.values(), store.limits)
        growth = self._growth + sum(
            [cost(new) - cost(self.earlier.get(k, contents.get(k))) for k, new in changes.items()]
        )
        is_first = not (contents or self.earlier or self.changes)
        with store.lock:
            store.quota.reserve(max(growth, 0) - self._reserved, is_first)
        self._growth, self._reserved = growth, max(growth, 0)
        self._new_workspaces += is_first
        self.changes |= changes

    def unbind(self, keys: Iterable[Key]) -> None:
        self.changes |= dict.fromkeys(keys)

    def apply(self) -> None:
        with self.workspace.store.lock:
            self.workspace.replace(self.changes, self.lease, self.records)
        self.release()

    def release(self) -> None:
        """Give back the room that it has reserved, and let go of its values."""
        store = self.workspace.store
        with store.lock:
            store.quota.release(self._reserved, self._new_workspaces)
        self._reserved = self._new_workspaces = 0
        self.changes, self.records, self.earlier = {}, {}, {}


def _check_storable(entries: Iterable[Entry], limits: Limits) -> None:
    """A tensor on a GPU or a worker reaches the disk through this process's memory, whole."""
    for entry in entries:
        if isinstance(entry, Resident) and not entry.is_on_host:
            what = "storing the tensor would take {} bytes of the host's memory"
            limits.check(entry.download_limit, entry.nbytes, what)
