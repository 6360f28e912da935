"""The client for asyncio."""

from os import PathLike
from typing import Self

from opwire.clients.asynchronous import AsyncRemote
from opwire.clients.blocking import BlockingRemote
from opwire.clients.connection import Connection
from opwire.clients.protocol import DEFAULT_TIMEOUT, DEFAULT_URL
from opwire.clients.retries import DEFAULT_RETRY_SECONDS
from opwire.clients.session import Session


class AsyncClient(Session):
    """`Client`'s methods as coroutines. `RemoteTensor.numpy()` blocks, so await `get` instead."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        workspace: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        retry_seconds: float = DEFAULT_RETRY_SECONDS,
        ca_file: str | PathLike[str] | None = None,
        stream: bool = True,
    ) -> None:
        connection = Connection(url, api_key, timeout, retry_seconds, ca_file, stream)
        blocking = BlockingRemote(connection)
        super().__init__(workspace, AsyncRemote(connection), blocking, blocking.for_renewals)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
