"""The transports that reach a server over HTTP."""

import asyncio
import os
import ssl
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import aclosing, closing
from dataclasses import dataclass
from typing import Any

import httpx

from opwire.clients.protocol import POOL_LIMITS, NoCookies, Requests, Response
from opwire.clients.retries import Retries
from opwire.clients.transport import Reply, Request, Route
from opwire.errors import DeadlineExceededError, InvalidArgumentError, UnavailableError
from opwire.tensors.names import PRIVATE, private_name

# The first is a proxy's word for a server that is down.
_TRY_AGAIN = httpx.codes.BAD_GATEWAY, httpx.codes.SERVICE_UNAVAILABLE
_UPLOADS = Route.PUT_TENSOR, Route.PUT_GRAPH
_FAREWELL_SECONDS = 3


@dataclass(frozen=True, repr=False)
class Connection:
    """The arguments that both clients take."""

    url: str
    api_key: str | None
    timeout: float | None
    retry_seconds: float
    ca_file: str | os.PathLike[str] | None

    def verify(self) -> ssl.SSLContext | bool:
        if self.ca_file is None:
            return True
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InvalidArgumentError(f"ca_file: cannot read {self.ca_file}: {error}") from None


class _Http(ABC):
    """A request that is refused as busy, or whose connection breaks, is sent again."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._requests = Requests(connection.url, connection.api_key, connection.timeout)
        self.address = self._requests.address
        self._spent_keys: deque[str] = deque()
        self._has_met = False

    async def send(self, request: Request) -> Reply:
        key = private_name() if request.writes else None
        message = self._requests.build(request, key, self._spent_key())
        retries: Retries | None = None
        may_be_in_flight = False
        while True:
            response = await self._attempt(message)
            if isinstance(response, Response) and response.status not in _TRY_AGAIN:
                break
            retries = retries or self._retries(request)
            if isinstance(response, Response) and response.retry_after is not None:
                pause = retries.after_refusal(response.retry_after)
            else:
                pause, may_be_in_flight = retries.after_no_answer(), True
            if pause is None:
                break
            await self._sleep(pause)
        if not isinstance(response, Response):
            raise UnavailableError(f"no answer from {self.address}: {response!r}") from response
        self._has_met = True
        if key and may_be_in_flight and response.status in _TRY_AGAIN:
            raise UnavailableError(f"{self.address} is busy, and an earlier try may have written")
        if key and not may_be_in_flight:  # No repeat can arrive, so the server may forget the key.
            self._spent_keys.append(key)
        return response.reply()

    async def _attempt(self, message: httpx.Request) -> Response | httpx.RequestError:
        try:
            return await self._exchange(message)
        except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
            silence = f"{self.address} was silent for {self._connection.timeout} s"
            raise DeadlineExceededError(silence) from error
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "pass the certificate that signed it as ca_file="
                raise UnavailableError(f"cannot trust {self.address}: {error}; {advice}") from error
            return error

    def _retries(self, request: Request) -> Retries:
        seconds = self._connection.retry_seconds
        if request.is_farewell:
            seconds = min(seconds, _FAREWELL_SECONDS)
        # Storing something under a name that was just made up can do no harm, even twice.
        is_upload = request.route in _UPLOADS and request.name.startswith(PRIVATE)
        return Retries(seconds, writes=request.writes and not is_upload, has_met=self._has_met)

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
        self._connect()

    async def close(self) -> None:
        self._http.close()

    def _connect(self) -> None:
        self._http = _Client(limits=POOL_LIMITS, verify=self._connection.verify())
        self._process = os.getpid()

    async def _exchange(self, message: httpx.Request) -> Response:
        if self._process != os.getpid():  # On shared sockets, a fork would get others' replies.
            self._connect()
        with closing(self._http.send(message, stream=True)) as incoming:
            response = Response(incoming)
            for chunk in incoming.iter_raw():
                response.add(chunk)
        return response

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class _AsyncClient(httpx.AsyncClient):
    cookies: Any = NoCookies()


class AsyncHttp(_Http):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._http = _AsyncClient(limits=POOL_LIMITS, verify=connection.verify())

    async def close(self) -> None:
        await self._http.aclose()

    async def _exchange(self, message: httpx.Request) -> Response:
        async with aclosing(await self._http.send(message, stream=True)) as incoming:
            response = Response(incoming)
            async for chunk in incoming.aiter_raw():
                response.add(chunk)
        return response

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
