"""One request's writes to a workspace. Readers see all of them at once, or none."""

from collections.abc import Iterable, Mapping

from opwire_service.config.limits import Limits
from opwire_service.disk.committer import Commit
from opwire_service.disk.records import Record
from opwire_service.runtime.jobs import Resident
from opwire_service.workspaces.entries import Entry, EntryKind, Key, cost
from opwire_service.workspaces.workspace import Lease, Workspace


class Transaction:
    """Begins under the workspace's lock, and ends with `apply` or `release`.

    The lock is released before the writes reach the disk, so that many writes can share a commit. A
    transaction therefore builds on the pending ones (`earlier`), and commits only `after` them.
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
        """Bind all the names, or raise and bind none if they would exceed the quota."""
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
        """Release the reserved quota, and drop the references to the values."""
        store = self.workspace.store
        with store.lock:
            store.quota.release(self._reserved, self._new_workspaces)
        self._reserved = self._new_workspaces = 0
        self.changes, self.records, self.earlier = {}, {}, {}


def _check_storable(entries: Iterable[Entry], limits: Limits) -> None:
    """To reach the disk, a tensor on a GPU or a worker must fit in this process's memory."""
    for entry in entries:
        if isinstance(entry, Resident) and not entry.is_on_host:
            what = "storing the tensor would take {} bytes of the host's memory"
            limits.check(entry.download_limit, entry.nbytes, what)
