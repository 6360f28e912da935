"""A request as the service sees it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from opwire.errors import mismatch
from opwire_service.sharing.allowance import Allowance
from opwire_service.sharing.ticket import Ticket
from opwire_service.workspaces.store import Lease, Workspace
from opwire_service.workspaces.tenant import Tenant


@dataclass(slots=True)
class Call:
    ticket: Ticket
    tenant: Tenant
    workspace: Workspace
    lease: Lease
    bodies: Allowance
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
    idempotency: tuple[str, Hashable] | None = None
    """A key, and what tells a repeat of this request from another."""

    @property
    def is_repeat(self) -> bool:
        keyed = self.idempotency
        return keyed is not None and (self.workspace.name, keyed[0]) in self.tenant.receipts

    def hold(self, size: int) -> None:
        """Claim memory for the body, or for what is about to be made of it."""
        self.ticket.check()
        self.bodies.grow(self.ticket, size)

    def option(self, name: str, *choices: str) -> Any:
        """A query parameter. The first choice is its default."""
        if (given := self.query.get(name, choices[0]).lower()) not in choices:
            raise mismatch(" or ".join(choices), given).within(name)
        return given
