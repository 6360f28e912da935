"""gRPC's methods, as an ASGI application behind the same guards as the HTTP routes."""

import math
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from opwire import MalformedRequestError, NotFoundError, OpwireError
from opwire.core.errors import excerpt, mismatch
from opwire_service.config.keyring import Keyring
from opwire_service.config.settings import ServerSettings
from opwire_service.handlers.call import Call
from opwire_service.service import Service
from opwire_service.transports.grpc import messages, schema
from opwire_service.transports.grpc.protobuf import Message
from opwire_service.transports.http import routes
from opwire_service.transports.http.auth import with_auth
from opwire_service.transports.http.bodies import Body
from opwire_service.transports.http.calls import serve, time_limit
from opwire_service.transports.http.inference import models
from opwire_service.transports.http.metrics import Metrics
from opwire_service.transports.http.middleware import RequestMiddleware

_SERVICE = "/inference.GRPCInferenceService/"
_TIMEOUT = re.compile(r"([0-9]{1,12})([HMSmun])")
_SECONDS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}

Endpoint = Callable[[Request], Awaitable[Response]]
Handler = Callable[[Service, Call], Awaitable[Any]]


class _Method(NamedTuple):
    name: str
    """Its route in the metrics."""
    endpoint: Endpoint
    needs_key: bool = True


def create_app(
    service: Service, metrics: Metrics, keyring: Keyring, settings: ServerSettings
) -> ASGIApp:
    holder = Starlette()  # Endpoints find the service in `request.app.state`.
    holder.state.service = service
    methods = {_SERVICE + name: method for name, method in _methods(metrics).items()}
    guarded = with_auth(_call_method, keyring, settings)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        method = methods.get(scope["path"], _UNKNOWN)
        scope["app"], scope["route"] = holder, method
        await (guarded if method.needs_key else _call_method)(scope, receive, send)

    return RequestMiddleware(app, metrics, messages.error_response)


def _methods(metrics: Metrics) -> dict[str, _Method]:
    infer = partial(models.infer, metrics.models)
    statistics = partial(models.statistics, metrics.models)
    return {
        "ServerLive": _Method("grpc_server_live", _probe(routes.live, schema.LIVE), False),
        "ServerReady": _Method("grpc_server_ready", _probe(routes.ready, schema.READY), False),
        "ServerMetadata": _Method("grpc_server_metadata", _server_metadata),
        "ModelReady": _Method("grpc_model_ready", _unary(_ready, schema.READY)),
        "ModelMetadata": _Method(
            "grpc_model_metadata", _unary(_named(models.metadata), schema.METADATA)
        ),
        "ModelInfer": _Method(
            "grpc_infer", _unary(_named(infer), schema.INFER_REPLY, messages.InferRequest)
        ),
        "ModelConfig": _Method("grpc_model_config", _unary(_named(_config), schema.CONFIG)),
        "ModelStatistics": _Method(
            "grpc_model_statistics", _unary(_named(statistics), schema.STATISTICS)
        ),
        "RepositoryIndex": _Method(
            "grpc_repository_index", _unary(_index, schema.INDEX, messages.Unread)
        ),
    }


async def _call_method(scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope, receive)
    if not scope["is_grpc"]:
        raise MalformedRequestError(f"expected a POST of {messages.MEDIA_TYPE} on the gRPC port")
    timer = time_limit(scope["state"]["context"], _seconds(request), "grpc-timeout")
    try:
        response = await scope["route"].endpoint(request)
    finally:
        timer.cancel()
    await response(scope, receive, send)


def _seconds(request: Request) -> float:
    if (text := request.headers.get("grpc-timeout")) is None:
        return math.inf
    if not (found := _TIMEOUT.fullmatch(text)):
        raise mismatch("digits and a unit, such as 100m", text).within("grpc-timeout")
    return int(found[1]) * _SECONDS[found[2]]


def _unary(handler: Handler, reply: Message, body: type[Body] = messages.ModelRequest) -> Endpoint:
    read, form = partial(messages.read_body, body), messages.reply_format(reply)
    return partial(serve, method=handler, read=read, form=form)


def _named(handler: Handler) -> Handler:
    """The model's name comes in the message, where /v2 has it in the path."""

    async def handle(service: Service, call: Call) -> Any:
        models.check_version(call.document.pop("model_version", ""))
        call.name = call.document.get("model_name", "")
        return await handler(service, call)

    return handle


def _probe(check: Endpoint, reply: Message) -> Endpoint:
    async def answer(request: Request) -> Response:
        try:
            await check(request)
        except OpwireError:
            return messages.respond(reply, {})
        return messages.respond(reply, dict.fromkeys(reply.by_name, True))

    return answer


async def _server_metadata(request: Request) -> Response:
    return messages.respond(schema.SERVER, models.SERVER)


async def _ready(service: Service, call: Call) -> Any:
    try:
        return await _named(models.ready)(service, call)
    except NotFoundError:
        return {"ready": False}


async def _config(service: Service, call: Call) -> Any:
    return {"config": await models.config(service, call)}


async def _index(service: Service, call: Call) -> Any:
    return {"models": await models.index(service, call)}


async def _unimplemented(request: Request) -> Response:
    path = request.scope["path"]
    error = NotFoundError(f"opwire does not serve the method {excerpt(path.rpartition('/')[2])}")
    return messages.error_response(path, error, messages.UNIMPLEMENTED)


_UNKNOWN = _Method("other", _unimplemented)
