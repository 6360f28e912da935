"""A client's side of its workspace: the handles it has returned, and the names it may free."""

import gc
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from opwire.clients.lease import Lease
from opwire.clients.scratch import FREED_PER_REQUEST, Scratch
from opwire.clients.transport import Reply, Request, Route, Transport, are_large, run_to_end
from opwire.core.errors import (
    GoneError,
    InvalidArgumentError,
    Naming,
    OpwireError,
    TooLargeError,
    UnavailableError,
)
from opwire.core.names import DEFAULT_WORKSPACE, PRIVATE, checked_name, checked_token, private_name
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array, Spec, Tensor
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.wire.tensors import read_tensor, write_spec

_workspaces = weakref.WeakValueDictionary[int, "Workspace"]()


class Workspace:
    """`blocking` is the transport for `RemoteTensor.numpy`, which cannot be awaited."""

    def __init__(
        self,
        name: str | None,
        transport: Transport,
        blocking: Transport,
        renewing: Callable[[], Transport] | None,
    ) -> None:
        self._is_private = name is None
        with Naming("workspace"):
            self.name = private_name() if name is None else checked_token(name)
        self.address = f"{transport.address} {self.name}"
        self.is_closed = False
        self._transport, self._blocking = transport, blocking
        self._handles = weakref.WeakValueDictionary[str, RemoteTensor]()
        self._graphs = weakref.WeakValueDictionary[int, Graph]()
        self.retained = weakref.WeakValueDictionary[str, RemoteTensor]()
        """The scratch that stays readable after the client closes."""
        self.missing: dict[str, OpwireError] = {}
        """The error to raise for each graph value that was already gone at closing."""
        self.may_block = transport is blocking
        self.client: Callable[[], Any] = lambda: None
        """A weak reference to its `Client`."""
        self.extensions: dict[type, Any] = {}
        """What the layers above keep for each client, by its type."""
        self.behind_arrays = weakref.WeakValueDictionary[str, RemoteTensor]()
        """The tensors that hold the elements of `opwire.array`'s arrays."""
        self.scratch = Scratch()
        self._lease = Lease(self.name, self.scratch, renewing, self._variables)
        weakref.finalize(self, self._lease.stop).atexit = False
        _workspaces[id(self)] = self

    async def send(self, request: Request) -> Reply:
        if self.is_closed:
            raise UnavailableError("the client is closed")
        if request.writes:
            self._lease.hold()
            request.lease = self._lease_for(request.binds)
        try:
            return await self._send_or_make_room(request)
        except BaseException as error:
            request.may_have_run |= not isinstance(error, OpwireError)
            self.scratch.drop(request.creates)
            if request.may_have_run and request.creates:
                self.scratch.note_unanswered(request.creates)
                self._lease.renew_soon()
            raise

    def about_graph(self, route: Route, name: str, document: Any = None) -> Request:
        """A write about a registered graph. A private workspace leaves those to `default`."""
        is_here = checked_name(name).startswith(PRIVATE) or not self._is_private
        query = None if is_here else {"workspace": DEFAULT_WORKSPACE}
        return Request(route, document, name, query, writes=True)

    def handle(self, name: str | None = None) -> RemoteTensor:
        """The only handle for a name, or for a new `~` name. It gets its shape from `bound`."""
        if name is None:
            return self.scratch.make(self.handle)
        fresh = RemoteTensor(self, checked_name(name), self._lease.token)
        return self._handles.setdefault(name, fresh)

    def bound(self, node: dict[str, Any], reply: Reply) -> RemoteTensor:
        handle = self.handle(node["ref"]).refresh(Spec(node["shape"], node["dtype"]), reply.epoch)
        if not handle.is_durable:
            self._lease.hold()
        return handle

    def output(self, node: Any, reply: Reply) -> Array | RemoteTensor:
        if type(node) is dict and "ref" in node:
            return self.bound(node, reply)
        array: Array = read_tensor(node, reply.buffers)
        return array

    def write(self, tensor: Tensor) -> Any:
        """The form that a tensor takes in a request."""
        if isinstance(tensor, np.ndarray):
            return tensor
        if isinstance(tensor, RemoteTensor):
            return {"ref": self.name_of(tensor), "epoch": tensor.epoch} | write_spec(tensor)
        _refuse_variable(tensor)
        return write_spec(tensor)

    def name_of(self, tensor: RemoteTensor | str) -> str:
        if not isinstance(tensor, RemoteTensor):
            _refuse_variable(tensor)
            return checked_name(tensor)
        if tensor.workspace != self.name:
            raise InvalidArgumentError(
                f"{tensor!r} belongs to another workspace, and lasts only as long as that does; "
                "share one by name, or put a copy here while its client is open"
            )
        return tensor.name

    async def upload(self, tensor: Tensor, name: str | None = None) -> RemoteTensor:
        handle = self.handle(name)
        request = Request(Route.PUT_TENSOR, self.write(tensor), handle.name, writes=True)
        request.binds, request.creates = [handle], [handle.name] if name is None else ()
        reply = await self.send(request)
        return self.bound(reply.document, reply)

    async def download(self, tensor: RemoteTensor | str) -> Array:
        if isinstance(tensor, RemoteTensor):
            return (await self.download_all([tensor]))[0]
        reply = await self.send(
            Request(Route.GET_TENSOR, name=self.name_of(tensor), has_large_reply=True)
        )
        array: Array = read_tensor(reply.document, reply.buffers)
        return array

    async def download_all(
        self,
        tensors: Sequence[RemoteTensor],
        transport: Transport | None = None,
        *,
        is_closing: bool = False,
    ) -> list[Array]:
        """Download a consistent snapshot in one request. This also works after closing."""
        refs = {self.name_of(t): {"ref": t.name, "epoch": t.epoch} for t in tensors}
        for tensor in tensors if self.is_closed else ():
            if tensor.owner is self and not (tensor.is_durable or tensor.name in self.retained):
                freed = GoneError(f"{tensor!r} was freed when its client closed", "closed")
                error = self.missing.get(tensor.name, freed)
                raise error.copy()
        if is_one := len(tensors) == 1:
            request = Request(Route.GET_TENSOR, None, tensors[0].name, {"epoch": tensors[0].epoch})
        else:
            request = Request(Route.RUN, {"tensors": refs, "fetch": [*refs]})
        request.is_closing, request.has_large_reply = is_closing, are_large(tensors)
        reply = await self._free_and_send(request, transport or self._transport)
        nodes = [reply.document] if is_one else [reply.document["outputs"][t.name] for t in tensors]
        return [read_tensor(node, reply.buffers) for node in nodes]

    def read(self, tensors: Sequence[RemoteTensor]) -> list[Array]:
        return run_to_end(self.download_all(tensors, self._blocking))

    def track(self, graph: Graph) -> None:
        self._graphs[id(graph)] = graph

    def graphs(self) -> list[Graph]:
        """The live graphs that have had values here."""
        found = [reference() for reference in self._graphs.valuerefs()]
        return [graph for graph in found if graph is not None]

    async def release(self, used_by_graphs: Iterable[str]) -> None:
        """Free a closed client's scratch. If the server is unreachable, the lease expires instead.

        Retained tensors stay leased while their handles live. A fork that still has the client open
        renews the lease itself, and keeps the names that its copies of the graphs use.
        """
        retained, lease = self.retained, self._lease
        used_by_forks = lease.forks.leave()
        has_forks = lease.forks.exist
        if retained:
            lease.is_needed = retained.__len__
        else:
            lease.stop()
        if not lease.is_held:
            return
        if self._is_private and not (retained or has_forks or lease.is_inherited):
            self.scratch.disown()
            route = Route.DELETE_WORKSPACE
        else:
            shared = [*used_by_graphs, *[tensor.name for tensor in used_by_forks]]
            self.scratch.drop_all_but(shared if has_forks else retained)
            if has_forks:
                self.scratch.disown()
            route = Route.RENEW_LEASE if retained or has_forks or lease.is_lent else Route.END_LEASE
        lease.is_held = route is Route.RENEW_LEASE
        with suppress(OpwireError):
            await self._free_and_send(Request(route, is_closing=True), self._transport)

    def _variables(self) -> list[RemoteTensor]:
        """The live arrays' and graphs' tensors, without constants that can be uploaded again."""
        held = [reference() for reference in self.behind_arrays.valuerefs()]
        tensors = [tensor for tensor in held if tensor is not None]
        for graph in self.graphs():
            copies = graph.residency.copies_at(self.address)
            tensors += [copy.tensor for v, copy in copies.items() if v.kind is Kind.VARIABLE]
            tensors += [v.value for v in graph if isinstance(v.value, RemoteTensor)]
        return tensors

    def _lease_for(self, binds: Sequence[RemoteTensor]) -> str:
        """The lease to write under: that of the process that created the `~` names.

        The server moves a `~` name to the lease that writes it. If a fork updated a variable under
        its own lease, the variable would be freed when the fork exited.
        """
        own = self._lease.token
        token = min([to.lease for to in binds if to.name.startswith(PRIVATE)], default=own)
        if token != own:
            self._lease.borrow(token)
        return token

    async def _send_or_make_room(self, request: Request) -> Reply:
        try:
            return await self._free_and_send(request, self._transport)
        except TooLargeError as error:
            if "RESIDENT_BYTES" not in error.detail:
                raise
            self._lease.forks.forget_ended()
            gc.collect()  # A dropped graph has cycles, and keeps its uploads until it is collected.
            if not self.scratch.dropped:
                raise
        return await self._free_and_send(request, self._transport)

    async def _free_and_send(self, request: Request, transport: Transport) -> Reply:
        while len(self.scratch.dropped) > FREED_PER_REQUEST:
            await self._send(Request(Route.INFO, is_closing=request.is_closing), transport)
        return await self._send(request, transport)

    async def _send(self, request: Request, transport: Transport) -> Reply:
        request.workspace, request.lease = self.name, request.lease or self._lease.token
        request.free = self.scratch.take()
        try:
            return await transport.send(request)
        except BaseException:  # The server may not have seen them, and freeing twice is harmless.
            self.scratch.put_back(request.free)
            raise


def open_workspaces() -> list[Workspace]:
    """Those of all this process's clients that are not closed."""
    found = [reference() for reference in _workspaces.valuerefs()]
    return [workspace for workspace in found if workspace and not workspace.is_closed]


def _refuse_variable(given: object) -> None:
    if isinstance(given, Variable):
        raise InvalidArgumentError(f"{given!r} is part of a graph; pass it to client.run")
