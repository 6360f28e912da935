"""A queue in which tenants take turns."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from opwire_service.scheduling.context import RequestContext


class FairQueue:
    """For the event loop alone. A request that is cancelled while it waits leaves at once.

    A tenant that has no place gets one even when all are taken, up to `max_bytes` in all, since the
    others' work may go on for any time.
    """

    def __init__(self, places: int, most: int) -> None:
        self._places, self._most = places, most
        self._held: Counter[str] = Counter()
        # The tenant whose turn is next comes first.
        self._queues: dict[str, deque[asyncio.Future[bool]]] = {}
        self.busy = 0

    @asynccontextmanager
    async def turn(self, context: RequestContext) -> AsyncIterator[None]:
        context.check()
        if self._has_place(context.tenant):
            self._count(context.tenant, 1)
        elif not await self._wait(context):
            context.check()
        try:
            yield
        finally:
            self._count(context.tenant, -1)
            self._call_next()

    def held_by(self, tenant: str) -> int:
        return self._held[tenant]

    def resize(self, places: int) -> None:
        self._places, self._most = places, places + self._most - self._places
        self._call_next()

    async def _wait(self, context: RequestContext) -> bool:
        called: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        queue = self._queues.setdefault(context.tenant, deque())
        queue.append(called)

        def leave() -> None:
            if not called.done():
                queue.remove(called)
                if not queue:
                    del self._queues[context.tenant]
                called.set_result(False)

        context.on_cancel = leave
        try:
            return await called
        finally:
            context.on_cancel = None

    def _call_next(self) -> None:
        while (tenant := next(filter(self._has_place, self._queues), None)) is not None:
            queue = self._queues.pop(tenant)
            self._count(tenant, 1)
            if not (called := queue.popleft()).cancelled():
                called.set_result(True)
            if queue:
                self._queues[tenant] = queue

    def _has_place(self, tenant: str) -> bool:
        return self.busy < (self._places if self._held[tenant] else self._most)

    def _count(self, tenant: str, change: int) -> None:
        self.busy += change
        self._held[tenant] += change
