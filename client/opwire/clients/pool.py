"""A pool of connections in which taking and returning one costs the same at any size."""

from collections.abc import Hashable
from typing import Generic, TypeVar

import httpx

T = TypeVar("T")

MAX_CONNECTIONS = 64
# Shorter than the server's keep-alive, so that no request goes out on a connection as it closes.
KEEP_ALIVE_SECONDS = 30
POOL_LIMITS = httpx.Limits(
    max_connections=None, max_keepalive_connections=1, keepalive_expiry=KEEP_ALIVE_SECONDS
)


class Pool(Generic[T]):
    """Idle streams, or idle httpx clients that each have one connection.

    httpx's own pool scans every connection whenever a request starts or ends.
    """

    def __init__(self) -> None:
        self._idle: list[T] = []
        self._user: Hashable = None
        self._capacity = MAX_CONNECTIONS

    def take(self, user: Hashable) -> T | None:
        """`user` is the current process or event loop. Sockets of another one are unusable."""
        if user != self._user:
            self._idle, self._user = [], user
        try:
            return self._idle.pop()
        except IndexError:
            return None

    @property
    def is_closed(self) -> bool:
        return not self._capacity

    def give_back(self, client: T) -> bool:
        """Returns whether the pool kept the client. If not, the caller closes it."""
        if has_room := len(self._idle) < self._capacity:
            self._idle.append(client)
        return has_room

    def drain(self, user: Hashable) -> list[T]:
        """Returns the idle clients for the caller to close. The pool then keeps no more."""
        idle, self._idle, self._capacity = self._idle, [], 0
        return idle if user == self._user else []
