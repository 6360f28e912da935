"""Finds the API key that a local server generates when it cannot identify callers' accounts."""

import ipaddress
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import platformdirs


def local_key_file(ip: str, port: int) -> Path:
    name = f"{ipaddress.ip_address(ip).packed.hex()}-{port}"  # Windows allows no colon.
    return platformdirs.user_state_path("opwire", appauthor=False) / "keys" / name


class _Key(NamedTuple):
    ip: str
    text: str


class LocalKey(httpx.Auth):
    """Reads the key file again on each 401, since a server makes a new key for each run."""

    _key: _Key | None = None

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        response = yield _signed(request, sent := self._key)
        if response.status_code == httpx.codes.UNAUTHORIZED and (found := _key_of(response)):
            self._key = found
            if found != sent:
                yield _signed(request, found)


def _key_of(response: httpx.Response) -> _Key | None:
    """The key for the address that answered, if this account's server has written one."""
    with suppress(OSError):
        if address := response.extensions["network_stream"].get_extra_info("server_addr"):
            ip, port, *_ = address
            return _Key(ip, local_key_file(ip, port).read_text().strip())
    return None


def _signed(request: httpx.Request, key: _Key | None) -> httpx.Request:
    if key:
        request.headers["Authorization"] = f"Bearer {key.text}"
        # Send the key only to that IP: another account may listen on localhost's other one. With
        # TLS, the certificate already checks this.
        if request.url.scheme == "http" and request.url.host != key.ip:
            request.url = request.url.copy_with(host=key.ip)
    return request
