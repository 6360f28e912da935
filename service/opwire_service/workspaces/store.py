"""A tenant's workspaces, under its quota."""

import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, Protocol, TypeAlias

from opwire import GoneError, NotFoundError, OpwireError, TooLargeError
from opwire.errors import excerpt, suggest
from opwire.tensors.names import PRIVATE
from opwire_service.config.limits import Limits
from opwire_service.sharing.pace import Pace

# What an entry costs the server, however small its value.
_LEAST_BYTES = 1024
_TOMBSTONES = 100_000
_REASONS = {
    "expired": "its workspace was idle, and expired",
    "restarted": "the server has restarted",
    "lost": "the cluster has lost every copy of it",
}


class Shelf(StrEnum):
    TENSORS = "tensor"
    GRAPHS = "graph"


class Sized(Protocol):
    nbytes: int


Key: TypeAlias = tuple[Shelf, str]


class Lease:
    """One client's claim on the `~` names that it has bound in a workspace."""

    __slots__ = ("keys", "last_visit", "name", "visitors")

    def __init__(self, name: str) -> None:
        self.name, self.visitors, self.last_visit = name, 0, 0.0
        self.keys: set[Key] = set()


class Warehouse:
    """What all tenants' stores have in common."""

    def __init__(self, limits: Limits, pace: Pace) -> None:
        self.limits, self.pace = limits, pace
        self.epoch = secrets.token_hex(8)
        """Differs after a restart."""
        self.lock = threading.Lock()
        """Guards every store and workspace, each time only for a moment."""
        self.used = 0


class Store:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse, self.limits, self.lock = warehouse, warehouse.limits, warehouse.lock
        self.used = self.occupied = 0
        """Its bytes, and how many of its workspaces hold something."""
        self.gone: OrderedDict[tuple[str, Key], str] = OrderedDict()
        """Tombstones, each with its reason."""
        self._workspaces: dict[str, Workspace] = {}

    @contextmanager
    def visit(self, name: str, lease_name: str) -> Iterator[tuple["Workspace", Lease]]:
        """A workspace exists while it holds something or has a visitor, who stops its clock."""
        with self.lock:
            if (workspace := self._workspaces.get(name)) is None:
                workspace = self._workspaces[name] = Workspace(self, name)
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
                if not lease.keys and not lease.visitors:
                    del workspace.leases[lease_name]
                self._forget_if_empty(workspace)

    def check_room(self, size: int, is_new: bool) -> None:
        check, total = self.limits.check, self.warehouse.used + size
        check("max_workspaces", self.occupied + is_new, "the tenant would have {} workspaces")
        check("max_resident_bytes", self.used + size, "the tenant's residents would take {} bytes")
        if total > self.limits.max_total_resident_bytes:  # Others' usage is theirs to know.
            limit = self.limits.cite("max_total_resident_bytes")
            raise TooLargeError(f"all tenants' residents together would go past {limit}")

    def expire(self, all_private: bool) -> None:
        now, limits = time.monotonic(), self.limits
        with self.lock:
            for name, workspace in list(self._workspaces.items()):
                is_private = all_private or name.startswith(PRIVATE)
                patience = limits.private_idle_seconds if is_private else limits.named_idle_seconds
                if patience and not workspace.visitors and now - workspace.last_visit > patience:
                    self._bury(workspace, list(workspace.contents), "expired")
                elif not is_private and (patience := limits.private_idle_seconds):
                    for lease in list(workspace.leases.values()):
                        if lease.keys and not lease.visitors and now - lease.last_visit > patience:
                            self._bury(workspace, list(lease.keys), "expired")

    def drop_the_lost(self) -> None:
        """So that they no longer count against the quota."""
        with self.lock:
            for workspace in list(self._workspaces.values()):
                lost = [key for key, entry in workspace.contents.items() if entry.is_lost]
                self._bury(workspace, lost, "lost")

    def _bury(self, workspace: "Workspace", keys: list[Key], reason: str) -> None:
        self.gone.update({(workspace.name, key): reason for key in keys})
        while len(self.gone) > _TOMBSTONES:
            self.gone.popitem(last=False)
        workspace.replace(dict.fromkeys(keys))
        self._forget_if_empty(workspace)

    def _forget_if_empty(self, workspace: "Workspace") -> None:
        if not workspace.contents and not workspace.visitors:
            del self._workspaces[workspace.name]


