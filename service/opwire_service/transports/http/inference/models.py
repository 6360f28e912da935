"""Serves each op and each registered graph as a model. A graph shadows an op of the same name."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import opwire
from opwire import InvalidArgumentError, NotFoundError, Op, OpwireError, Spec, TooLargeError
from opwire.core.errors import Naming, excerpt, mismatch
from opwire.core.names import PRIVATE
from opwire.core.spec import Tensor
from opwire.ir.signature import field_of
from opwire.ops.api import catalog, registry
from opwire.ops.api.build import build
from opwire.wire import json_text
from opwire_service.answers import Output
from opwire_service.handlers import lookup
from opwire_service.handlers.call import Call
from opwire_service.handlers.descriptors import read_op
from opwire_service.handlers.graphs import CheckedGraph
from opwire_service.handlers.resolver import Resolver
from opwire_service.service import Service
from opwire_service.transports.http.bodies import SMALL_BYTES
from opwire_service.transports.http.calls import time_limit
from opwire_service.transports.http.inference.messages import (
    Inference,
    read_inference,
    write_metadata,
)
from opwire_service.transports.http.replies import JSON
from opwire_service.transports.http.statistics import ModelStatistics
from opwire_service.workspaces.entries import EntryKind

SERVER = {
    "name": "opwire",
    "version": opwire.__version__,
    "extensions": ["binary_tensor_data", "parameters", "model_configuration", "statistics"],
}
_VERSION = "1"
# Parameters that Triton's and MLServer's clients add themselves. They are not an op's args.
_HINTS = frozenset({"timeout", "priority", "content_type", "headers"})

Model = CheckedGraph | type[Op]


async def ready(service: Service, call: Call) -> Any:
    await _find(service, call)
    return {"name": call.name, "ready": True}


async def metadata(service: Service, call: Call) -> Any:
    return await _describe(service, call, await _find(service, call))


async def _describe(service: Service, call: Call, model: Model) -> Any:
    def describe() -> Any:
        inputs, outputs = _ends(model)
        return {
            "name": call.name,
            "versions": [_VERSION],
            "platform": "opwire_graph" if isinstance(model, CheckedGraph) else "opwire_op",
            "inputs": [write_metadata(*entry) for entry in inputs.items()],
            "outputs": [write_metadata(*entry) for entry in outputs.items()],
        }

    return await service.dispatcher.offload(describe, call.context)


async def config(service: Service, call: Call) -> Any:
    """The metadata as Triton configures it, where a model that batches omits the first axis."""
    model = await _find(service, call)
    described = await _describe(service, call, model)
    max_batch = model.serving.get("max_batch", 0) if isinstance(model, CheckedGraph) else 0

    def port(name: str, datatype: str, shape: list[int]) -> Any:
        return {"name": name, "data_type": f"TYPE_{datatype}", "dims": shape[bool(max_batch) :]}

    return {
        "name": call.name,
        "platform": described["platform"],
        "backend": "opwire",
        "max_batch_size": max_batch,
        "input": [port(**each) for each in described["inputs"]],
        "output": [port(**each) for each in described["outputs"]],
    } | ({"dynamic_batching": {}} if max_batch else {})


async def index(service: Service, call: Call) -> Any:
    """The workspace's own graphs, and then those that are shared from elsewhere."""

    def listed() -> Any:
        with call.snapshot() as snapshot:
            own = [name for name in snapshot.all(EntryKind.GRAPHS) if name[0] != PRIVATE]
        shared = lookup.shared_graphs(call, service.tenants).items()
        names = sorted(own) + [n for n, found in shared if found.workspace is not call.workspace]
        return [{"name": name, "version": _VERSION, "state": "READY"} for name in names]

    call.is_small = False
    return await service.dispatcher.offload(listed, call.context)


async def statistics(figures: ModelStatistics, service: Service, call: Call) -> Any:
    """The caller's figures for one model, or with no name for each that it has called."""
    if call.name:
        await _find(service, call)
    names = [call.name] if call.name else sorted(figures.called(call))
    entries = [{"name": name, "version": _VERSION} | figures.of(call, name) for name in names]
    return {"model_stats": entries}


async def infer(figures: ModelStatistics, service: Service, call: Call) -> Any:
    if call.is_repeat:  # It gets its first reply, even if the graph has gone.
        return await _infer(service, call, await service.graph_named(call))
    model = await _find(service, call)
    with figures.counting(call):
        return await _infer(service, call, model)


