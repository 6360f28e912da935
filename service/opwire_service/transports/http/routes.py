"""The routes. Their docstrings are the text of the OpenAPI page."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import Annotated, Any

import prometheus_client
from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute

from opwire import UnavailableError
from opwire.ops.api import catalog, registry
from opwire.wire import json_text
from opwire_service.handlers.call import Call
from opwire_service.service import Service
from opwire_service.transports.http import openapi
from opwire_service.transports.http.calls import serve
from opwire_service.transports.http.handshake import open_stream
from opwire_service.transports.http.replies import json_response


class DirectRoute(APIRoute):
    """A route whose endpoint takes only the request, so that FastAPI has no parameters to parse."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


def operation_id(route: APIRoute) -> str:
    """A generated client's name for the route. FastAPI's own would spell out the whole path."""
    return route.name


direct = APIRouter(route_class=DirectRoute, generate_unique_id_function=operation_id)
# Without a default response, FastAPI would describe a 422 of its own.
router = APIRouter(responses={"default": {}}, generate_unique_id_function=operation_id)
ROUTERS = direct, router


@direct.post("/v1/execute", tags=["Run"], openapi_extra=openapi.EXECUTE)
async def execute(request: Request) -> Response:
    """Run one op."""
    return await serve(request, Service.execute, has_data=True)


@direct.post("/v1/batch", tags=["Run"], openapi_extra=openapi.BATCH)
async def batch(request: Request) -> Response:
    """Run independent ops. Each result is a reply, or an object with an `error`."""
    return await serve(request, Service.batch, has_data=True)


@direct.post("/v1/run", tags=["Run"], openapi_extra=openapi.RUN)
async def run(request: Request) -> Response:
    """Run a graph."""
    return await serve(request, Service.run, has_data=True)


@direct.post("/v1/graphs/{name:path}/run", tags=["Run"], openapi_extra=openapi.RUN_GRAPH)
async def run_graph(request: Request) -> Response:
    """Run a registered graph."""
    return await serve(request, Service.run_graph, has_data=True)


@direct.post("/v1/validate", tags=["Run"], openapi_extra=openapi.VALIDATE)
async def validate(request: Request) -> Response:
    """Give the outputs' dtypes and shapes, and run nothing. The tensors need no data."""
    return await serve(request, Service.validate)


@direct.get("/v1/stream", include_in_schema=False)  # OpenAPI cannot describe a WebSocket.
async def stream(request: Request) -> Response:
    """Open a WebSocket that carries many requests at once, each more cheaply than HTTP does."""
    return open_stream(request)


@direct.get("/v1/tensors", tags=["Workspace"], openapi_extra=openapi.LIST_TENSORS)
async def list_tensors(request: Request) -> Response:
    """List the resident tensors."""
    return await serve(request, Service.list_tensors)


@direct.put("/v1/tensors/{name:path}", tags=["Workspace"], openapi_extra=openapi.PUT_TENSOR)
async def put_tensor(request: Request) -> Response:
    """Bind a name to a tensor, which stays on the device."""
    return await serve(request, Service.put_tensor)


@direct.get("/v1/tensors/{name:path}", tags=["Workspace"], openapi_extra=openapi.GET_TENSOR)
async def get_tensor(request: Request) -> Response:
    """Give a resident tensor, or with `data=false` only its dtype and shape."""
    return await serve(request, Service.get_tensor, has_data=True)


@direct.delete(
    "/v1/tensors/{name:path}",
    status_code=204,
    tags=["Workspace"],
    openapi_extra=openapi.DELETE_TENSOR,
)
async def delete_tensor(request: Request) -> Response:
    """Free a resident tensor."""
    return await serve(request, Service.delete_tensor)


@direct.get("/v1/graphs", tags=["Workspace"], openapi_extra=openapi.LIST_GRAPHS)
async def list_graphs(request: Request) -> Response:
    """List the registered graphs."""
    return await serve(request, Service.list_graphs)


@direct.put("/v1/graphs/{name:path}", tags=["Workspace"], openapi_extra=openapi.PUT_GRAPH)
async def put_graph(request: Request) -> Response:
    """Check a graph, and register it under a name."""
    return await serve(request, Service.put_graph)


@direct.get("/v1/graphs/{name:path}", tags=["Workspace"], openapi_extra=openapi.GET_GRAPH)
async def get_graph(request: Request) -> Response:
    """Give a registered graph's placeholders, refs and values."""
    return await serve(request, Service.get_graph)


