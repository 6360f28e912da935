"""Addresses within a cluster."""

import re

from opwire.errors import mismatch

_ADDRESS = re.compile(r"(tcp://|tls://)?([\w.-]+|\[[0-9a-f:]+\]):(\d{1,5})/?", re.ASCII)


def checked_scheduler(given: str) -> str:
    found = _ADDRESS.fullmatch(given.strip().lower())
    if not found or not 0 < int(found[3]) < 1 << 16:
        raise mismatch("an address such as tcp://host:8786 or tls://host:8786", given)
    return found[0].removesuffix("/")


def checked_interface(host: str) -> str:
    """Dask runs whatever it is sent, so it must never listen on every interface by accident."""
    if host.strip("[]") in ("", "*", "0", "0.0.0.0", "::"):
        raise mismatch("the name or address of one interface", host)
    return host
