"""The client for asyncio."""

from collections.abc import Iterable
from contextlib import aclosing
from typing import Any, Self

import httpx

from opwire.clients.protocol import (
    DEFAULT_TIMEOUT,
    DEFAULT_URL,
    POOL_LIMITS,
    NoCookies,
    Reply,
    Requests,
)
from opwire.clients.results import deliver, deliver_all, with_out
from opwire.declare.op import Op
from opwire.tensors.spec import Array


class _Http(httpx.AsyncClient):
    cookies: Any = NoCookies()


class AsyncClient:
    """`Client` with coroutines for methods."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> None:
        self._requests = Requests(url, api_key, timeout)
        self._http = _Http(limits=POOL_LIMITS)

    async def execute(self, op: Op, *, out: Array | tuple[Array, ...] | None = None) -> Any:
        op = with_out(op, out)
        reply = await self._send(self._requests.execute(op))
        return deliver(op, reply.outputs())

    async def execute_many(
        self, ops: Iterable[Op], *, return_exceptions: bool = False
    ) -> list[Any]:
        ops = list(map(with_out, ops))
        reply = await self._send(self._requests.batch(ops))
        return deliver_all(ops, reply.outcomes(), return_exceptions)

    async def info(self) -> dict[str, Any]:
        return (await self._send(self._requests.info())).document()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def _send(self, request: httpx.Request) -> Reply:
        with self._requests.typed_errors():
            async with aclosing(await self._http.send(request, stream=True)) as response:
                reply = Reply(response)
                async for chunk in response.aiter_raw():
                    reply.add(chunk)
        return reply
