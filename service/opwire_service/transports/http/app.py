"""The ASGI application."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

import opwire
from opwire import NotFoundError
from opwire.core.errors import excerpt, suggest
from opwire_service.config.keyring import Keyring
from opwire_service.config.settings import ServerSettings
from opwire_service.service import Service
from opwire_service.transports.http import docs
from opwire_service.transports.http.auth import with_auth
from opwire_service.transports.http.inference import routes as inference
from opwire_service.transports.http.metrics import Metrics
from opwire_service.transports.http.middleware import RequestMiddleware
from opwire_service.transports.http.openapi import COMPONENTS
from opwire_service.transports.http.problems import error_response
from opwire_service.transports.http.routes import ROUTERS, direct

_DIRECT_ROUTES: list[Any] = direct.routes


def create_app(
    service: Service, metrics: Metrics, keyring: Keyring, settings: ServerSettings
) -> ASGIApp:
    api = FastAPI(
        title="opwire",
        summary="Run tensor ops on this machine.",
        version=opwire.__version__,
        routes=[route for router in (*ROUTERS, inference.ROUTER) for route in router.routes]
        + docs.ROUTES,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_route},
    )
    api.state.service, api.state.metrics, api.state.keyring = service, metrics, keyring
    api.openapi()["components"] = COMPONENTS
    api.add_middleware(with_auth, keyring, settings)
    api.add_middleware(RequestMiddleware, metrics)
    guarded = RequestMiddleware(with_auth(_call_endpoint, keyring, settings), metrics)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        """Most routes go around FastAPI, whose layers take longer than a small op does."""
        if found := _direct_route(scope["method"], scope["path"]):
            scope["app"], (scope["route"], scope["path_params"]) = api, found
        await (guarded if found else api)(scope, receive, send)

    return app


async def _call_endpoint(scope: Scope, receive: Receive, send: Send) -> None:
    response = await scope["route"].endpoint(Request(scope, receive))
    await response(scope, receive, send)


def _direct_route(method: str, path: str) -> tuple[APIRoute, dict[str, str]] | None:
    for route in _DIRECT_ROUTES:
        if method in route.methods and (match := route.path_regex.match(path)):
            return route, match.groupdict()
    return None


async def _no_route(request: Request, error: HTTPException) -> Response:
    path = request.scope["path"]
    headers = {}
    # Starlette lists only one route's methods.
    if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        routes = [r for r in request.app.routes if r.matches(request.scope)[0] is Match.PARTIAL]
        allowed = headers["Allow"] = ", ".join(sorted({m for r in routes for m in r.methods}))
        detail = f"{excerpt(path)}: expected the method {allowed}, got {request.method}"
    else:
        nearest = suggest(path, request.app.openapi()["paths"])
        detail = f"no route is at {excerpt(path)}{nearest or '; /docs lists them all'}"
    return error_response(path, NotFoundError(detail), error.status_code, headers)
