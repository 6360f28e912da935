"""What surrounds every request: its ticket and id, an answer for any error, a log line, metrics."""

import asyncio
import logging
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opwire import OpwireError, OutOfMemoryError, UnavailableError
from opwire_service import logs
from opwire_service.http.metrics import Metrics
from opwire_service.http.problems import refusal
from opwire_service.sharing.garbage import free_in_steps
from opwire_service.sharing.ticket import Ticket

CALLER_LEFT = 499  # nginx's status for it.
_LOGGED_CHARACTERS = 200


class Exchange:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, state = perf_counter(), CALLER_LEFT, scope["state"]

        async def send_with_id(message: Message) -> None:
            nonlocal status
            await _free_garbage(ticket)  # First, so that the caller's next request has room.
            if message["type"] == "http.response.start" and not state["link"].is_lost:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", ticket.id.encode())]
            await send(message)

        with Ticket() as ticket:
            state["ticket"] = ticket
            state["link"].tickets.add(ticket)
            try:
                if error := await self._attempt(scope, receive, send_with_id, ticket):
                    await refusal(scope["path"], error)(scope, receive, send_with_id)
            finally:
                state["link"].tickets.discard(ticket)
                await _free_garbage(ticket)

        seconds = perf_counter() - started
        self._metrics.count(getattr(scope.get("route"), "name", "other"), status, ticket, seconds)
        logs.record(
            logging.INFO,
            id=ticket.id,
            tenant=ticket.tenant or None,
            method=scope["method"],
            path=scope["path"][:_LOGGED_CHARACTERS],
            status=status,
            code=error and error.code,
            ms=round(1000 * seconds, 3),
        )

    async def _attempt(
        self, scope: Scope, receive: Receive, send: Send, ticket: Ticket
    ) -> OpwireError | None:
        try:
            await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # uvicorn's last word to a kernel that outlasts a shutdown.
            return UnavailableError("the server is shutting down")
        except OpwireError as error:
            return error.reworded(error.detail)
        except MemoryError:
            return OutOfMemoryError("the server has no room for this request")
        except Exception as bug:
            return logs.report_bug(bug, ticket.id)
        return None


async def _free_garbage(ticket: Ticket) -> None:
    if ticket.garbage:
        await asyncio.to_thread(free_in_steps, ticket.garbage)
