"""The routes. Their docstrings are the text of the OpenAPI page."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from opwire_service.handlers.call import Call
from opwire_service.service import Service
from opwire_service.transports.http import routes
from opwire_service.transports.http.calls import serve
from opwire_service.transports.http.inference import messages, models, openapi
from opwire_service.transports.http.replies import json_response

ROUTER = APIRouter(
    prefix="/v2",
    tags=["Open Inference Protocol"],
    route_class=routes.DirectRoute,
    generate_unique_id_function=routes.operation_id,
)


@ROUTER.get("", openapi_extra=openapi.SERVER)
async def server_metadata(request: Request) -> Response:
    """Give the server's name, version and extensions."""
    return json_response(models.SERVER)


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
    run, form = partial(models.infer, _figures(request)), messages.reply_format(request)
    return await _serve(request, run, read=messages.read_body, form=form)


@ROUTER.post("/repository/index", openapi_extra=openapi.INDEX)
async def repository_index(request: Request) -> Response:
    """List the graphs that the caller may run."""
    return await serve(request, models.index, read=None)


@ROUTER.get("/models/stats", openapi_extra=openapi.ALL_STATISTICS)
async def all_statistics(request: Request) -> Response:
    """Count and time the caller's calls of each model."""
    return await serve(request, partial(models.statistics, _figures(request)))


@ROUTER.get("/models/{name:path}/stats", openapi_extra=openapi.STATISTICS)
async def model_statistics(request: Request) -> Response:
    """Count and time the caller's calls of one model."""
    return await _serve(request, partial(models.statistics, _figures(request)))


@ROUTER.get("/models/{name:path}/config", openapi_extra=openapi.CONFIG)
async def model_config(request: Request) -> Response:
    """Give a model's inputs and outputs, in the form of Triton's model configuration."""
    return await _serve(request, models.config)


@ROUTER.get("/models/{name:path}/ready", openapi_extra=openapi.READY)
async def model_ready(request: Request) -> Response:
    """Answer 200 if the name is an op's or a registered graph's."""
    return await _serve(request, models.ready)


@ROUTER.get("/models/{name:path}", openapi_extra=openapi.MODEL)
async def model_metadata(request: Request) -> Response:
    """Give a model's inputs and outputs. An op's dtypes and ranks are only those of its example."""
    return await _serve(request, models.metadata)


def _figures(request: Request) -> Any:
    return request.app.state.metrics.models


async def _serve(
    request: Request, method: Callable[[Service, Call], Awaitable[Any]], **options: Any
) -> Response:
    path = request.scope["path_params"]
    path["name"] = models.without_version(path["name"])
    return await serve(request, method, **options)
