"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from opwire import OpwireError, OutOfMemoryError
from opwire_service.execution.executor import report_bug

MEDIA_TYPE = "application/problem+json"

STATUSES = {
    "malformed_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "unknown_op": 404,
    "not_found": 404,
    "gone": 410,
    "too_large": 413,
    "invalid_argument": 422,
    "internal": 500,
    "overloaded": 503,
    "unavailable": 503,
    "deadline_exceeded": 504,
    "out_of_memory": 507,
}
# RFC 9110's names, which Python has only from 3.13.
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}
_HEADERS = {"unauthorized": {"WWW-Authenticate": "Bearer"}, "overloaded": {"Retry-After": "1"}}


def problem(error: OpwireError, status: int | None = None) -> dict[str, Any]:
    status = status or STATUSES[error.code]
    return {
        "type": "about:blank",
        "title": _TITLES.get(status) or HTTPStatus(status).phrase,
        "status": status,
        **error.problem,
    }


def refusal(
    error: OpwireError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    document = problem(error, status)
    headers = headers or _HEADERS.get(error.code)
    return Response(orjson.dumps(document), document["status"], headers, MEDIA_TYPE)


class Problems:
    """Middleware that answers for whatever is raised inside it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            return await self._app(scope, receive, send)
        except ClientDisconnect:
            return None
        except OpwireError as error:
            response = refusal(error)
        except MemoryError:
            response = refusal(OutOfMemoryError("the server has no room for this request"))
        except Exception as bug:
            response = refusal(report_bug(bug))
        return await response(scope, receive, send)
