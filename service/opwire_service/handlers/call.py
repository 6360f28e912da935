"""One request, in the form that every transport hands to the service."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from opwire.core.errors import Naming, mismatch
from opwire.core.names import checked_token
from opwire_service.runtime.jobs import Resident
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.memory_limiter import MemoryLimiter
from opwire_service.workspaces.entries import StoredTensor
from opwire_service.workspaces.idempotency import Idempotency
from opwire_service.workspaces.tenant import Tenant
from opwire_service.workspaces.transaction import Transaction
from opwire_service.workspaces.workspace import Lease, Snapshot, Workspace


@dataclass(slots=True)
class Call:
    context: RequestContext
    tenant: Tenant
    workspace: Workspace
    lease: Lease
    bodies: MemoryLimiter
    name: str = ""
    """The tensor or graph that the path names."""
    query: Mapping[str, str] = field(default_factory=dict)
    document: Any = None
    buffers: memoryview | None = None
    """The data section of a message in the binary form."""
    is_small: bool = True
    """Whether the document is quick enough to read on the event loop."""
    reply_bytes: int = 0
    """The most memory that encoding the reply takes for each output element."""
    idempotency: Idempotency | None = None
    transaction: Transaction | None = None
    """Set only for a request that writes, once it holds the workspace's lock."""
    stored: dict[Resident | StoredTensor, StoredTensor] = field(default_factory=dict)
    """The job inputs that are in the state folder, keyed by their resident if they are loaded."""
    refs_in: Workspace | None = None
    """Where its refs are, if that is not the workspace that it writes to."""

    @property
    def is_repeat(self) -> bool:
        """Whether a request with the same idempotency key has come before."""
        keyed = self.idempotency
        return keyed is not None and keyed.key in self.tenant.idempotency.by_key

    def snapshot(self, workspace: Workspace | None = None) -> Snapshot:
        """A workspace's contents. Its writer also sees earlier writes that are not yet on disk."""
        workspace, writing = workspace or self.workspace, self.transaction
        earlier = writing.earlier if writing and writing.workspace is workspace else None
        return workspace.snapshot(earlier)

    @contextmanager
    def graph_home(self, *, writes_there: bool = False) -> Iterator[Workspace]:
        """The workspace of the path's graph: the request's own, or that of `?workspace=`."""
        if (name := self.query.get("workspace", self.workspace.name)) == self.workspace.name:
            yield self.workspace
            return
        with Naming("workspace"):
            checked_token(self.tenant.store.limits.name(name))
        with self.tenant.use(name, self.lease.name) as (home, lease):
            if writes_there:
                self.refs_in, self.workspace, self.lease = self.workspace, home, lease
            yield home

    def reserve(self, size: int) -> None:
        """Reserve memory for the body, or for what is about to be built from it."""
        self.context.check()
        self.bodies.grow(self.context, size)

    def option(self, name: str, *choices: str) -> Any:
        """A query parameter. The first choice is its default."""
        if (given := self.query.get(name, choices[0]).lower()) not in choices:
            raise mismatch(" or ".join(choices), given).within(name)
        return given
