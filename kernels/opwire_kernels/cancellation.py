"""Stops work that nobody is waiting for.

Whoever runs kernels supplies a check, which raises once the work is to stop. Long work calls
`checkpoint` between its parts.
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
    """An `xp` for which every use is a checkpoint, so that kernels need none of their own."""

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp

    def __getattr__(self, name: str) -> Any:
        checkpoint()
        return getattr(self._xp, name)
