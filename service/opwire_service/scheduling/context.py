"""One request's identity, its claims on memory, and the way to call it off."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self

from opwire import OpwireError, UnavailableError


class _Limiter(Protocol):
    def shrink(self, context: "RequestContext", to: int) -> None: ...


class RequestContext:
    """Leaving its `with` block gives back all that it holds."""

    __slots__ = ("error", "garbage", "held", "id", "on_cancel", "seconds", "tenant")

    def __init__(self, tenant: str = "") -> None:
        self.tenant, self.id = tenant, os.urandom(8).hex()
        self.error: OpwireError | None = None
        """Why the work is to stop."""
        self.on_cancel: Callable[[], object] | None = None
        self.held: dict[_Limiter, int] = {}
        self.garbage: list[Any] = []
        """Structures too large to free at once, which are freed in steps before the reply goes."""
        self.seconds: dict[str, float] = {}
        """The time of each stage."""

    def cancel(self, error: OpwireError) -> None:
        self.error = self.error or error
        if self.on_cancel:
            self.on_cancel()

    def check(self) -> None:
        if self.error is not None:
            raise self.error.copy()

    @contextmanager
    def child(self) -> Iterator["RequestContext"]:
        """A context that stops when this one does, and gives back its memory when the step ends."""

        def stop_the_step() -> None:
            assert self.error is not None
            step.cancel(self.error)

        self.check()
        with RequestContext(self.tenant) as step:
            step.id, self.on_cancel = self.id, stop_the_step
            try:
                yield step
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
