"""A client's side of its workspace: the handles that it gave out, and what it may free."""

import gc
import os
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from opwire.clients.transport import Reply, Request, Route, Transport, run_to_end
from opwire.errors import (
    GoneError,
    InvalidArgumentError,
    Naming,
    OpwireError,
    TooLargeError,
    UnavailableError,
)
from opwire.graph.variable import Variable
from opwire.tensors.names import PRIVATE, checked_name, checked_token, private_name
from opwire.tensors.remote import RemoteTensor
from opwire.tensors.spec import Array, Spec, Tensor
from opwire.wire.tensors import read_tensor, write_spec

# With 26 bytes to a name, the header stays under the 8 KiB that proxies allow.
_FREED_PER_REQUEST = 256


class Workspace:
    """`blocking` gives a transport for `RemoteTensor.numpy`, which cannot be awaited."""

    def __init__(
        self, name: str | None, transport: Transport, blocking: Callable[[], Transport]
    ) -> None:
        self._is_private = name is None
        with Naming("workspace"):
            self.name = private_name() if name is None else checked_token(name)
        self.address = f"{transport.address} {self.name}"
        self._transport, self._blocking = transport, blocking
        self._handles: weakref.WeakValueDictionary[str, RemoteTensor] = (
            weakref.WeakValueDictionary()
        )
        # Each name that was made up here, and by which process: a fork must not free its parent's.
        self._leases: dict[str, int] = {}
        self._dropped: deque[str] = deque()
        self._opener = os.getpid()
        self._has_written = self._is_closed = False

    async def send(self, request: Request, transport: Transport | None = None) -> Reply:
        if self._is_closed:
            raise UnavailableError("the client is closed")
        self._has_written |= request.writes
        try:
            return await self._free_and_send(request, transport or self._transport)
        except TooLargeError as error:
            # A graph that was dropped has cycles, and keeps its uploads until it is collected.
            if "RESIDENT_BYTES" not in error.detail or not (gc.collect() and self._dropped):
                raise
        return await self._free_and_send(request, transport or self._transport)

    def lease(self, holder: Callable[[str], Any]) -> Any:
        """Make something from a new name, which is freed once that thing has been dropped."""
        name = private_name()
        held, self._leases[name] = holder(name), os.getpid()
        # A finalizer can run anywhere, even inside the transport, so it only leaves a note.
        weakref.finalize(held, self._dropped.append, name).atexit = False
        return held

    def handle(self, name: str | None = None) -> RemoteTensor:
        """The one handle for a name, or one for a new name. It has no shape until it is bound."""
        if name is None:
            handle: RemoteTensor = self.lease(self.handle)
            return handle
        fresh = RemoteTensor(self.name, checked_name(name), self._read)
        return self._handles.setdefault(name, fresh)

    def bound(self, node: dict[str, Any], reply: Reply) -> RemoteTensor:
        return self.handle(node["ref"]).refresh(Spec(node["shape"], node["dtype"]), reply.epoch)

    def output(self, node: Any, reply: Reply) -> Array | RemoteTensor:
        if type(node) is dict and "ref" in node:
            return self.bound(node, reply)
        array: Array = read_tensor(node, reply.buffers)
        return array

    def write(self, tensor: Tensor) -> Any:
        """A tensor as it stands in a request."""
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
        reply = await self.send(
            Request(Route.PUT_TENSOR, self.write(tensor), handle.name, writes=True)
        )
        return self.bound(reply.document, reply)

    async def download(
        self, tensor: RemoteTensor | str, transport: Transport | None = None
    ) -> Array:
        name = self.name_of(tensor)
        if self._is_closed and (self._is_private or name.startswith(PRIVATE)):
            raise GoneError(f"{tensor!r} was freed when its client closed", "closed")
        query = {"epoch": tensor.epoch} if isinstance(tensor, RemoteTensor) else None
        reply = await self.send(Request(Route.GET_TENSOR, name=name, query=query), transport)
        array: Array = read_tensor(reply.document, reply.buffers)
        return array

    async def close(self) -> None:
        """If the server cannot be told, it lets a private workspace expire."""
        with suppress(OpwireError):
            if self._is_private and self._has_written and self._opener == os.getpid():
                self._dropped.clear()
                await self.send(Request(Route.DELETE_WORKSPACE, is_farewell=True))
            elif self._has_written:
                self._dropped.extend(self._leases.copy())
                await self.send(Request(Route.INFO, is_farewell=True))
        self._is_closed = True

    async def _free_and_send(self, request: Request, transport: Transport) -> Reply:
        while len(self._dropped) > _FREED_PER_REQUEST:
            await self._send(Request(Route.INFO, is_farewell=request.is_farewell), transport)
        return await self._send(request, transport)

    async def _send(self, request: Request, transport: Transport) -> Reply:
        request.workspace = self.name
        request.free = free = self._take_dropped() if self._dropped else []
        try:
            return await transport.send(request)
        except UnavailableError:
            self._leases.update(dict.fromkeys(free, os.getpid()))
            self._dropped.extend(free)
            raise

    def _take_dropped(self) -> list[str]:
        names = []
        with suppress(IndexError):
            for _ in range(_FREED_PER_REQUEST):
                names.append(self._dropped.popleft())
        return [name for name in names if self._leases.pop(name, None) == os.getpid()]

    def _read(self, tensor: RemoteTensor) -> Array:
        return run_to_end(self.download(tensor, self._blocking()))


def _refuse_variable(given: object) -> None:
    if isinstance(given, Variable):
        raise InvalidArgumentError(f"{given!r} is part of a graph; pass it to client.run")
