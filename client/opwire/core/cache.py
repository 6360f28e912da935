"""The one cache class, for the SDK and the server alike."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class LruCache(Generic[T]):
    """Drops the least recently used entries once their sizes add up to more than its capacity.

    Threads share it without a lock, which a fork could leave held: each step is atomic by itself.
    """

    __slots__ = ("_capacity", "_entries", "size")

    def __init__(self, capacity: int) -> None:
        self._capacity, self.size = capacity, 0
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return None

    def put(self, key: Hashable, value: T, size: int = 1) -> T:
        """Gives the value that the key now has, which is an earlier one if two threads raced."""
        entry = value, size
        if (held := self._entries.setdefault(key, entry)) is entry:
            self.size += size
            self.shrink_to(self._capacity)
        return held[0]

    def values(self) -> list[T]:
        return [value for value, _ in list(self._entries.values())]

    def clear(self) -> None:
        self.shrink_to(-1)

    def shrink_to(self, size: int) -> None:
        while self.size > size:
            try:
                _, (_, dropped) = self._entries.popitem(last=False)
            except KeyError:
                return
            self.size -= dropped
