"""From an HTTP request to a call on the service, and from its answer to a response."""

from collections.abc import Awaitable, Callable
from functools import partial
from time import perf_counter
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from opwire.errors import Naming
from opwire.tensors.names import checked_token
from opwire_service.answers import weight
from opwire_service.http.bodies import Body, read_body
from opwire_service.http.replies import JSON, form_for
from opwire_service.service import Call, Service

# Coding less than this takes no longer than handing it to a thread would.
_SMALL_BYTES = 1 << 14


async def serve(
    request: Request, method: Callable[[Service, Call], Awaitable[Any]], *, has_data: bool = False
) -> Response:
    """`has_data` says that the answer may hold tensors, and so may take the binary form."""
    service: Service = request.app.state.service
    scope = request.scope
    headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
    form = form_for(headers.get("accept", "")) if has_data else JSON
    name = _token("Opwire-Workspace", headers.get("opwire-workspace", "default"))
    free = headers["opwire-free"].replace(" ", "").split(",") if "opwire-free" in headers else ()

    with service.visit(name, free) as workspace:
        call = Call(workspace, scope["path_params"].get("name", ""))
        call.reply_bytes = form.bytes_per_element
        if scope["query_string"]:
            call.query = request.query_params
        body = None
        if scope["method"] in ("POST", "PUT"):
            body = await read_body(request, service.limits)
            call.buffers, call.is_small = body.buffers, len(body.text) <= _SMALL_BYTES
        decode = partial(_decode, call, body, headers.get("idempotency-key"), request)
        if call.is_small:
            decode()
        else:
            await service.pace.aside(decode)
        answer = await method(service, call)

    answered = perf_counter()
    encode = partial(form.respond, answer)
    is_small = call.is_small and weight(answer) <= _SMALL_BYTES
    response = encode() if is_small else await service.pace.aside(encode)
    call.seconds["encode"] = perf_counter() - answered
    timings = [f"{stage};dur={1000 * seconds:.3f}" for stage, seconds in call.seconds.items()]
    response.raw_headers += [
        (b"server-timing", ", ".join(timings).encode()),
        (b"opwire-epoch", service.epoch.encode()),
    ]
    return response


def _decode(call: Call, body: Body | None, key: str | None, request: Request) -> None:
    started = perf_counter()
    if body is not None:
        call.document = body.parse()
    if key is not None:
        fingerprint = hash((request.method, request.scope["path"], body and body.digest()))
        call.idempotency = _token("Idempotency-Key", key), fingerprint
    call.seconds["decode"] = perf_counter() - started


def _token(header: str, value: str) -> str:
    with Naming(header):
        return checked_token(value)
