"""How a request waits: on an event loop in the server, and by blocking in `embedded()`."""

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

# Each kernel spreads over the cores by itself. More workers only let short work pass long work.
WORKERS = 4
# Coding holds the GIL, so more threads for it would only slow the event loop down.
_CODERS = 2
MAX_THREADS = 32
"""Of each kind, with one more for each further tenant. They start only when they are needed."""


class Lock(Protocol):
    def turn(self, context: RequestContext) -> AbstractAsyncContextManager[None]: ...


class Dispatcher(Protocol):
    may_block: bool
    is_shared: bool
    """Whether there may be several tenants."""

    async def offload(self, work: Callable[[], T], context: RequestContext) -> T:
        """Do long work on the host, such as parsing. Its checkpoints check the context."""

    async def compute(
        self, work: Callable[[], T], context: RequestContext, workers: Executor
    ) -> T: ...
    def lock(self) -> Lock: ...


class AsyncDispatcher:
    may_block = False

    def __init__(self, is_shared: bool) -> None:
        self.is_shared = is_shared
        self.compute_queue = FairQueue(WORKERS, MAX_THREADS)
        self._coding = FairQueue(_CODERS, MAX_THREADS)
        self._coders = ThreadPoolExecutor(MAX_THREADS, "opwire-coder")

    async def offload(self, work: Callable[[], T], context: RequestContext) -> T:
        async with self._coding.turn(context):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._coders, cancellable, context.check, work)

    async def compute(self, work: Callable[[], T], context: RequestContext, workers: Executor) -> T:
        async with self.compute_queue.turn(context):
            return await asyncio.get_running_loop().run_in_executor(workers, work)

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
    """Its coroutines never suspend."""

    may_block, is_shared = True, False

    async def offload(self, work: Callable[[], T], context: RequestContext) -> T:
        return work()

    async def compute(self, work: Callable[[], T], context: RequestContext, workers: Executor) -> T:
        return workers.submit(work).result()

    def lock(self) -> Lock:
        return _BlockingLock()
