"""The transports that reach a server over HTTP."""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import aclosing, closing
from typing import Any

import httpx

from opwire.clients.protocol import POOL_LIMITS, NoCookies, Requests, Response
from opwire.clients.transport import Reply, Request
from opwire.errors import DeadlineExceededError, UnavailableError
from opwire.tensors.names import private_name

_PAUSES_BEFORE_RETRIES = 0.02, 0.2


class _Http(ABC):
    """A request whose connection breaks is sent again. If it writes, its key makes that safe."""

    def __init__(self, url: str, api_key: str | None, timeout: float | None) -> None:
        self._requests = Requests(url, api_key, timeout)
        self._timeout = timeout
        self.address = self._requests.address
        self._spent_keys: deque[str] = deque()

    async def send(self, request: Request) -> Reply:
        key = private_name() if request.writes else None
        message = self._requests.build(request, key, self._spent_key())
        pauses = iter(_PAUSES_BEFORE_RETRIES)
        is_only_copy = True
        while True:
            try:
                response = await self._exchange(message)
                break
            except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
                silence = f"{self.address} was silent for {self._timeout} s"
                raise DeadlineExceededError(silence) from error
            except httpx.RequestError as error:
                pause = None if isinstance(error, httpx.ConnectTimeout) else next(pauses, None)
                if pause is None:
                    raise UnavailableError(f"no answer from {self.address}: {error!r}") from error
            is_only_copy = False
            await self._sleep(pause)
        if key and is_only_copy:  # No repeat can arrive, so the server may forget the key.
            self._spent_keys.append(key)
        return response.reply()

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
    def __init__(self, url: str, api_key: str | None, timeout: float | None) -> None:
        super().__init__(url, api_key, timeout)
        self._connect()

    async def close(self) -> None:
        self._http.close()

    def _connect(self) -> None:
        self._http, self._process = _Client(limits=POOL_LIMITS), os.getpid()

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
    def __init__(self, url: str, api_key: str | None, timeout: float | None) -> None:
        super().__init__(url, api_key, timeout)
        self._http = _AsyncClient(limits=POOL_LIMITS)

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
