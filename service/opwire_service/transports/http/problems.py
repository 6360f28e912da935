"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from starlette.responses import Response

from opwire import OpwireError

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
    "storage_failed": 507,
}
# RFC 9110's names, which Python has only from 3.13.
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}
_HEADERS = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "overloaded": {"Retry-After": "1"},
    "unavailable": {"Retry-After": "1"},
}


def problem(error: OpwireError, status: int | None = None) -> dict[str, Any]:
    status = status or STATUSES[error.code]
    return {
        "type": "about:blank",
        "title": _TITLES.get(status) or HTTPStatus(status).phrase,
        "status": status,
        **error.problem,
    }


def error_response(
    path: str,
    error: OpwireError,
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    """The response for an error. Under /v2 it has the Open Inference Protocol's form."""
    document = problem(error, status)
    headers = headers or _HEADERS.get(error.code)
    if path == "/v2" or path.startswith("/v2/"):
        status = 400 if error.code == "invalid_argument" else document["status"]
        text = orjson.dumps({"error": error.detail, "code": error.code})
        return Response(text, status, headers, "application/json")
    return Response(orjson.dumps(document), document["status"], headers, MEDIA_TYPE)
