"""Addresses within a cluster."""

import re
import socket
from contextlib import suppress

from opwire.core.errors import mismatch

_ADDRESS = re.compile(r"(tls://)?([\w.-]+|\[[0-9a-f:]+\]):(\d{1,5})/?", re.ASCII)
_NAME = re.compile(r"[\w.-]+", re.ASCII)
_EVERY_INTERFACE = "0.0.0.0", "::", "::ffff:0.0.0.0"


def checked_scheduler(given: str) -> str:
    found = _ADDRESS.fullmatch(given.strip().lower())
    if not found or not 0 < int(found[3]) < 1 << 16:
        raise mismatch("an address such as tls://host:8786", given)
    return f"tls://{found[2]}:{found[3]}"


def checked_interface(host: str) -> str:
    """Refuse wildcards: a cluster's processes give each other this address to connect to."""
    is_one = bool(_NAME.fullmatch(host))
    with suppress(OSError, UnicodeError):  # A number has many spellings, such as 0x0 and ::0.
        *_, address = socket.getaddrinfo(host.strip("[]"), 0, flags=socket.AI_NUMERICHOST)[0]
        is_one = address[0] not in _EVERY_INTERFACE
    if not is_one or "*" in host:
        raise mismatch("the name or address of one interface", host)
    return host
