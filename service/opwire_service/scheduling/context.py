"""One request's identity, its claims on memory, and the way to call it off."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from opwire import OpwireError, UnavailableError

if TYPE_CHECKING:
    from opwire_service.scheduling.memory_limiter import MemoryLimiter


class RequestContext:
    """Leaving its `with` block gives back all that it holds."""

    __slots__ = ("error", "garbage", "held", "id", "on_stop", "seconds", "tenant")

    def __init__(self, tenant: str = "") -> None:
        self.tenant, self.id = tenant, os.urandom(8).hex()
        self.error: OpwireError | None = None
        """Why the work is to stop."""
        self.on_stop: Callable[[], object] | None = None
        self.held: dict[MemoryLimiter, int] = {}
        self.garbage: list[Any] = []
        """Structures too large to free at once, which are freed in steps before the reply goes."""
        self.seconds: dict[str, float] = {}
        """The time of each stage."""

    def stop(self, error: OpwireError) -> None:
        self.error = self.error or error
        if self.on_stop:
            self.on_stop()

    def check(self) -> None:
        if self.error is not None:
            raise self.error.with_message(self.error.detail)

    @contextmanager
    def for_a_step(self) -> Iterator["RequestContext"]:
        """A context that stops when this one does, and gives back its memory when the step ends."""

        def stop_the_step() -> None:
            assert self.error is not None
            step.stop(self.error)

        self.check()
        with RequestContext(self.tenant) as step:
            step.id, self.on_stop = self.id, stop_the_step
            try:
                yield step
            finally:
                self.on_stop = None

    def spend(self, stage: str, seconds: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and not issubclass(kind, Exception):  # After Ctrl-C, other threads must stop too.
            self.error = self.error or UnavailableError("the call was interrupted")
        for limiter in self.held:
            limiter.shrink(self, 0)
