"""The names that a client makes up, and which of them the server may free."""

import os
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from opwire.core.names import private_name

T = TypeVar("T")

# With 26 bytes to a name, the header stays under the 8 KiB that proxies allow.
FREED_PER_REQUEST = 256
_LATEST_LANDING_SECONDS = 600


class Scratch:
    """Finalizers can run anywhere, even inside these methods, so nothing here takes a lock."""

    def __init__(self) -> None:
        self._makers: dict[str, int] = {}
        """The process that made each name up. A fork must not free its parent's."""
        self.dropped: dict[str, None] = {}
        """The names to free."""
        self._unanswered: dict[str, float] = {}
        """Names that a write may yet bind, and the time until which it may."""

    def make(self, holder: Callable[[str], T]) -> T:
        """Make something from a new name, which is freed once that thing has been dropped."""
        name = private_name()
        held, self._makers[name] = holder(name), os.getpid()
        weakref.finalize(held, self.drop, [name]).atexit = False
        return held

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            if self._makers.pop(name, None) == os.getpid():
                self.dropped[name] = None

    def drop_all_but(self, spared: Iterable[str]) -> None:
        self.drop(self._makers.copy().keys() - spared)

    def disown(self) -> None:
        """Never free the names that are still held."""
        self._makers.clear()

    def note_unanswered(self, names: Iterable[str]) -> None:
        """A write that was given up on can land after its names were freed, so they go again."""
        self._unanswered |= dict.fromkeys(names, time.monotonic() + _LATEST_LANDING_SECONDS)

    def take(self) -> list[str]:
        """As many dropped names as one request can free."""
        names: list[str] = []
        while self.dropped and len(names) < FREED_PER_REQUEST:
            with suppress(KeyError):  # Another thread may have taken the last one.
                names.append(self.dropped.popitem()[0])
        return names

    def put_back(self, names: Iterable[str]) -> None:
        self.dropped |= dict.fromkeys(names)

    def pending(self) -> list[str]:
        """Every name to free. They stay listed, so that the next call need not wait for room."""
        return [*self.dropped.copy(), *self._unanswered.copy()]

    def note_freed(self, names: Iterable[str]) -> None:
        now = time.monotonic()
        for name in names:
            self.dropped.pop(name, None)
            if self._unanswered.get(name, now) < now:
                self._unanswered.pop(name, None)
