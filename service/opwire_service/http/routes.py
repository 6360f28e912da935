"""The routes. Their docstrings are the text of the OpenAPI page."""

import asyncio
from collections.abc import Callable, Coroutine
from time import perf_counter
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Request, Response
from fastapi.routing import APIRoute

from opwire import OpwireError, UnavailableError
from opwire.clients.transport import Outcome
from opwire.declare import catalog, registry
from opwire.wire.tensors import write_spec
from opwire_service.descriptors import Entry, read_batch, read_entry, read_op
from opwire_service.executor import Executor
from opwire_service.http import openapi
from opwire_service.http.bodies import Body, read_body
from opwire_service.http.problems import refusal
from opwire_service.http.replies import Reply, form_for, json_response

T = TypeVar("T")

# Coding less than this takes no longer than handing it to a thread would.
_SMALL_BYTES = 1 << 14


class _Direct(APIRoute):
    """For an endpoint that takes only the request. It skips FastAPI's search for parameters."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


ops_router = APIRouter(route_class=_Direct, tags=["Run"])
router = APIRouter(responses={"default": {}})  # Or FastAPI would describe a 422 of its own.
ROUTERS = ops_router, router


@ops_router.post("/v1/execute", openapi_extra=openapi.EXECUTE)
async def execute(request: Request) -> Response:
    """Run one op."""

    def decode(body: Body) -> list[Entry]:
        return [read_entry(body.parse(), body.buffers)]

    def encode(reply: Reply, entries: list[Entry], outcomes: list[Outcome]) -> Response:
        if isinstance(outcomes[0], OpwireError):
            return refusal(outcomes[0])
        return reply.finish(reply.result(outcomes[0], entries[0].encoding))

    return await _run(request, decode, encode)


@ops_router.post("/v1/batch", openapi_extra=openapi.BATCH)
async def batch(request: Request) -> Response:
    """Run independent ops. Each result is a reply, or an object with an `error`."""

    def decode(body: Body) -> list[Entry]:
        return read_batch(body.parse(), body.buffers, _executor(request).limits)

    def encode(reply: Reply, entries: list[Entry], outcomes: list[Outcome]) -> Response:
        encodings = [entry.encoding for entry in entries]
        return reply.finish({"results": list(map(reply.result, outcomes, encodings))})

    return await _run(request, decode, encode)


@ops_router.post("/v1/validate", openapi_extra=openapi.VALIDATE)
async def validate(request: Request) -> Response:
    """Give the outputs' dtypes and shapes, and run nothing. The tensors need no data."""
    body = await read_body(request, _executor(request).limits)
    op = await _sized(body.size, lambda: read_op(body.parse(), body.buffers))
    return json_response({"outputs": list(map(write_spec, op.specs))})


@router.get("/v1/ops", tags=["Catalogue"], openapi_extra=openapi.OPS)
async def list_ops() -> Response:
    """List every op, with its inputs, args, aliases and an example."""
    return json_response({"ops": list(map(catalog.entry, registry.all_ops()))})


@router.get("/v1/ops/{name}", tags=["Catalogue"], openapi_extra=openapi.OP)
async def describe_op(name: Annotated[str, Path(openapi_examples=openapi.OP_NAME)]) -> Response:
    """Describe one op, found by its name, an alias or its class name."""
    return json_response(catalog.entry(registry.lookup(name)))


@router.get("/v1/info", tags=["Server"], openapi_extra=openapi.INFO)
async def info(request: Request) -> Response:
    """Give the version, the device and the limits."""
    return json_response(_executor(request).info())


@router.head("/health/live", include_in_schema=False)
@router.get("/health/live", tags=["Server"], openapi_extra=openapi.probe("live"))
async def live() -> Response:
    """Answer 200 for as long as the process serves requests."""
    return json_response({"status": "live"})


@router.head("/health/ready", include_in_schema=False)
@router.get("/health/ready", tags=["Server"], openapi_extra=openapi.probe("ready"))
async def ready(request: Request) -> Response:
    """Answer 200 once the float32 and float64 kernels are compiled, and 503 until then."""
    if not _executor(request).is_ready:
        raise UnavailableError("the kernels are still compiling")
    return json_response({"status": "ready"})


async def _run(
    request: Request,
    decode: Callable[[Body], list[Entry]],
    encode: Callable[[Reply, list[Entry], list[Outcome]], Response],
) -> Response:
    executor = _executor(request)
    reply = form_for(request.headers.get("accept", ""))(executor.backend.name)
    body = await read_body(request, executor.limits)

    started = perf_counter()
    entries = await _sized(body.size, decode, body)
    decoded = perf_counter()
    report = await executor.submit([entry.op for entry in entries], reply.bytes_per_element)
    computed = perf_counter()
    size = body.size + _bytes_in(report.outcomes)
    response = await _sized(size, encode, reply, entries, report.outcomes)

    stages = {
        "decode": decoded - started,
        "queue": computed - decoded - report.compute_seconds,
        "compute": report.compute_seconds,
        "encode": perf_counter() - computed,
    }
    timings = [f"{stage};dur={1000 * seconds:.3f}" for stage, seconds in stages.items()]
    response.raw_headers.append((b"server-timing", ", ".join(timings).encode()))
    return response


async def _sized(size: int, work: Callable[..., T], *args: Any) -> T:
    """Do small work at once, and keep the rest off the event loop."""
    return work(*args) if size <= _SMALL_BYTES else await asyncio.to_thread(work, *args)


def _bytes_in(outcomes: list[Outcome]) -> int:
    return sum([out.nbytes for outcome in outcomes if isinstance(outcome, list) for out in outcome])


def _executor(request: Request) -> Executor:
    executor: Executor = request.app.state.executor
    return executor
