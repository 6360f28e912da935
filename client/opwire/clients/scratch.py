"""Scratch: the `~` names that a client generates for its own use, and when to free them."""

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
_LATE_WRITE_SECONDS = 600


class Scratch:
    """Finalizers can run anywhere, even inside these methods, so nothing here takes a lock."""

    def __init__(self) -> None:
        self._makers: dict[str, int] = {}
        """The pid that generated each name. A fork must not free its parent's names."""
        self.dropped: dict[str, None] = {}
        """The names to free, as an ordered set."""
        self._unanswered: dict[str, float] = {}
        """Names that an abandoned write may still bind, each with the time until which it may."""

    def make(self, holder: Callable[[str], T]) -> T:
        """Returns `holder(new_name)`. The name is freed once that object is garbage collected."""
        name = private_name()
        held, self._makers[name] = holder(name), os.getpid()
        weakref.finalize(held, self.drop, [name]).atexit = False
        return held

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            if self._makers.pop(name, None) == os.getpid():
                self.dropped[name] = None

    def drop_all_but(self, retained: Iterable[str]) -> None:
        self.drop(self._makers.copy().keys() - retained)

    def disown(self) -> None:
        """Never free the names that are still in use."""
        self._makers.clear()

    def note_unanswered(self, names: Iterable[str]) -> None:
        """An abandoned write may commit after its names were freed, so keep freeing them."""
        self._unanswered |= dict.fromkeys(names, time.monotonic() + _LATE_WRITE_SECONDS)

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
        """Every name to free. They stay listed, so the next request frees them before it runs."""
        return [*self.dropped.copy(), *self._unanswered.copy()]

    def note_freed(self, names: Iterable[str]) -> None:
        now = time.monotonic()
        for name in names:
            self.dropped.pop(name, None)
            if self._unanswered.get(name, now) < now:
                self._unanswered.pop(name, None)
