"""The routes. Their docstrings are the text of the OpenAPI page."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, Request, Response

import opwire
from opwire_service.handlers.call import Call
from opwire_service.service import Service
from opwire_service.transports.http import routes
from opwire_service.transports.http.calls import serve
from opwire_service.transports.http.inference import messages, models, openapi
from opwire_service.transports.http.replies import json_response

ROUTER = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], route_class=routes.DirectRoute)


@ROUTER.get("", openapi_extra=openapi.SERVER)
async def server_metadata(request: Request) -> Response:
    """Give the server's name, version and extensions."""
    extensions = ["binary_tensor_data", "parameters"]
    return json_response(
        {"name": "opwire", "version": opwire.__version__, "extensions": extensions}
    )


@ROUTER.get("/health/live", openapi_extra=openapi.probe("live"))
async def server_live(request: Request) -> Response:
    """Answer as /health/live does."""
    await routes.live(request)
    return json_response({"live": True})


@ROUTER.get("/health/ready", openapi_extra=openapi.probe("ready"))
async def server_ready(request: Request) -> Response:
    """Answer as /health/ready does."""
    await routes.ready(request)
    return json_response({"live": True, "ready": True})


@ROUTER.post("/models/{name:path}/infer", openapi_extra=openapi.INFER)
async def infer(request: Request) -> Response:
    """Run an op or a registered graph."""
    return await _serve(request, models.infer, read=messages.read_body, form=messages.REPLY)


@ROUTER.get("/models/{name:path}/ready", openapi_extra=openapi.READY)
async def model_ready(request: Request) -> Response:
    """Answer 200 if the name is an op's or a registered graph's."""
    return await _serve(request, models.ready)


@ROUTER.get("/models/{name:path}", openapi_extra=openapi.MODEL)
async def model_metadata(request: Request) -> Response:
    """Give a model's inputs and outputs. An op's dtypes and ranks are only those of its example."""
    return await _serve(request, models.metadata)


async def _serve(
    request: Request, method: Callable[[Service, Call], Awaitable[Any]], **options: Any
) -> Response:
    path = request.scope["path_params"]
    path["name"] = models.without_version(path["name"])
    return await serve(request, method, **options)
