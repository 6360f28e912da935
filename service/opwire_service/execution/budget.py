"""One request's memory, which its jobs share: first come, first served."""

from opwire import OpwireError, TooLargeError
from opwire_service.config.limits import Limits
from opwire_service.execution.program import Program
from opwire_service.sharing.allowance import Allowance
from opwire_service.sharing.ticket import Ticket

# Drawing on the shared allowance takes a lock, so a batch does it for many small jobs at once.
_LEAST_DRAW = 1 << 14


class Budget:
    def __init__(self, limits: Limits, shared: Allowance, ticket: Ticket, reply_bytes: int) -> None:
        self._limits, self._shared, self.ticket = limits, shared, ticket
        self.reply_bytes = reply_bytes
        """What the caller will spend on each element that is fetched."""
        self.most = int(limits.max_memory_bytes)
        self.may_wait = True
        self.for_reply = 0
        """The part that is still in use once the work has ended."""
        self._taken = self._drawn = 0

    def take(self, size: int, by: Program) -> None:
        if (needed := self._taken + size) > self.most:
            op = by.title and f"{by.title}: "
            self._limits.check("max_memory_bytes", needed, op + "the request needs {} bytes")
        self._taken = needed

    def check_flops(self, flops: int, label: str) -> None:
        if flops > self._limits.max_gpu_flops:
            limit = self._limits.cite("max_gpu_flops")
            raise TooLargeError(f"{label}: the op takes about {flops} flops, past {limit}")

    def draw(self) -> None:
        """Claim what has been taken from the memory of all requests, just before it is used."""
        if (more := self._taken - self._drawn) > _LEAST_DRAW:
            try:
                self._shared.grow(self.ticket, more, may_wait=self.may_wait)
            except OpwireError as error:  # So that the whole request can be sent again.
                self.ticket.error = self.ticket.error or error.reworded(error.detail)
                raise
            self._drawn = self._taken

    def hold_reply(self, size: int) -> None:
        """For a reply that was computed elsewhere."""
        self._shared.grow(self.ticket, size)

    def settle(self) -> None:
        self._shared.shrink(self.ticket, self.for_reply)
