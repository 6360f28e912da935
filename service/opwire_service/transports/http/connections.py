"""The open connections, and which one is closed when there are too many."""

import asyncio
import logging
import socket
import sys
from collections import OrderedDict, defaultdict
from contextlib import suppress

from opwire import UnavailableError
from opwire_service.scheduling.context import RequestContext

logger = logging.getLogger("opwire")

MAX_IDLE_SECONDS = 30
"""A transfer that stalls for this long is aborted, since it holds memory that others need."""

_NO_TENANT = ""
_FILES_TO_START = 32


class Connection:
    """One connection, from before its TLS handshake until it closes."""

    def __init__(self, table: "ConnectionTable", accepted: socket.socket, uid: int | None) -> None:
        self._table, self._socket = table, accepted
        self.uid = uid
        """The caller's account on this machine, if the server looked it up and found it."""
        self.tenant = _NO_TENANT
        """The tenant of the last authenticated request."""
        self.transport: asyncio.Transport | None = None
        self.contexts: set[RequestContext] = set()
        self.is_lost = False

    def use(self, tenant: str) -> None:
        self._table.remove(self)
        self.tenant = tenant
        self._table.add(self)

    def cancel_requests(self, reason: str) -> None:
        for context in self.contexts:
            context.cancel(UnavailableError(reason))

    def abort(self) -> None:
        self.mark_lost()
        if self.transport:
            self.transport.abort()
        else:  # The handshake then fails, and the event loop closes the socket.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def mark_lost(self) -> None:
        self.is_lost = True
        self._table.remove(self)
        self.cancel_requests("the caller has left")


class ConnectionTable:
    """Keeps at most `limit` connections open, by closing an old one for each new one.

    Unauthenticated connections are closed first, oldest first. They may keep a quarter of the
    limit, so that a new caller has time to send its key. After that, the tenant with the most loses
    one.
    """

    def __init__(self, limit: int) -> None:
        self.limit, self._count = limit, 0
        # Each tenant's connections, least recently used first.
        self._by_tenant: defaultdict[str, OrderedDict[Connection, None]] = defaultdict(OrderedDict)

    def open(self, accepted: socket.socket, uid: int | None) -> Connection:
        if self._count >= self.limit:
            self._choose_victim().abort()
        self.add(connection := Connection(self, accepted, uid))
        return connection

    def add(self, connection: Connection) -> None:
        if not connection.is_lost:
            self._by_tenant[connection.tenant][connection] = None
            self._count += 1

    def remove(self, connection: Connection) -> None:
        if connection in (connections := self._by_tenant[connection.tenant]):
            del connections[connection]
            self._count -= 1

    def _choose_victim(self) -> Connection:
        unknown = self._by_tenant[_NO_TENANT]
        if len(unknown) > self.limit // 4:
            return next(iter(unknown))
        connections = max((own for own in self._by_tenant.values() if own is not unknown), key=len)
        idle = (connection for connection in connections if not connection.contexts)
        return next(
            idle, next(reversed(connections))
        )  # The newest request has the least work to lose.


def fit_to_open_files(wanted: int) -> int:
    """Raise the limit on open files to suit `wanted` connections, and return how many fit.

    A quarter of the files is left for the state folder, the keys file and a cluster.
    """
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = wanted * 4 // 3 + 1 + _FILES_TO_START
    if hard != resource.RLIM_INFINITY:
        files = min(files, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    if (fitted := max((files - _FILES_TO_START) * 3 // 4, 1)) < wanted:
        logger.warning("The limit of %d open files leaves room for %d connections", hard, fitted)
    return fitted
