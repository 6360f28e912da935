"""How a client reaches its server."""

import copy
import math
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import httpx

from opwire.clients.local_keys import LocalKey
from opwire.clients.pool import POOL_LIMITS
from opwire.clients.protocol import Requests
from opwire.core.errors import InvalidArgumentError

# A proxy answers 502 while its server is down.
TRY_AGAIN = httpx.codes.BAD_GATEWAY, httpx.codes.SERVICE_UNAVAILABLE
NEVER_SENT = httpx.ConnectError, httpx.ConnectTimeout
_RENEWAL_SECONDS, _REFUSED_SECONDS = 10, 600


class Connection:
    """The settings and state that one client's transports share."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        timeout: float | None,
        retry_seconds: float,
        ca_file: str | os.PathLike[str] | None,
        stream: bool,
    ) -> None:
        self.timeout, self.retry_seconds = timeout, retry_seconds
        self._url, self._api_key = url, api_key
        self.requests = Requests(url, api_key, timeout)
        self.has_connected = False
        """Whether the server has ever answered."""
        self.options: dict[str, Any] = {
            "limits": POOL_LIMITS,
            "verify": _ssl_context(ca_file, self.requests.is_https),
            "trust_env": not self.requests.is_loopback,  # The environment may name a proxy.
            "auth": LocalKey() if api_key is None and self.requests.is_loopback else None,
        }
        """Keyword arguments for httpx's clients."""
        self._streams_from = 0.0 if stream else math.inf

    @property
    def may_stream(self) -> bool:
        return time.monotonic() >= self._streams_from

    @contextmanager
    def handshaking(self) -> Iterator[None]:
        """A proxy may refuse a stream by hanging up, or by never answering."""
        try:
            yield
        except NEVER_SENT:
            raise
        except httpx.RequestError as error:
            self.note_handshake(None if isinstance(error, httpx.TimeoutException) else TRY_AGAIN[0])

    def note_handshake(self, status: int | None) -> bool:
        """Whether a stream has opened. After a refusal, or no answer, HTTP serves for a while."""
        if status == httpx.codes.SWITCHING_PROTOCOLS:
            return True
        is_passing = status in (httpx.codes.UNAUTHORIZED, *TRY_AGAIN)
        self._streams_from = time.monotonic() + (1 if is_passing else _REFUSED_SECONDS)
        return False

    def for_renewals(self) -> Self:
        """The settings for lease renewals. They are never retried, as the next one comes soon."""
        brief = copy.copy(self)
        brief.timeout, brief.retry_seconds = _RENEWAL_SECONDS, 0
        brief.requests = Requests(self._url, self._api_key, _RENEWAL_SECONDS)
        brief._streams_from = math.inf
        return brief


def _ssl_context(ca_file: str | os.PathLike[str] | None, is_https: bool) -> ssl.SSLContext:
    if ca_file is None:  # Loading the usual certificates is slow, and plain HTTP needs none.
        return httpx.create_ssl_context() if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InvalidArgumentError(f"ca_file: cannot read {ca_file}: {error}") from None
