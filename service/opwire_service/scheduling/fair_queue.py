"""A queue in which tenants take turns."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from opwire_service.scheduling.context import RequestContext


class FairQueue:
    """Hands out `slots` slots to tenants in turn. Use it only from the event loop.

    Work may run for any length of time, so a tenant that has no slot gets an extra one at once, up
    to `max_slots` in all. A request that is cancelled while it waits leaves at once.
    """

    def __init__(self, slots: int, max_slots: int) -> None:
        self._slots, self._max_slots = slots, max_slots
        self._held: Counter[str] = Counter()
        # The tenant whose turn is next comes first.
        self._queues: dict[str, deque[asyncio.Future[bool]]] = {}
        self.busy = 0

    @asynccontextmanager
    async def turn(self, context: RequestContext) -> AsyncIterator[None]:
        context.check()
        if self.has_slot(context.tenant):
            self._count(context.tenant, 1)
        elif not await self._wait(context):
            context.check()
        try:
            yield
        finally:
            self._count(context.tenant, -1)
            self._grant_next()

    def held_by(self, tenant: str) -> int:
        return self._held[tenant]

    def resize(self, slots: int) -> None:
        self._slots, self._max_slots = slots, slots + self._max_slots - self._slots
        self._grant_next()

    async def _wait(self, context: RequestContext) -> bool:
        """Returns True when the request has a slot, or False if it was cancelled first."""
        granted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        queue = self._queues.setdefault(context.tenant, deque())
        queue.append(granted)

        def leave() -> None:
            if not granted.done():
                queue.remove(granted)
                if not queue:
                    del self._queues[context.tenant]
                granted.set_result(False)

        context.on_cancel = leave
        try:
            return await granted
        finally:
            context.on_cancel = None

    def _grant_next(self) -> None:
        while (tenant := next(filter(self.has_slot, self._queues), None)) is not None:
            queue = self._queues.pop(tenant)
            self._count(tenant, 1)
            if not (granted := queue.popleft()).cancelled():
                granted.set_result(True)
            if queue:
                self._queues[tenant] = queue

    def has_slot(self, tenant: str) -> bool:
        return self.busy < (self._slots if self._held[tenant] else self._max_slots)

    def _count(self, tenant: str, change: int) -> None:
        self.busy += change
        self._held[tenant] += change
