"""Accepts connections. asyncio's own server would hide each one until its TLS handshake ends."""

import asyncio
import errno
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from opwire import UnavailableError
from opwire_service.transports.http.accounts import peer_uid
from opwire_service.transports.http.connections import MAX_IDLE_SECONDS, Connection, ConnectionTable

logger = logging.getLogger("opwire")

_BACKLOG = 4096
# Accepting one for each turn of the event loop would let a flood delay everyone's connections.
_ACCEPTS_PER_TURN = 16
_SECONDS_AFTER_AN_ERROR = 0.1


def listen(host: str, port: int) -> list[socket.socket]:
    """A socket on each address of the host, all with the same port."""
    sockets: list[socket.socket] = []
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        if host == "127.0.0.1":  # Or another account could take ::1, and get localhost's calls.
            found += socket.getaddrinfo("::1", port, type=socket.SOCK_STREAM)
        for family, _, _, _, (ip, _, *scope) in sorted(set(found)):
            try:
                own = socket.create_server((ip, port, *scope), family=family, backlog=_BACKLOG)
            except OSError as error:  # localhost may name ::1 on a machine that has no IPv6.
                if not sockets or error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
            else:
                sockets.append(own)
                port = own.getsockname()[1]
    except (OSError, UnicodeError) as error:
        raise UnavailableError(f"cannot listen at {host}:{port}: {error}") from None
    return sockets


class Listener:
    def __init__(
        self,
        connections: ConnectionTable,
        protocol: Callable[[Connection], asyncio.Protocol],
        tls: ssl.SSLContext | None,
        *,
        finds_accounts: bool,
    ) -> None:
        self._connections, self._protocol, self._tls = connections, protocol, tls
        self._finds_accounts = finds_accounts
        self._accepting: list[asyncio.Task[None]] = []
        self._connecting: set[asyncio.Task[None]] = set()

    def start(self, sockets: list[socket.socket]) -> None:
        self._accepting = [asyncio.create_task(self._accept(listening)) for listening in sockets]

    def stop(self) -> None:
        for task in self._accepting:
            task.cancel()

    async def _accept(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        with listening:
            while True:
                try:
                    self._open((await asyncio.get_running_loop().sock_accept(listening))[0])
                    with suppress(BlockingIOError):
                        for _ in range(_ACCEPTS_PER_TURN - 1):
                            self._open(listening.accept()[0])
                except ConnectionError:  # The caller has left already.
                    pass
                except OSError as error:
                    logger.error("Cannot accept a connection: %s", error)
                    await asyncio.sleep(_SECONDS_AFTER_AN_ERROR)
                await asyncio.sleep(0)

    def _open(self, accepted: socket.socket) -> None:
        uid = peer_uid(accepted) if self._finds_accounts else None
        task = asyncio.create_task(self._connect(accepted, self._connections.open(accepted, uid)))
        self._connecting.add(task)
        task.add_done_callback(self._connecting.discard)

    async def _connect(self, accepted: socket.socket, connection: Connection) -> None:
        with suppress(OSError):  # uvloop does this by itself, but asyncio's own loop would not.
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                partial(self._protocol, connection),
                accepted,
                ssl=self._tls,
                ssl_handshake_timeout=MAX_IDLE_SECONDS if self._tls else None,
            )
        except OSError:
            connection.mark_lost()