class Workspace:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self.name = store, name
        self.contents: dict[Key, Any] = {}
        self.leases: dict[str, Lease] = {}
        self._owners: dict[Key, Lease] = {}
        self._readers = self.visitors = 0
        self.last_visit = 0.0
        self.lock = store.warehouse.pace.lock()
        """A request that writes holds this from its first read to its last write."""

    @contextmanager
    def snapshot(self) -> Iterator["Snapshot"]:
        """The contents as they are now, whatever is written meanwhile."""
        with self._store.lock:
            contents = self.contents
            self._readers += 1
        try:
            yield Snapshot(self._store, self.name, contents)
        finally:
            with self._store.lock:
                self._readers -= contents is self.contents

    def bind(self, shelf: Shelf, entries: Mapping[str, Sized], lease: Lease) -> None:
        """All of them, or if they would go past the quota, none."""
        changes = {(shelf, name): entry for name, entry in entries.items()}
        with self._store.lock:
            self._store.check_room(self._growth(changes), is_new=not self.contents)
            self.replace(changes)
            for key in changes:
                if key[1].startswith(PRIVATE):
                    self._owners[key] = lease
                    lease.keys.add(key)
                self._store.gone.pop((self.name, key), None)

    def unbind(self, keys: Iterable[Key]) -> None:
        with self._store.lock:
            self.replace(dict.fromkeys(keys))

    def replace(self, changes: Mapping[Key, Sized | None]) -> None:
        """None removes an entry. The caller holds the store's lock."""
        if self._readers:
            self.contents, self._readers = self.contents.copy(), 0
        store, growth, was_empty = self._store, self._growth(changes), not self.contents
        store.used += growth
        store.warehouse.used += growth
        for key, entry in changes.items():
            if owner := self._owners.pop(key, None):
                owner.keys.remove(key)
            if entry is None:
                self.contents.pop(key, None)
            else:
                self.contents[key] = entry
        store.occupied += was_empty - (not self.contents)

    def _growth(self, changes: Mapping[Key, Sized | None]) -> int:
        return sum([_cost(new) - _cost(self.contents.get(key)) for key, new in changes.items()])


class Snapshot:
    def __init__(self, store: Store, name: str, contents: Mapping[Key, Any]) -> None:
        self._store, self._name, self._contents = store, name, contents
        self._may_suggest = True

    def find(self, shelf: Shelf, name: str, epoch: str | None = None) -> Any:
        """`epoch` is the one in which the caller last saw it."""
        if epoch is not None and epoch != self._store.warehouse.epoch:
            raise _gone(shelf, name, "restarted")
        if (found := self._contents.get((shelf, name))) is None:
            raise self._missing(shelf, name)
        if shelf is Shelf.TENSORS and found.is_lost:
            raise _gone(shelf, name, "lost")
        return found

    def get(self, shelf: Shelf, name: str) -> Any:
        return self._contents.get((shelf, name))

    def all(self, shelf: Shelf) -> dict[str, Any]:
        return {name: entry for (kind, name), entry in self._contents.items() if kind is shelf}

    def _missing(self, shelf: Shelf, name: str) -> OpwireError:
        if reason := self._store.gone.get((self._name, (shelf, name))):
            return _gone(shelf, name, reason)
        known = (known for kind, known in self._contents if kind is shelf)
        # Once to a request, since each of a batch's entries may miss.
        nearest = suggest(name, known) if self._may_suggest and name[0] != PRIVATE else ""
        self._may_suggest = False
        return NotFoundError(
            f"the workspace {excerpt(self._name)} has no {shelf} named {excerpt(name)}{nearest}"
        )


def _gone(shelf: Shelf, name: str, reason: str) -> GoneError:
    return GoneError(f"the {shelf} {excerpt(name)} is gone: {_REASONS[reason]}", reason)


def _cost(entry: Sized | None) -> int:
    return 0 if entry is None else max(entry.nbytes, _LEAST_BYTES)
