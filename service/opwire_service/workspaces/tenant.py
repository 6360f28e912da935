"""All that the server keeps for the owner of some keys. No other tenant can reach it."""

from collections.abc import Sequence

from opwire.core.names import PRIVATE
from opwire_service.workspaces.entries import Shelf
from opwire_service.workspaces.receipts import Receipts
from opwire_service.workspaces.store import Store, Warehouse
from opwire_service.workspaces.workspace import Workspace


class Tenant:
    def __init__(self, name: str, warehouse: Warehouse) -> None:
        self.name, self.store, self.receipts = name, Store(warehouse), Receipts(warehouse)
        self.requests = 0
        """Those under way, whether they are arriving, waiting or running."""
        self.loading = warehouse.pace.lock()
        """Held while reading from the state folder, so that no value is loaded twice at once."""

    def free(self, workspace: Workspace, names: Sequence[str]) -> None:
        """Drop what a client made up a name for and is done with: tensors, graphs or keys."""
        if private := [name for name in names if name.startswith(PRIVATE)]:
            workspace.free([(shelf, name) for name in private for shelf in Shelf])
            for key in private:
                self.receipts.forget((workspace.name, key))

    def expire(self, has_key: bool) -> None:
        self.store.expire(has_key)
        self.receipts.expire()


class Tenants(dict[str, Tenant]):
    """A tenant is made when it is first looked up."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse

    def __missing__(self, name: str) -> Tenant:
        return self.setdefault(name, Tenant(name, self._warehouse))