@direct.delete(
    "/v1/graphs/{name:path}",
    status_code=204,
    tags=["Workspace"],
    openapi_extra=openapi.DELETE_GRAPH,
)
async def delete_graph(request: Request) -> Response:
    """Free a registered graph."""
    return await serve(request, Service.delete_graph)


@direct.get("/v1/workspaces", tags=["Workspace"], openapi_extra=openapi.LIST_WORKSPACES)
async def list_workspaces(request: Request) -> Response:
    """List the caller's workspaces with what they hold, and the graphs that others share."""
    return await serve(request, Service.list_workspaces)


@direct.delete(
    "/v1/workspace", status_code=204, tags=["Workspace"], openapi_extra=openapi.DELETE_WORKSPACE
)
async def delete_workspace(request: Request) -> Response:
    """Free all that the workspace holds."""
    return await serve(request, Service.delete_workspace)


@direct.post("/v1/lease", tags=["Workspace"], openapi_extra=openapi.RENEW_LEASE)
async def renew_lease(request: Request) -> Response:
    """Keep the caller's scratch for `seconds` more. A full queue does not hold this up."""
    return await serve(request, Service.renew_lease, read=None, is_queued=False)


@direct.delete("/v1/lease", status_code=204, tags=["Workspace"], openapi_extra=openapi.END_LEASE)
async def end_lease(request: Request) -> Response:
    """Free the names that start with `~` and were bound under the caller's lease."""
    return await serve(request, Service.end_lease, is_queued=False)


@direct.get("/v1/info", tags=["Server"], openapi_extra=openapi.INFO)
async def info(request: Request) -> Response:
    """Give the version, the device, the limits and the load. An operator also gets any workers."""

    async def describe(service: Service, call: Call) -> Any:
        is_operator, about = _is_operator(request), await service.info(call)
        load = request.app.state.metrics.load(None if is_operator else call.tenant.name)
        load["waiting"] = max(load["waiting"] - 1, 0)  # Leave out this request.
        about |= {"tenant": call.tenant.name, "is_operator": is_operator, "load": load}
        return about if is_operator else about | {"workers": []}

    return await serve(request, describe, is_queued=False)


@router.get("/v1/ops", tags=["Catalogue"], openapi_extra=openapi.OPS)
async def list_ops() -> Response:
    """List every op, with its inputs, args, aliases and an example."""
    return Response(_catalogue(), media_type="application/json")


@router.get("/v1/ops/{name}", tags=["Catalogue"], openapi_extra=openapi.OP)
async def describe_op(name: Annotated[str, Path(openapi_examples=openapi.OP_NAME)]) -> Response:
    """Describe one op, found by its name, an alias or its class name."""
    return json_response(catalog.entry(registry.lookup(name)))


@router.get(
    "/metrics", tags=["Server"], response_class=PlainTextResponse, openapi_extra=openapi.METRICS
)
async def metrics(request: Request) -> Response:
    """Give the caller's own metrics, or to an operator the whole server's, for Prometheus."""
    metrics, tenant = request.app.state.metrics, request.state.context.tenant
    text = metrics.text(None if _is_operator(request) else tenant)
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)


@router.head("/health/live", include_in_schema=False)
@router.get("/health/live", tags=["Server"], openapi_extra=openapi.probe("live"))
async def live(request: Request) -> Response:
    """Answer 200, unless the device has failed and the process must restart."""
    if failure := request.app.state.service.executor.failure:
        raise UnavailableError(failure.detail)
    return json_response({"status": "live"})


@router.head("/health/ready", include_in_schema=False)
@router.get("/health/ready", tags=["Server"], openapi_extra=openapi.probe("ready"))
async def ready(request: Request) -> Response:
    """Answer 200 while the kernels are compiled, or a cluster has workers, until shutdown."""
    service: Service = request.app.state.service
    service.check_open()
    if awaited := service.executor.not_ready_reason:
        raise UnavailableError(awaited)
    return json_response({"status": "ready"})


def _is_operator(request: Request) -> bool:
    return bool(request.app.state.keyring.is_operator(request.state.context.tenant))


@cache
def _catalogue() -> bytes:
    return json_text.dump({"ops": list(map(catalog.entry, registry.all_ops()))})
