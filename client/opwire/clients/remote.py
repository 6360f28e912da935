"""What the two transports that reach a server share: their retries."""

import time
from abc import ABC, abstractmethod
from collections import deque

import httpx

from opwire.clients.connection import NEVER_SENT, TRY_AGAIN, Connection
from opwire.clients.protocol import Message, Response
from opwire.clients.retries import REPEATABLE_SECONDS, Retries
from opwire.clients.transport import Reply, Request
from opwire.core.errors import DeadlineExceededError, UnavailableError
from opwire.core.names import private_name

_CLOSING_RETRY_SECONDS = 3


class Remote(ABC):
    """Retries a request when the server is busy or the connection breaks.

    A closed transport can still send. It then uses a new connection for each request.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.address = connection.requests.address
        self._spent_keys: deque[str] = deque()

    async def send(self, request: Request) -> Reply:
        key = private_name() if request.writes else None
        message = Message.of(request, key, self._spent_key())
        is_small = not request.has_large_reply and (message.body is None or message.body.is_small)
        retries: Retries | None = None
        earliest_run = time.monotonic()
        while True:
            if not request.may_have_run:
                earliest_run = time.monotonic()
            # A proxy may break streams, so a request that has had no answer goes on by HTTP.
            streams = is_small and not request.may_have_run and self._connection.may_stream
            response = await self._attempt(request, message, streams)
            if isinstance(response, Response) and response.status not in TRY_AGAIN:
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
        if key and request.may_have_run and response.status in TRY_AGAIN:
            raise UnavailableError(f"{self.address} is busy, and an earlier try may have written")
        if key and not request.may_have_run:  # No retry is in flight, so the key can be freed.
            self._spent_keys.append(key)
        return response.reply()

    async def _attempt(
        self, request: Request, message: Message, streams: bool
    ) -> Response | httpx.RequestError:
        try:
            response = await self._exchange(message, streams)
        except httpx.RequestError as error:
            request.may_have_run |= not isinstance(error, NEVER_SENT)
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
    async def _exchange(self, message: Message, streams: bool) -> Response: ...

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...
