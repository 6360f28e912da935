"""How a request waits: on an event loop in the server, and by blocking in `embedded()`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol, TypeVar

from opwire_kernels.cancellation import cancellable
from opwire_service.sharing.line import Line
from opwire_service.sharing.ticket import Ticket

T = TypeVar("T")

# Each kernel spreads over the cores by itself. More workers only let short work pass long work.
WORKERS = 4
# Coding holds the GIL, so more threads for it would only slow the event loop down.
_CODERS = 2
MOST_THREADS = 32
"""Of each kind, with one more for each further tenant. They start only when they are needed."""


class Lock(Protocol):
    def turn(self, ticket: Ticket) -> AbstractAsyncContextManager[None]: ...


class Pace(Protocol):
    may_block: bool
    is_shared: bool
    """Whether there may be several tenants."""

    async def aside(self, work: Callable[[], T], ticket: Ticket) -> T:
        """Do long work on the host, such as parsing. Its checkpoints check the ticket."""

    async def compute(self, work: Callable[[], T], ticket: Ticket, workers: Executor) -> T: ...
    def lock(self) -> Lock: ...


class OnEventLoop:
    may_block = False

    def __init__(self, is_shared: bool) -> None:
        self.is_shared = is_shared
        self.computing = Line(WORKERS, MOST_THREADS)
        self._coding = Line(_CODERS, MOST_THREADS)
        self._coders = ThreadPoolExecutor(MOST_THREADS, "opwire-coder")

    async def aside(self, work: Callable[[], T], ticket: Ticket) -> T:
        async with self._coding.turn(ticket):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._coders, cancellable, ticket.check, work)

    async def compute(self, work: Callable[[], T], ticket: Ticket, workers: Executor) -> T:
        async with self.computing.turn(ticket):
            return await asyncio.get_running_loop().run_in_executor(workers, work)

    def lock(self) -> Lock:
        return Line(1, 1)


class _BlockingLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    @asynccontextmanager
    async def turn(self, ticket: Ticket) -> AsyncIterator[None]:
        with self._lock:
            yield


class OnCallersThread:
    """Its coroutines never suspend."""

    may_block, is_shared = True, False

    async def aside(self, work: Callable[[], T], ticket: Ticket) -> T:
        return work()

    async def compute(self, work: Callable[[], T], ticket: Ticket, workers: Executor) -> T:
        return workers.submit(work).result()

    def lock(self) -> Lock:
        return _BlockingLock()
