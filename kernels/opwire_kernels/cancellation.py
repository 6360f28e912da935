"""Cancels running work.

The caller of a kernel supplies a check, which raises if the work has been cancelled. Long kernels
call `checkpoint` between their steps, and that runs the check.
"""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from opwire_kernels.table import Namespace

T = TypeVar("T")

_GIL_SECONDS = 5e-4

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


def cancellable(check: Callable[[], None], work: Callable[..., T], *args: Any) -> T:
    """`work(*args)`, in which every `checkpoint` calls `check`."""
    token = _check.set(check)
    try:
        return work(*args)
    finally:
        _check.reset(token)


def checkpoint() -> None:
    """Raise if the work under way has been cancelled. It takes some tens of nanoseconds."""
    _check.get()()


class GivingWay:
    """A `checkpoint` for a long loop in Python. Now and then it also lets others have the GIL.

    The server's event loop would otherwise wait 5 ms for it after each system call.
    """

    def __init__(self) -> None:
        self._due = time.perf_counter() + _GIL_SECONDS

    def __call__(self) -> None:
        checkpoint()
        if time.perf_counter() > self._due:
            time.sleep(1e-6)  # It takes some 50 µs, in which a thread that waits can wake.
            self._due = time.perf_counter() + _GIL_SECONDS


class WithCheckpoints:
    """Wraps an `xp` so that each function lookup is a checkpoint. Kernels then need none."""

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp

    def __getattr__(self, name: str) -> Any:
        checkpoint()
        return getattr(self._xp, name)
