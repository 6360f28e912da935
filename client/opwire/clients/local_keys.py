"""The key that a server makes for its own account, on a system that cannot tell who is calling."""

import ipaddress
from contextlib import suppress
from pathlib import Path

import httpx
import platformdirs


def local_key_file(ip: str, port: int) -> Path:
    name = f"{ipaddress.ip_address(ip).packed.hex()}-{port}"  # Windows allows no colon.
    return platformdirs.user_state_path("opwire", appauthor=False) / "keys" / name


def find_local_key(url: str) -> tuple[str, str] | None:
    """The URL to call and the key, if this account has started such a server on loopback."""
    given = httpx.URL(url)
    is_tls = given.scheme == "https"
    for ip in ("127.0.0.1", "::1") if given.host == "localhost" else (given.host,):
        with suppress(OSError, ValueError):
            if ipaddress.ip_address(ip).is_loopback:
                key = local_key_file(ip, given.port or (443 if is_tls else 80)).read_text()
                # Another account may listen on localhost's other address. TLS would notice that.
                return url if is_tls else str(given.copy_with(host=ip)), key.strip()
    return None
