"""Where a request's work runs: on thread pools in the server, or inline under `embedded()`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol, TypeVar

from opwire_kernels.cancellation import cancellable
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.fair_queue import FairQueue

T = TypeVar("T")

# Each kernel already uses every core. Having several workers only lets short work overtake long
# work.
WORKERS = 4
# JSON parsing holds the GIL, so more threads would only starve the event loop.
_OFFLOAD_THREADS = 2
MAX_THREADS = 32
"""The size of each pool. The threads beyond the usual number serve tenants that have none."""


class Lock(Protocol):
    def turn(self, context: RequestContext) -> AbstractAsyncContextManager[None]: ...


class Dispatcher(Protocol):
    may_block: bool
    is_shared: bool
    """Whether there may be several tenants."""

    async def offload(self, work: Callable[[], T], context: RequestContext) -> T:
        """Run long host work, such as parsing, off the event loop. It can be cancelled."""

    async def compute(self, work: Callable[[], T], context: RequestContext, workers: Executor) -> T:
        """Run kernels on one of `workers`, once it is this request's turn."""

    def has_slot(self, tenant: str) -> bool:
        """Whether `compute` would start the tenant's next work at once."""

    def lock(self) -> Lock: ...


class AsyncDispatcher:
    """The server's dispatcher. Tenants take turns for its threads."""

    may_block = False

    def __init__(self, is_shared: bool) -> None:
        self.is_shared = is_shared
        self.compute_queue = FairQueue(WORKERS, MAX_THREADS)
        self._offload_queue = FairQueue(_OFFLOAD_THREADS, MAX_THREADS)
        self._offload_pool = ThreadPoolExecutor(MAX_THREADS, "opwire-coder")

    async def offload(self, work: Callable[[], T], context: RequestContext) -> T:
        async with self._offload_queue.turn(context):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._offload_pool, cancellable, context.check, work)

    async def compute(self, work: Callable[[], T], context: RequestContext, workers: Executor) -> T:
        async with self.compute_queue.turn(context):
            return await asyncio.get_running_loop().run_in_executor(workers, work)

    def has_slot(self, tenant: str) -> bool:
        return self.compute_queue.has_slot(tenant)

    def lock(self) -> Lock:
        return FairQueue(1, 1)


class _BlockingLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    @asynccontextmanager
    async def turn(self, context: RequestContext) -> AsyncIterator[None]:
        with self._lock:
            yield


class BlockingDispatcher:
    """Blocks the calling thread. Its coroutines never suspend, so they need no event loop."""

    may_block, is_shared = True, False

    async def offload(self, work: Callable[[], T], context: RequestContext) -> T:
        return work()

    async def compute(self, work: Callable[[], T], context: RequestContext, workers: Executor) -> T:
        return workers.submit(work).result()

    def has_slot(self, tenant: str) -> bool:
        return True

    def lock(self) -> Lock:
        return _BlockingLock()
