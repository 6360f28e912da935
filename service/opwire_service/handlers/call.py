"""A request as the service sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from opwire.core.errors import mismatch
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
    """Whether the document is quick to read."""
    reply_bytes: int = 0
    """The most memory that encoding the answer takes for each element."""
    idempotency: Idempotency | None = None
    transaction: Transaction | None = None
    """Only a request that writes has one, from the start of its turn."""
    stored: dict[Resident | StoredTensor, StoredTensor] = field(default_factory=dict)
    """Its jobs' inputs that are in the state folder. One that is not loaded stands for itself."""

    @property
    def is_repeat(self) -> bool:
        return (
            self.idempotency is not None and self.idempotency.key in self.tenant.idempotency.by_key
        )

    def snapshot(self) -> Snapshot:
        """A request that writes also sees the writes before it that still wait for the disk."""
        return self.workspace.snapshot(self.transaction.earlier if self.transaction else None)

    def reserve(self, size: int) -> None:
        """Claim memory for the body, or for what is about to be made of it."""
        self.context.check()
        self.bodies.grow(self.context, size)

    def option(self, name: str, *choices: str) -> Any:
        """A query parameter. The first choice is its default."""
        if (given := self.query.get(name, choices[0]).lower()) not in choices:
            raise mismatch(" or ".join(choices), given).within(name)
        return given
