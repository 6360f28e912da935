"""Finds which local account owns a loopback connection, using Linux's sock_diag(7)."""

import os
import socket
import struct
import sys

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_LOOPBACK_INTERFACE = 1
_ANY = 0xFFFFFFFF
# ESTABLISHED, and the two states of a caller that has shut down only its sending half.
_OPEN_STATES = 1, 4, 5

# nlmsghdr and inet_diag_req_v2. Ports and addresses are in network order.
_QUERY = struct.Struct("=IHH8x BB2xI 2s2s16s16sIII")
# nlmsghdr and inet_diag_msg, of which only the type, state, uid and inode are read.
_ANSWER = struct.Struct("=4xH10x xB2x 48x 12xII")


def peer_uid(connection: socket.socket) -> int | None:
    """The user id behind the other end of an accepted connection, or None if it is unknown."""
    if sys.platform != "linux":
        return None
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_query(connection))
            kind, state, uid, inode = _ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
        connection.getpeername()  # Fails after a reset, when a new socket may have the same port.
    except (OSError, struct.error):
        return None
    # A closed socket has no inode, and may report uid 0. If the socket is gone, the kernel may
    # report a listener on the same port instead.
    return uid if kind == _SOCK_DIAG_BY_FAMILY and state in _OPEN_STATES and inode else None


def can_tell_accounts() -> bool:
    """Try a real lookup, since some sandboxes claim to be Linux but have no sock_diag."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as connection,
    ):
        return (uid := peer_uid(connection)) is not None and uid == os.geteuid()


def _query(connection: socket.socket) -> bytes:
    """A query for one socket by both of its ends, which the kernel finds without a scan."""
    family, ends = connection.family, (connection.getpeername(), connection.getsockname())
    ports = [end[1].to_bytes(2, "big") for end in ends]
    hosts = [socket.inet_pton(family, end[0]) for end in ends]
    header = _QUERY.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
    return _QUERY.pack(
        *header, family, socket.IPPROTO_TCP, _ANY, *ports, *hosts, _LOOPBACK_INTERFACE, _ANY, _ANY
    )
