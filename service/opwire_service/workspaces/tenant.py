"""All that the server keeps for the owner of some keys. No other tenant can reach it."""

from collections.abc import Sequence

from opwire.tensors.names import PRIVATE
from opwire_service.workspaces.receipts import Receipts
from opwire_service.workspaces.store import Shelf, Store, Warehouse, Workspace


class Tenant:
    def __init__(self, warehouse: Warehouse) -> None:
        self.store, self.receipts = Store(warehouse), Receipts(warehouse.limits)
        self.requests = 0
        """Those under way, whether they are arriving, waiting or running."""

    def free(self, workspace: Workspace, names: Sequence[str]) -> None:
        """Drop what a client made up a name for and is done with: tensors, graphs or keys."""
        if private := [name for name in names if name.startswith(PRIVATE)]:
            workspace.unbind([(shelf, name) for name in private for shelf in Shelf])
            for key in private:
                self.receipts.forget((workspace.name, key))

    def expire(self, is_removed: bool) -> None:
        """No key can free a removed tenant's workspaces, so they expire as private ones do."""
        self.store.expire(all_private=is_removed)
        self.receipts.expire()
