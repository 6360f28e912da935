"""Middleware around every request: its context and id, error replies, a log line and metrics."""

import asyncio
import logging
from collections.abc import Callable
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opwire import OpwireError, OutOfMemoryError, UnavailableError
from opwire_service import logs
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.garbage import free_in_steps
from opwire_service.transports.http.metrics import Metrics
from opwire_service.transports.http.problems import error_response

CLIENT_CLOSED = 499  # nginx's status for a caller that disconnected.
_LOGGED_CHARACTERS = 200


class RequestMiddleware:
    def __init__(
        self,
        app: ASGIApp,
        metrics: Metrics,
        refuse: Callable[[str, OpwireError], Response] = error_response,
    ) -> None:
        self._app, self._metrics, self._refuse = app, metrics, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, state = perf_counter(), CLIENT_CLOSED, scope["state"]

        async def send_with_id(message: Message) -> None:
            nonlocal status
            await _free_garbage(context)  # First, so that the caller's next request has room.
            has_left = state["connection"].is_lost or "is_abandoned" in state
            if message["type"] == "http.response.start" and not has_left:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", context.id.encode())]
            await send(message)

        with RequestContext() as context:
            state["context"] = context
            state["connection"].contexts.add(context)
            try:
                if error := await self._attempt(scope, receive, send_with_id, context):
                    await self._refuse(scope["path"], error)(scope, receive, send_with_id)
            finally:
                state["connection"].contexts.discard(context)
                await _free_garbage(context)

        seconds = perf_counter() - started
        self._metrics.count(getattr(scope.get("route"), "name", "other"), status, context, seconds)
        logs.record(
            logging.INFO,
            id=context.id,
            tenant=context.tenant or None,
            method=scope["method"],
            path=scope["path"][:_LOGGED_CHARACTERS],
            status=status,
            code=error and error.code,
            ms=round(1000 * seconds, 3),
        )

    async def _attempt(
        self, scope: Scope, receive: Receive, send: Send, context: RequestContext
    ) -> OpwireError | None:
        if refusal := scope["state"].get("refusal"):  # A stream's message that is not to be run.
            return refusal  # type: ignore[no-any-return]
        try:
            await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # uvicorn cancels requests that outlast a shutdown.
            return UnavailableError("the server is shutting down")
        except OpwireError as error:
            return error.copy()
        except MemoryError:
            return OutOfMemoryError("the server has no room for this request")
        except Exception as bug:
            return logs.report_bug(bug, context.id)
        return None


async def _free_garbage(context: RequestContext) -> None:
    if context.garbage:
        await asyncio.to_thread(free_in_steps, context.garbage)
