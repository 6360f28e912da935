"""Spreads a serial kernel over the cores.

Numba's own `parallel=True` can abort the process when two threads use it at once.
"""

import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# In units of one streamed element. Less than this is done before another thread has woken.
_WORK_PER_PIECE = 1 << 18
_PIECES_PER_CORE = 16


def spread(task: Callable[..., None], count: int, cost: int, *args: Any) -> None:
    """Call `task(start, stop, *args)` on ranges that cover `count` items of about `cost` each.

    How the ranges fall must not change the result.
    """
    pieces = min(count, count * cost // _WORK_PER_PIECE, CORES * _PIECES_PER_CORE)
    if pieces < 2 or CORES == 1:
        task(0, count, *args)
        return
    job = _Job(task, args, count, pieces)
    for _ in range(min(pieces, CORES) - 1):
        _inbox().put(job)
    # The caller works too, so a job finishes even while the helpers are busy with another.
    job.work()
    job.wait()


class _Job:
    def __init__(
        self, task: Callable[..., None], args: tuple[Any, ...], count: int, pieces: int
    ) -> None:
        self._pieces = pieces
        self._task = task
        self._waiting = deque(
            [(count * k // pieces, count * (k + 1) // pieces, *args) for k in range(pieces)]
        )
        self._finished: SimpleQueue[Exception | None] = SimpleQueue()

    def work(self) -> None:
        while self._waiting:
            try:
                args = self._waiting.popleft()
            except IndexError:
                return
            try:
                self._task(*args)
            except Exception as error:
                self._finished.put(error)
            else:
                del args
                self._finished.put(None)

    def wait(self) -> None:
        for error in [self._finished.get() for _ in range(self._pieces)]:
            if error is not None:
                raise error


@cache
def _inbox() -> SimpleQueue[_Job]:
    inbox: SimpleQueue[_Job] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get().work()

    for _ in range(CORES - 1):
        threading.Thread(target=serve, name="opwire-core", daemon=True).start()
    return inbox


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_inbox.cache_clear)
