"""The ASGI application."""

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

import opwire
from opwire import NotFoundError
from opwire.errors import excerpt, suggest
from opwire_service.executor import Executor
from opwire_service.http.guard import guarded
from opwire_service.http.openapi import SECURITY_SCHEMES
from opwire_service.http.problems import Problems, refusal
from opwire_service.http.routes import ROUTERS
from opwire_service.settings import ServerSettings


def create_app(executor: Executor, settings: ServerSettings) -> ASGIApp:
    api = FastAPI(
        title="opwire",
        summary="Run tensor ops on this machine.",
        version=opwire.__version__,
        routes=[route for router in ROUTERS for route in router.routes],
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_oauth2_redirect_url=None,
        exception_handlers={HTTPException: _no_route},
    )
    api.state.executor = executor
    api.openapi().setdefault("components", {})["securitySchemes"] = SECURITY_SCHEMES
    api.add_middleware(guarded, settings)
    api.add_middleware(Problems)
    return api


async def _no_route(request: Request, error: HTTPException) -> Response:
    path = request.scope["path"]
    if allowed := (error.headers or {}).get("Allow"):
        detail = f"{excerpt(path)}: expected the method {allowed}, got {request.method}"
    else:
        nearest = suggest(path, request.app.openapi()["paths"])
        detail = f"no route is at {excerpt(path)}{nearest or '; /docs lists them all'}"
    return refusal(NotFoundError(detail), error.status_code, error.headers)
