"""The state that workspaces share: across the whole server, and within one tenant."""

import secrets
import threading
from collections import OrderedDict
from typing import Any

from opwire_service.config.limits import Limits
from opwire_service.disk.folder import StateFolder
from opwire_service.scheduling.dispatcher import Dispatcher
from opwire_service.workspaces.entries import Key, is_scratch
from opwire_service.workspaces.quota import Quota, Usage


class WorkspaceStore:
    """What the workspaces of all tenants share."""

    def __init__(self, limits: Limits, dispatcher: Dispatcher) -> None:
        self.limits, self.dispatcher, self.usage = limits, dispatcher, Usage()
        self.folder: StateFolder | None = None
        self.epoch = secrets.token_hex(8)
        """Changes when a restart loses scratch, so that stale handles can be recognized."""
        self.lock = threading.Lock()
        """Guards every quota and workspace. It is only ever held briefly."""

    def has_kept(self, epoch: str, workspace: str, name: str) -> bool:
        """Whether the name has survived every restart since `epoch`."""
        if epoch == self.epoch:
            return True
        is_same_folder = self.folder is not None and epoch.partition("-")[0] == self.folder.id
        return is_same_folder and not is_scratch(workspace, name)


class TenantStore:
    """What the workspaces of one tenant share."""

    def __init__(self, shared: WorkspaceStore) -> None:
        self.shared, self.limits, self.lock = shared, shared.limits, shared.lock
        self.quota = Quota(shared.limits, shared.usage)
        self.tombstones: OrderedDict[tuple[str, Key], str] = OrderedDict()
        """Why each expired or lost name is gone, by workspace and key."""
        self.shared_graphs: dict[str, Any] = {}
        """The workspace of each graph that other tenants may run, by the graph's name."""
