"""How a request waits: on an event loop in the server, and by blocking in `embedded()`."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Pace(Protocol):
    may_block: bool

    async def aside(self, work: Callable[[], T], threads: Executor | None = None) -> T:
        """Do long work, on one of these threads if it must be."""

    def lock(self) -> AbstractAsyncContextManager[Any]: ...


class OnEventLoop:
    may_block = False
    lock = asyncio.Lock

    async def aside(self, work: Callable[[], T], threads: Executor | None = None) -> T:
        return await asyncio.get_running_loop().run_in_executor(threads, work)


class _BlockingLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *exc_info: object) -> None:
        self._lock.release()


class OnCallersThread:
    """Its coroutines never suspend."""

    may_block = True
    lock = _BlockingLock

    async def aside(self, work: Callable[[], T], threads: Executor | None = None) -> T:
        return work() if threads is None else threads.submit(work).result()
