"""All that the server keeps for the owner of some keys. No other tenant can reach it."""

from collections.abc import Sequence

from opwire.core.names import PRIVATE
from opwire_service.workspaces.entries import EntryKind
from opwire_service.workspaces.idempotency import IdempotencyCache
from opwire_service.workspaces.store import TenantStore, WorkspaceStore
from opwire_service.workspaces.workspace import Workspace


class Tenant:
    def __init__(self, name: str, workspace_store: WorkspaceStore) -> None:
        self.name, self.store, self.idempotency = (
            name,
            TenantStore(workspace_store),
            IdempotencyCache(workspace_store),
        )
        self.requests = 0
        """Those under way, whether they are arriving, waiting or running."""
        self.loading = workspace_store.dispatcher.lock()
        """Held while reading from the state folder, so that no value is loaded twice at once."""

    def free(self, workspace: Workspace, names: Sequence[str]) -> None:
        """Drop what a client made up a name for and is done with: tensors, graphs or keys."""
        if private := [name for name in names if name.startswith(PRIVATE)]:
            workspace.free([(kind, name) for name in private for kind in EntryKind])
            for key in private:
                self.idempotency.forget((workspace.name, key))

    def expire(self, has_key: bool) -> None:
        self.store.expire(has_key)
        self.idempotency.expire()


class Tenants(dict[str, Tenant]):
    """A tenant is made when it is first looked up."""

    def __init__(self, workspace_store: WorkspaceStore) -> None:
        self._workspace_store = workspace_store

    def __missing__(self, name: str) -> Tenant:
        return self.setdefault(name, Tenant(name, self._workspace_store))
