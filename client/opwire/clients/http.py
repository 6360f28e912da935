"""The transport that reaches a server over HTTP."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import httpx

from opwire.clients.protocol import POOL_LIMITS, NoCookies, Reply, Requests
from opwire.clients.transport import Outcome
from opwire.declare.op import Op
from opwire.tensors.spec import Array


class _Http(httpx.Client):
    cookies: Any = NoCookies()


class HttpTransport:
    def __init__(self, url: str, api_key: str | None, timeout: float | None) -> None:
        self._requests = Requests(url, api_key, timeout)
        self._connect()

    def execute(self, op: Op) -> list[Array]:
        return self._send(self._requests.execute(op)).outputs()

    def execute_many(self, ops: Sequence[Op]) -> list[Outcome]:
        return self._send(self._requests.batch(ops)).outcomes()

    def info(self) -> dict[str, Any]:
        return self._send(self._requests.info()).document()

    def close(self) -> None:
        self._http.close()

    def _connect(self) -> None:
        self._http, self._process = _Http(limits=POOL_LIMITS), os.getpid()

    def _send(self, request: httpx.Request) -> Reply:
        if self._process != os.getpid():  # On shared sockets, a fork would get others' replies.
            self._connect()
        with (
            self._requests.typed_errors(),
            closing(self._http.send(request, stream=True)) as response,
        ):
            reply = Reply(response)
            for chunk in response.iter_raw():
                reply.add(chunk)
        return reply
