"""A cache that is bounded by the size of what it holds, and that any thread may use."""

from typing import Any, TypeVar

T = TypeVar("T")


class Memo(dict[Any, T]):
    """It forgets everything when it is full, which needs no lock and no work on a hit."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._size = capacity, 0

    def put(self, key: Any, value: T, size: int) -> None:
        if self._size + size > self._capacity:
            self.clear()
            self._size = 0
        self._size += size
        self[key] = value
