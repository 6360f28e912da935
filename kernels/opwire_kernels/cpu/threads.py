"""Spreads a serial kernel over the cores.

Numba's own `parallel=True` can abort the process when two threads use it at once.
"""

import ctypes
import math
import os
import threading
from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from opwire_kernels.cancellation import checkpoint


def _usable_cores() -> int:
    """Those that the process may run on, or fewer if a container's CPU quota covers fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):  # There is no such file, or the quota is "max".
        return cores or 1
    return min(cores or 1, math.ceil(quota / period))


CORES = _usable_cores()

# Limits on a range's work, in units of one element streamed through memory. Less than the minimum
# is done before another thread has woken, and the maximum takes some hundredths of a second.
_MIN_WORK, _MAX_WORK = 1 << 18, 1 << 23
_PIECES_PER_CORE = 16


def spread(task: Callable[..., None], count: int, cost: int, *args: Any) -> None:
    """A parallel for loop: calls `task(start, stop, *args)` on ranges that cover `count` items.

    `cost` is the work of one item. The result must not depend on where the ranges are cut.
    Cancellation is checked between ranges.
    """
    work = count * cost
    shared = min(work // _MIN_WORK, CORES * _PIECES_PER_CORE) if CORES > 1 else 1
    pieces = min(count, max(shared, work // _MAX_WORK))
    if pieces < 2:
        task(0, count, *args)
        return
    job = _Job(task, args, count, pieces)
    if CORES > 1:
        pool.submit(job.work_in_context, min(pieces, CORES) - 1)
    # The caller works too, so a job finishes even while the pool threads are busy with another.
    job.work()
    job.wait()


def in_order(task: Callable[..., None], count: int, cost: int, *args: Any) -> None:
    """Like `spread`, but on this thread alone, for ranges that must run in order."""
    step = max(_MAX_WORK // cost, 1)
    for start in range(0, count, step):
        checkpoint()
        task(start, min(start + step, count), *args)


def leave_core(core: int) -> None:
    """Move this thread to another core, without pinning it there.

    Unless another core is quite idle, Linux may wake a thread on the waker's core, time after time.
    """
    allowed = os.sched_getaffinity(0)
    for cores in (allowed - {core}, allowed):
        mask = sum([1 << k for k in cores]).to_bytes(max(allowed) // 64 * 8 + 8, "little")
        # Unlike `os.sched_setaffinity`, this releases the GIL while the thread waits for a core.
        _libc().sched_setaffinity(0, ctypes.c_size_t(len(mask)), mask)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


class _Job:
    def __init__(
        self, task: Callable[..., None], args: tuple[Any, ...], count: int, pieces: int
    ) -> None:
        self._pieces = pieces
        self._task = task
        self._context = copy_context()
        self._waiting = deque(
            [(count * k // pieces, count * (k + 1) // pieces, *args) for k in range(pieces)]
        )
        self._finished: SimpleQueue[None] = SimpleQueue()
        self._errors: list[Exception] = []

    def work_in_context(self, thread: int) -> None:
        """`work` for a pool thread, in the caller's context so that checkpoints see a cancel."""
        self._context.copy().run(self.work)

    def work(self) -> None:
        while self._waiting:
            try:
                args = self._waiting.popleft()
            except IndexError:
                return
            try:
                if not self._errors:
                    checkpoint()
                    self._task(*args)
            except Exception as error:
                self._errors.append(error)
            del args
            self._finished.put(None)

    def wait(self) -> None:
        for _ in range(self._pieces):
            self._finished.get()
        if self._errors:
            try:
                raise self._errors[0]
            finally:  # Tracebacks refer to this job, and the cycle would keep its arrays alive.
                self._errors.clear()


class _ThreadPool:
    """A thread for each core but the caller's. The threads start with the first job."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._inbox: SimpleQueue[Callable[[int], None]] = SimpleQueue()
        self._unstarted = threading.Lock()
        self._not_polling = deque([None] * (CORES - 1))
        """An entry for each thread that has not been asked to poll."""
        self._recall: Callable[[], None] = lambda: None

    def submit(self, work: Callable[[int], None], count: int) -> None:
        """Have `count` threads call `work` with their numbers, which start at 1."""
        self._recall()
        self._put(work, count)

    def start_polling(
        self, poll: Callable[[int], None], recall: Callable[[], None], count: int
    ) -> None:
        """Have at least `count` threads in `poll`, which they leave once `recall` is called."""
        idle = self._not_polling
        while idle and CORES - 1 - len(idle) < count:
            try:
                idle.pop()
            except IndexError:
                return
            self._recall = recall
            self._put(partial(self._poll, poll), 1)

    def _poll(self, poll: Callable[[int], None], number: int) -> None:
        try:
            if self._inbox.qsize() < CORES - 1 - len(self._not_polling):  # No other work waits.
                poll(number)
        finally:
            self._not_polling.append(None)

    def _put(self, work: Callable[[int], None], count: int) -> None:
        if self._unstarted.acquire(blocking=False):
            for number in range(1, CORES):
                threading.Thread(None, self._serve, "opwire-core", [number], daemon=True).start()
        for _ in range(count):
            self._inbox.put(work)

    def _serve(self, number: int) -> None:
        while True:
            self._inbox.get()(number)


pool = _ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)
