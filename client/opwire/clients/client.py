"""The blocking client."""

from collections.abc import Iterable
from typing import Any, Self

from opwire.clients.http import HttpTransport
from opwire.clients.protocol import DEFAULT_TIMEOUT, DEFAULT_URL
from opwire.clients.results import deliver, deliver_all, with_out
from opwire.clients.transport import Transport
from opwire.declare.op import Op
from opwire.tensors.spec import Array


class Client:
    """Runs ops on an opwire server. Threads may share one.

    `timeout` is how many seconds the server may stay silent, or None to wait for ever.
    `transport` takes the place of HTTP, and of the other arguments with it.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        transport: Transport | None = None,
    ) -> None:
        self._transport = transport or HttpTransport(url, api_key, timeout)

    def execute(self, op: Op, *, out: Array | tuple[Array, ...] | None = None) -> Any:
        """Run an op, and return its output: an ndarray, or a tuple if it has several."""
        op = with_out(op, out)
        return deliver(op, self._transport.execute(op))

    def execute_many(self, ops: Iterable[Op], *, return_exceptions: bool = False) -> list[Any]:
        """Run independent ops in one round trip.

        The first error is raised, unless `return_exceptions` puts each in its result's place.
        """
        ops = list(map(with_out, ops))
        return deliver_all(ops, self._transport.execute_many(ops), return_exceptions)

    def info(self) -> dict[str, Any]:
        """The server's version, device and limits."""
        return self._transport.info()

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
