"""From an HTTP request to a call on the service, and from its answer to a response."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any

import xxhash
from starlette.requests import Request
from starlette.responses import Response

from opwire import DeadlineExceededError
from opwire.core.errors import Naming, mismatch
from opwire.core.names import checked_token
from opwire_service.config.limits import Limits
from opwire_service.handlers.call import Call
from opwire_service.scheduling.context import RequestContext
from opwire_service.service import Service
from opwire_service.transports.http.bodies import SMALL_BYTES, Body, Reserve, read_body
from opwire_service.transports.http.replies import JSON, ReplyFormat, format_for, is_quick_to_encode
from opwire_service.workspaces.idempotency import Idempotency

_MAX_TIMEOUT = 1e6  # Seconds. The event loop's timers have a limit.


async def serve(
    request: Request,
    method: Callable[[Service, Call], Awaitable[Any]],
    *,
    has_data: bool = False,
    read: Callable[[Request, Limits, Reserve], Awaitable[Body]] | None = read_body,
    form: ReplyFormat = JSON,
    is_queued: bool = True,
) -> Response:
    """Handle one request. `has_data` means that the answer may hold tensors, so may be binary."""
    service: Service = request.app.state.service
    scope, limits = request.scope, service.limits
    context: RequestContext = scope["state"]["context"]
    headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
    form = format_for(headers.get("accept", "")) if has_data else form
    workspace = _token("Opwire-Workspace", headers.get("opwire-workspace", "default"), limits)
    lease = _token("Opwire-Lease", given, limits) if (given := headers.get("opwire-lease")) else ""
    free = headers["opwire-free"].replace(" ", "").split(",") if "opwire-free" in headers else ()
    timeout = _seconds(headers["opwire-timeout"]) if "opwire-timeout" in headers else _MAX_TIMEOUT

    with service.receive(context, workspace, free, lease, is_queued=is_queued) as call:
        call.name, call.reply_bytes = scope["path_params"].get("name", ""), form.bytes_per_element
        if scope["query_string"]:
            call.query = request.query_params
        body = None
        if read and scope["method"] in ("POST", "PUT"):
            body = await read(request, limits, call.reserve)
            call.buffers, call.is_small = body.buffers, len(body.text) <= SMALL_BYTES
        timer = time_limit(context, timeout, "Opwire-Timeout")
        try:
            decode = partial(_decode, call, body, headers.get("idempotency-key"), request, limits)
            if call.is_small:
                decode()
            else:
                await service.dispatcher.offload(decode, context)
            answer = await method(service, call)
        finally:
            timer.cancel()

        answered, encode = perf_counter(), partial(form.respond, answer)
        if call.is_small and is_quick_to_encode(answer, form):
            response = encode()
        else:  # Use a new context that cannot be cancelled, since any write has been committed.
            response = await service.dispatcher.offload(encode, RequestContext(context.tenant))

    context.add_time("encode", perf_counter() - answered)
    timings = [f"{stage};dur={1000 * seconds:.3f}" for stage, seconds in context.seconds.items()]
    response.raw_headers += [
        (b"server-timing", ", ".join(timings).encode()),
        (b"opwire-epoch", service.workspace_store.epoch.encode()),
    ]
    return response


def _decode(
    call: Call, body: Body | None, key: str | None, request: Request, limits: Limits
) -> None:
    started = perf_counter()
    if body is not None:
        call.document = body.parse(limits, call.reserve, call.context.garbage)
    if key is not None:
        own = call.workspace.name, _token("Idempotency-Key", key, limits)
        call.idempotency = Idempotency(own, _fingerprint(request, body))
    call.context.add_time("decode", perf_counter() - started)


def _fingerprint(request: Request, body: Body | None) -> str:
    """A hash of the request. A collision could harm only its own tenant, so a fast hash will do."""
    digest = xxhash.xxh3_128(f"{request.method} {request.scope['path']}\n".encode())
    if request.scope["query_string"] and (other := request.query_params.get("workspace")):
        digest.update(f"in {other!r}\n".encode())
    for part in body or ():
        digest.update(b"%d\n" % len(part or b""))
        digest.update(part or b"")
    return digest.hexdigest()


def _token(header: str, value: str, limits: Limits) -> str:
    with Naming(header):
        return checked_token(limits.name(value))


def _seconds(text: str) -> float:
    seconds = math.nan
    with suppress(ValueError):
        seconds = float(text)
    if not seconds >= 0:
        raise mismatch("a number of seconds", text).within("Opwire-Timeout")
    return seconds


def time_limit(context: RequestContext, seconds: float, source: str) -> asyncio.TimerHandle:
    """Cancel the request after `seconds`. Cancel the returned timer to prevent that."""

    def time_out() -> None:
        context.cancel(DeadlineExceededError(f"the {seconds:g} s of {source} have passed"))

    if not seconds:
        time_out()
    return asyncio.get_running_loop().call_later(min(seconds, _MAX_TIMEOUT), time_out)
