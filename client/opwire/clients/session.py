"""The implementation that `Client` and `AsyncClient` share. `Client` documents each method."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from opwire.clients import closing, named_graphs
from opwire.clients.keeping import Delivery, Keep
from opwire.clients.profile import Profile
from opwire.clients.run_arguments import Bindings, Fetches, Run
from opwire.clients.runs import Runner
from opwire.clients.transport import Request, Route, Transport, are_large
from opwire.clients.workspace import Workspace
from opwire.core.convert import SupportsArray, TensorLike, typed
from opwire.core.errors import InvalidArgumentError, OpwireError, from_problem
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.graph.graph import Graph
from opwire.graph.variable import Variable
from opwire.ops.api.op import Op, Out


class Session:
    """`blocking` is a transport that needs no event loop. For `Client` it is `transport` itself.

    `renewing` makes a transport for renewing the lease. It is None for an embedded service.
    """

    def __init__(
        self,
        workspace: str | None,
        transport: Transport,
        blocking: Transport,
        renewing: Callable[[], Transport] | None,
    ) -> None:
        self._transports, self._is_embedded = {transport, blocking}, renewing is None
        self._workspace = Workspace(workspace, transport, blocking, renewing)
        self._runner = Runner(self._workspace, may_block=transport is blocking)

    @property
    def workspace(self) -> str:
        return self._workspace.name

    async def execute(self, op: Op, *, out: Out = None, keep: Keep = False) -> Any:
        delivery = Delivery(self._workspace, op, out, keep)
        request = Request(Route.EXECUTE, delivery.descriptor, writes=delivery.writes)
        request.binds, request.creates = delivery.binds, delivery.creates
        request.has_large_reply = are_large(delivery.fetched)
        reply = await self._workspace.send(request)
        return delivery.deliver(delivery.receive(reply.document["outputs"], reply))

    async def execute_many(
        self, ops: Iterable[Op], *, keep: bool = False, return_exceptions: bool = False
    ) -> list[Any]:
        deliveries = [Delivery(self._workspace, op, keep=keep) for op in ops]
        document = {"requests": [delivery.descriptor for delivery in deliveries]}
        writes = any(delivery.writes for delivery in deliveries)
        binds = [handle for delivery in deliveries for handle in delivery.binds]
        creates = [name for delivery in deliveries for name in delivery.creates]
        request = Request(Route.BATCH, document, writes=writes, binds=binds, creates=creates)
        request.has_large_reply = are_large([y for each in deliveries for y in each.fetched])
        reply = await self._workspace.send(request)
        outcomes = [
            from_problem(result["error"])
            if "error" in result
            else delivery.receive(result["outputs"], reply)
            for delivery, result in zip(deliveries, reply.document["results"], strict=True)
        ]
        for index, outcome in enumerate([] if return_exceptions else outcomes):
            if isinstance(outcome, OpwireError):
                self._workspace.scratch.drop(creates)
                outcome.add_note(f"The op was at index {index} of the batch.")
                raise outcome
        return [
            outcome if isinstance(outcome, OpwireError) else delivery.deliver(outcome)
            for delivery, outcome in zip(deliveries, outcomes, strict=True)
        ]

    async def run(
        self,
        fetches: Fetches = (),
        feeds: Bindings = None,
        updates: Bindings = None,
        *,
        graph: Graph | str | None = None,
        keep: Keep = False,
    ) -> Any:
        listed = fetches if isinstance(fetches, list | tuple) else [fetches]
        if not isinstance(graph, str):
            outputs: Any = await self._runner.run(Run.checked(listed, feeds, updates, graph), keep)
        elif updates:
            raise InvalidArgumentError("updates: a registered graph has no variables to update")
        else:
            outputs = await named_graphs.run(self._workspace, graph, listed, feeds, keep)
        return outputs if listed is fetches else outputs[0]

    async def profile(
        self,
        fetches: Fetches,
        feeds: Bindings = None,
        *,
        graph: Graph | str | None = None,
        warm_up: int = 2,
    ) -> Profile:
        listed = fetches if isinstance(fetches, list | tuple) else [fetches]
        if isinstance(graph, str):
            return await named_graphs.profile(self._workspace, graph, listed, feeds, warm_up)
        run = Run.checked(listed, feeds, {}, graph)
        for _ in range(warm_up):
            await self._runner.run(run, False)
        return await self._runner.profile(run)

    async def register(
        self,
        graph: Graph,
        name: str,
        fetch: Sequence[Variable | str] | None = None,
        *,
        shared: bool = False,
        max_batch: int | None = None,
    ) -> None:
        options: dict[str, Any] = {"shared": shared} if shared else {}
        if max_batch is not None:
            options["max_batch"] = max_batch
        await self._runner.register(graph, name, fetch, options)

    async def unregister(self, name: str) -> None:
        await self._workspace.send(self._workspace.about_graph(Route.DELETE_GRAPH, name))

    async def put(self, tensor: TensorLike, name: str | None = None) -> RemoteTensor:
        return await self._workspace.upload(typed(tensor), name)

    async def get(self, tensor: RemoteTensor | SupportsArray | str) -> Array:
        if hasattr(tensor, "__opwire_tensor__"):  # A lazy array.
            return np.asarray(tensor)
        return await self._workspace.download(tensor)  # type: ignore[arg-type]

    async def tensor(self, name: str) -> RemoteTensor:
        name = self._workspace.name_of(name)
        request = Request(Route.GET_TENSOR, name=name, query={"data": "false"})
        reply = await self._workspace.send(request)
        return self._workspace.bound(reply.document, reply)

    async def tensors(self) -> dict[str, RemoteTensor]:
        reply = await self._workspace.send(Request(Route.LIST_TENSORS))
        nodes = reply.document["tensors"]
        return {node["ref"]: self._workspace.bound(node, reply) for node in nodes}

    async def delete(self, tensor: RemoteTensor | str) -> None:
        name = self._workspace.name_of(tensor)
        await self._workspace.send(Request(Route.DELETE_TENSOR, name=name, writes=True))

    async def delete_workspace(self) -> None:
        await self._workspace.send(Request(Route.DELETE_WORKSPACE, writes=True))

    async def info(self) -> dict[str, Any]:
        return dict((await self._workspace.send(Request(Route.INFO))).document)

    async def aclose(self) -> None:
        try:
            await closing.close(self._workspace)
        finally:
            self._runner.forget_graphs()
            # Closing an embedded service would destroy the retained values.
            if not (self._is_embedded and self._workspace.retained):
                for transport in self._transports:
                    await transport.close()
