"""Cancels running work.

The caller of a kernel supplies a check, which raises if the work has been cancelled. Long kernels
call `checkpoint` between their steps, and that runs the check.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from opwire_kernels.table import Namespace

T = TypeVar("T")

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


class WithCheckpoints:
    """Wraps an `xp` so that each function lookup is a checkpoint. Kernels then need none."""

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp

    def __getattr__(self, name: str) -> Any:
        checkpoint()
        return getattr(self._xp, name)
