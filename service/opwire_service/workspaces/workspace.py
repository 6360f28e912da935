"""One workspace's names, and the snapshots of them that requests read."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Protocol, Self

from opwire import GoneError, NotFoundError, OpwireError
from opwire.core.errors import excerpt, suggest
from opwire.core.names import PRIVATE
from opwire_service.disk.committer import Commit
from opwire_service.disk.records import Record
from opwire_service.workspaces.entries import Entry, EntryKind, Key, cost, title
from opwire_service.workspaces.quota import Quota
from opwire_service.workspaces.store import TenantStore

_REASONS = {
    "expired": "its workspace was idle or its lease lapsed",
    "restarted": "the server has restarted without it",
    "lost": "the cluster has lost every copy of it",
}


class Lease:
    """One client's claim on the `~` names that it has bound in a workspace."""

    __slots__ = ("keys", "last_used", "name", "users")

    def __init__(self, name: str) -> None:
        self.name, self.users, self.last_used = name, 0, 0.0
        self.keys: set[Key] = set()


class PendingWrite(Protocol):
    changes: dict[Key, Entry | None]
    commit: Commit | None


class Workspace:
    def __init__(self, store: TenantStore, name: str) -> None:
        self.store, self.name = store, name
        self.contents: dict[Key, Any] = {}
        self.records: dict[Key, Record] = {}
        """The record of each entry that is in the state folder."""
        self.pending: list[PendingWrite] = []
        """Writes that are waiting for the disk, oldest first. Only other writes see them."""
        self.leases: dict[str, Lease] = {}
        self.owners: dict[Key, Lease] = {}
        self._guests: dict[Key, dict[Quota, Any]] = {}
        """For each shared graph: the view of it that each other tenant has, by its quota."""
        self.readers = self.users = 0
        self.last_used = 0.0
        self.lock = store.shared.dispatcher.lock()
        """A request that writes holds this from its first read until its writes are pending."""

    def snapshot(self, overlay: dict[Key, Any] | None = None) -> "Snapshot":
        """A view of the contents that later writes do not change. Use it in a `with` block."""
        with self.store.lock:
            self.readers += 1
            return Snapshot(self, overlay)

    def free(self, keys: Iterable[Key]) -> None:
        """Drop scratch at once, without waiting for the write lock."""
        with self.store.lock:
            removals = dict.fromkeys(keys)
            self.replace(removals)
            for transaction in self.pending:
                for key in removals.keys() & transaction.changes.keys():
                    del transaction.changes[key]

    def replace(
        self,
        changes: Mapping[Key, Entry | None],
        lease: Lease | None = None,
        records: Mapping[Key, Record] | None = None,
    ) -> None:
        """Apply changes, where None removes a name. The caller holds the store's lock."""
        if self.readers:  # Copy on write, so that open snapshots stay as they are.
            self.contents, self.readers = self.contents.copy(), 0
        store, contents, was_empty, growth = self.store, self.contents, not self.contents, 0
        for key, entry in changes.items():
            if (old := contents.get(key)) is not None:
                self._release(key)
            growth += cost(entry) - cost(old)
            if entry is None:
                contents.pop(key, None)
                continue
            contents[key] = entry
            if key[0] is EntryKind.GRAPHS and contents[key].serving.get("shared"):
                store.shared_graphs[key[1]] = self
            store.tombstones.pop((self.name, key), None)
            if lease and key[1].startswith(PRIVATE):
                self.owners[key] = lease
                lease.keys.add(key)
        self.records.update(records or {})
        store.quota.add_held(growth)
        store.quota.workspaces += was_empty - (not contents)

    def count_cache(self, key: Key, entry: Entry, size: int, clear: Callable[[], None]) -> None:
        """Count what an entry has cached against the quota, if the name is still bound to it."""
        with self.store.lock:
            if self.contents.get(key) is entry:
                self.store.quota.cache((self, key), size, clear)

    def guest_view(self, key: Key, entry: Entry, guest: Quota) -> Any:
        """What `keep_guest_view` was given, or None."""
        with self.store.lock:
            return self._guests.get(key, {}).get(guest) if self.contents.get(key) is entry else None

    def keep_guest_view(self, key: Key, entry: Entry, guest: Quota, view: Any, size: int) -> None:
        """Cache another tenant's view of a shared graph, against that tenant's quota."""
        with self.store.lock:
            if self.contents.get(key) is entry:
                views = self._guests.setdefault(key, {})
                views[guest] = view
                forget = partial(views.__delitem__, guest)
                guest.cache((self, key, guest), size, forget, spares_others=True)

    def unload(self) -> None:
        """Free the memory of entries that are also on disk. The caller holds the store's lock."""
        for key in self.records:
            self.contents[key].loaded = None
            self._forget_caches(key)

    @property
    def is_in_memory(self) -> bool:
        return bool(self.users) or len(self.records) < len(self.contents)

    def forget_if_unused(self, lease: Lease) -> None:
        if not lease.keys and not lease.users:
            self.leases.pop(lease.name, None)

    def _forget_caches(self, key: Key) -> None:
        self.store.quota.forget_cache((self, key))
        for guest in self._guests.pop(key, ()):
            guest.forget_cache((self, key, guest))

    def _release(self, key: Key) -> None:
        if key[0] is EntryKind.GRAPHS:
            self._forget_caches(key)
            if self.store.shared_graphs.get(key[1]) is self:
                del self.store.shared_graphs[key[1]]
        if (record := self.records.pop(key, None)) and (folder := self.store.shared.folder):
            folder.discard(record)
        if owner := self.owners.pop(key, None):
            owner.keys.remove(key)
            self.forget_if_unused(owner)


class Snapshot:
    def __init__(self, workspace: Workspace, overlay: dict[Key, Any] | None) -> None:
        """In `overlay`, None stands for a name that a pending write removes."""
        self.workspace, self._store, self._name = workspace, workspace.store, workspace.name
        self._shared = shared = workspace.contents
        self.contents: Mapping[Key, Any] = ChainMap(overlay, shared) if overlay else shared
        self._may_suggest = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._store.lock:
            self.workspace.readers -= self._shared is self.workspace.contents

    def find(self, kind: EntryKind, name: str, epoch: str | None = None) -> Any:
        """Look a name up, or raise. `epoch` is the server's epoch when the caller last saw it."""
        if epoch is not None and not self._store.shared.has_kept(epoch, self._name, name):
            raise _gone(kind, name, "restarted")
        if (found := self.contents.get((kind, name))) is None:
            raise self._missing(kind, name)
        if kind is EntryKind.TENSORS and found.is_lost:
            raise _gone(kind, name, "lost")
        return found

    def all(self, kind: EntryKind) -> dict[str, Any]:
        return {name: entry for (own, name), entry in self.contents.items() if own is kind}

    def _missing(self, kind: EntryKind, name: str) -> OpwireError:
        if reason := self._store.tombstones.get((self._name, (kind, name))):
            return _gone(kind, name, reason)
        known = (known for own, known in self.contents if own is kind and known != name)
        # Suggest names once for each request: it is slow, and every entry of a batch may miss.
        nearest = suggest(name, known) if self._may_suggest and name[0] != PRIVATE else ""
        self._may_suggest = False
        return NotFoundError(
            f"the workspace {excerpt(self._name)} has no {kind} named {excerpt(name)}{nearest}"
        )


def _gone(kind: EntryKind, name: str, reason: str) -> GoneError:
    return GoneError(f"{title((kind, name))} is gone: {_REASONS[reason]}", reason)
