"""The state that follows one request everywhere: its identity, memory, timings and cancellation."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self

from opwire import OpwireError, UnavailableError


class _Limiter(Protocol):
    def shrink(self, context: "RequestContext", to: int) -> None: ...


class RequestContext:
    """Exiting the `with` block releases all the memory that the request holds."""

    __slots__ = ("error", "garbage", "held", "id", "on_cancel", "seconds", "tenant")

    def __init__(self, tenant: str = "") -> None:
        self.tenant, self.id = tenant, os.urandom(8).hex()
        self.error: OpwireError | None = None
        """Why the request was cancelled, if it was."""
        self.on_cancel: Callable[[], object] | None = None
        self.held: dict[_Limiter, int] = {}
        """The bytes held from each `MemoryLimiter`."""
        self.garbage: list[Any] = []
        """Structures too large to free at once. They are freed in steps before the reply."""
        self.seconds: dict[str, float] = {}
        """The time spent in each stage."""

    def cancel(self, error: OpwireError) -> None:
        self.error = self.error or error
        if self.on_cancel:
            self.on_cancel()

    def check(self) -> None:
        """Raise if the request has been cancelled."""
        if self.error is not None:
            raise self.error.copy()

    @contextmanager
    def child(self, tenant: str | None = None) -> Iterator["RequestContext"]:
        """A context that is cancelled along with this one, but releases its memory on its own."""

        def cancel_child() -> None:
            assert self.error is not None
            child.cancel(self.error)

        self.check()
        with RequestContext(tenant or self.tenant) as child:
            child.id, self.on_cancel = self.id, cancel_child
            try:
                yield child
            finally:
                self.on_cancel = None

    def add_time(self, stage: str, seconds: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and not issubclass(kind, Exception):  # After Ctrl-C, other threads must stop too.
            self.error = self.error or UnavailableError("the call was interrupted")
        for limiter in self.held:
            limiter.shrink(self, 0)