async def _infer(service: Service, call: Call, model: Model | None) -> Any:
    read = partial(read_inference, call.document, call.buffers)
    request = read() if call.is_small else await service.dispatcher.offload(read, call.context)
    if not all(request.outputs.values() or [request.is_binary]):
        call.reply_bytes += JSON.bytes_per_element
    timer = time_limit(call.context, _seconds(request.parameters), "the parameter timeout")
    try:
        if isinstance(model, type):
            outputs = await _run_op(service, call, model, request)
        else:
            outputs = await _run_graph(service, call, request)
    finally:
        timer.cancel()
    entries = [
        {"name": name, "output": outputs[name], "is_binary": is_binary}
        for name, is_binary in (
            request.outputs or dict.fromkeys(outputs, request.is_binary)
        ).items()
    ]
    answer = {"model_name": call.name, "model_version": _VERSION, "outputs": entries}
    return answer if request.id is None else answer | {"id": request.id}


def without_version(path: str) -> str:
    """The model's name, without any `/versions/1`. Every model has only that version."""
    name, marker, version = path.rpartition("/versions/")
    check_version(version if marker else "")
    return name if marker else path


def check_version(version: str) -> None:
    if version not in ("", _VERSION):
        raise NotFoundError(f"expected the version {_VERSION}, got {excerpt(version)}")


async def _find(service: Service, call: Call) -> Model:
    if graph := await service.graph_named(call):
        return graph
    try:
        return registry.lookup(call.name)
    except OpwireError as error:
        place = f"the workspace {excerpt(call.workspace.name)} has no such graph"
        raise NotFoundError(f"{place}, and {error.detail}") from None


async def _run_op(
    service: Service, call: Call, op_class: type[Op], request: Inference
) -> dict[str, Output]:
    def make(resolver: Resolver) -> Op:
        args = {k: _arg(k, v) for k, v in request.parameters.items() if k not in _HINTS}
        tensors = request.inputs
        is_unnamed = len(tensors) == 1 and _takes_any_name(op_class, *tensors)
        op = build(
            call.name,
            [*tensors.values()],
            args,
            keys=None if is_unnamed else [*tensors],
            read=resolver.read,
            count=resolver.count_inner,
        )
        names = _numbered(op.specs)
        for name in request.outputs:
            if name not in names:
                raise mismatch(f"names from output0 to output{len(names) - 1}", name).within(
                    "outputs"
                )
        return op

    return _numbered((await service.execute_built(call, make))["outputs"])


def _takes_any_name(op_class: type[Op], name: str) -> bool:
    """Whether a lone input is the op's only required one, under a name that the op does not use."""
    signature = op_class.definition.signature
    required = [field for field in signature.inputs if field not in signature.optional]
    return len(required) == 1 and field_of(name) not in {*signature.inputs, *signature.attrs}


async def _run_graph(service: Service, call: Call, request: Inference) -> dict[str, Output]:
    for name in sorted(request.parameters.keys() - _HINTS):
        raise InvalidArgumentError(f"parameters: a graph takes no args, got {excerpt(name)}")
    call.document = {"tensors": request.inputs}
    if request.outputs:
        call.document["fetch"] = list(request.outputs)
    lone_feed = next(iter(request.inputs)) if len(request.inputs) == 1 else None
    outputs: dict[str, Output] = (await service.run_graph(call, lone_feed))["outputs"]
    return outputs


def _arg(name: str, value: Any) -> Any:
    """The protocol's parameters cannot be lists or objects, so those come as JSON strings."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with Naming("parameter", name):
            if len(value) > SMALL_BYTES:  # Far more than the longest list arg needs.
                raise TooLargeError(f"{len(value)} characters, past the limit of {SMALL_BYTES}")
            return json_text.parse(value.encode())
    return value


def _seconds(parameters: Mapping[str, Any]) -> float:
    """The `timeout` parameter in seconds. As in Triton, 0 means no limit."""
    microseconds = parameters.get("timeout", 0)
    if type(microseconds) not in (int, float) or not microseconds >= 0:
        raise mismatch("a number of microseconds", microseconds).within("timeout")
    return microseconds / 1e6 or math.inf


def _numbered(outputs: Any) -> dict[str, Any]:
    return {f"output{k}": output for k, output in enumerate(outputs)}


def _ends(model: Model) -> tuple[Mapping[str, Tensor], Mapping[str, Tensor]]:
    if isinstance(model, CheckedGraph):
        return model.needed_inputs(), model.ends()[1]
    return _signature(model)


def _signature(op_class: type[Op]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """An op's inputs and outputs. Metadata can state only one dtype and rank: its example's."""
    op = read_op(catalog.entry(op_class)["example"])
    inputs, outputs = (
        {name: Spec([None] * tensor.ndim, tensor.dtype) for name, tensor in tensors.items()}
        for tensors in (op.keyed_inputs, _numbered(op.specs))
    )
    return {**inputs}, {**outputs}
