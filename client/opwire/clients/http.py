"""The transports that reach a server over HTTP."""

import asyncio
import copy
import os
import ssl
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import aclosing, closing
from typing import Any

import httpx

from opwire.clients.local_keys import LocalKey
from opwire.clients.pool import MAX_CONNECTIONS, POOL_LIMITS, Pool
from opwire.clients.protocol import NoCookies, Requests, Response
from opwire.clients.retries import REPEATABLE_SECONDS, Retries
from opwire.clients.transport import Reply, Request
from opwire.core.errors import DeadlineExceededError, InvalidArgumentError, UnavailableError
from opwire.core.names import private_name

# A proxy answers 502 while its server is down.
_TRY_AGAIN = httpx.codes.BAD_GATEWAY, httpx.codes.SERVICE_UNAVAILABLE
_NEVER_SENT = httpx.ConnectError, httpx.ConnectTimeout
_CLOSING_RETRY_SECONDS = 3
_RENEWAL_SECONDS = 10


class Connection:
    """The settings and state that one client's transports share."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        timeout: float | None,
        retry_seconds: float,
        ca_file: str | os.PathLike[str] | None,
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

    def for_renewals(self) -> "BlockingHttp":
        """A transport for lease renewals. It never retries, as the next renewal comes soon."""
        brief = copy.copy(self)
        brief.timeout, brief.retry_seconds = _RENEWAL_SECONDS, 0
        brief.requests = Requests(self._url, self._api_key, _RENEWAL_SECONDS)
        return BlockingHttp(brief)


def _ssl_context(ca_file: str | os.PathLike[str] | None, is_https: bool) -> ssl.SSLContext:
    if ca_file is None:  # Loading the usual certificates is slow, and plain HTTP needs none.
        return httpx.create_ssl_context() if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InvalidArgumentError(f"ca_file: cannot read {ca_file}: {error}") from None


class _Http(ABC):
    """Retries a request when the server is busy or the connection breaks.

    A closed transport can still send. It then uses a new connection for each request.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.address = connection.requests.address
        self._spent_keys: deque[str] = deque()

    async def send(self, request: Request) -> Reply:
        key = private_name() if request.writes else None
        message = self._connection.requests.build(request, key, self._spent_key())
        retries: Retries | None = None
        earliest_run = time.monotonic()
        while True:
            if not request.may_have_run:
                earliest_run = time.monotonic()
            response = await self._attempt(request, message)
            if isinstance(response, Response) and response.status not in _TRY_AGAIN:
                break
            retries = retries or self._retries(request)
            if isinstance(response, Response) and response.retry_after is not None:
                pause = retries.after_refusal(response.retry_after)
            else:
                pause = retries.after_no_answer()
            if pause is None:
                break
            await self._sleep(pause)
            key_may_have_expired = time.monotonic() - earliest_run > REPEATABLE_SECONDS
            if key and request.may_have_run and key_may_have_expired:
                break
        if not isinstance(response, Response):
            raise UnavailableError(f"no answer from {self.address}: {response!r}") from response
        self._connection.has_connected = True
        if key and request.may_have_run and response.status in _TRY_AGAIN:
            raise UnavailableError(f"{self.address} is busy, and an earlier try may have written")
        if key and not request.may_have_run:  # No retry is in flight, so the key can be freed.
            self._spent_keys.append(key)
        return response.reply()

    async def _attempt(
        self, request: Request, message: httpx.Request
    ) -> Response | httpx.RequestError:
        try:
            response = await self._exchange(message)
        except httpx.RequestError as error:
            request.may_have_run |= not isinstance(error, _NEVER_SENT)
            if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout | httpx.PoolTimeout):
                silence = f"{self.address} was silent for {self._connection.timeout} s"
                raise DeadlineExceededError(silence) from error
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "pass the certificate that signed it as ca_file="
                raise UnavailableError(f"cannot trust {self.address}: {error}; {advice}") from error
            return error
        request.may_have_run |= response.is_inconclusive
        return response

    def _retries(self, request: Request) -> Retries:
        seconds = self._connection.retry_seconds
        if request.is_closing:
            seconds = min(seconds, _CLOSING_RETRY_SECONDS)
        return Retries(seconds, has_connected=self._connection.has_connected)

    def _spent_key(self) -> list[str]:
        try:
            return [self._spent_keys.popleft()]
        except IndexError:
            return []

    @abstractmethod
    async def _exchange(self, message: httpx.Request) -> Response: ...

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...


class _Client(httpx.Client):
    cookies: Any = NoCookies()


class BlockingHttp(_Http):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._pool = Pool(lambda: _Client(**connection.options))

    async def close(self) -> None:
        for http in self._pool.drain(os.getpid()):
            http.close()

    async def _exchange(self, message: httpx.Request) -> Response:
        http = self._pool.take(os.getpid())
        is_pooled = False
        try:
            with closing(http.send(message, stream=True)) as incoming:
                response = Response(incoming)
                for chunk in incoming.iter_raw():
                    response.add(chunk)
            is_pooled = self._pool.give_back(http)
        finally:
            if not is_pooled:
                http.close()
        return response

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class _AsyncClient(httpx.AsyncClient):
    cookies: Any = NoCookies()


class AsyncHttp(_Http):
    """Queues the calls beyond `MAX_CONNECTIONS` here, so they do not fill the server's queue."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._pool = Pool(lambda: _AsyncClient(**connection.options))
        self._loop: asyncio.AbstractEventLoop | None = None
        self._last_reply = 0.0

    async def close(self) -> None:
        for http in self._pool.drain(asyncio.get_running_loop()):
            await http.aclose()

    async def _exchange(self, message: httpx.Request) -> Response:
        if (loop := asyncio.get_running_loop()) is not self._loop:
            self._loop, self._slots = loop, asyncio.Semaphore(MAX_CONNECTIONS)
        asked, timeout = time.monotonic(), self._connection.timeout
        async with self._slots:
            if timeout and time.monotonic() - max(asked, self._last_reply) >= timeout:
                raise httpx.PoolTimeout("the calls ahead of this one got no reply")
            http = self._pool.take(loop)
            is_pooled = False
            try:
                async with aclosing(await http.send(message, stream=True)) as incoming:
                    response = Response(incoming)
                    async for chunk in incoming.aiter_raw():
                        response.add(chunk)
                self._last_reply, is_pooled = time.monotonic(), self._pool.give_back(http)
            finally:
                if not is_pooled:
                    await http.aclose()
        return response

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
