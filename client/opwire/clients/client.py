"""The blocking client."""

import weakref
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Self

from opwire.clients.blocking import BlockingRemote
from opwire.clients.connection import Connection
from opwire.clients.keeping import Keep
from opwire.clients.profile import Profile
from opwire.clients.protocol import DEFAULT_TIMEOUT, DEFAULT_URL
from opwire.clients.retries import DEFAULT_RETRY_SECONDS
from opwire.clients.run_arguments import Bindings, Fetches
from opwire.clients.session import Session
from opwire.clients.transport import Transport, run_to_end
from opwire.core.convert import SupportsArray, TensorLike
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.graph.graph import Graph
from opwire.graph.variable import Variable
from opwire.ops.api.op import Op, Out


class Client:
    """Runs ops and graphs on an opwire server. Threads and forks may share one.

    `workspace` names a shared workspace. By default the client gets a private one, freed on close.
    `timeout` is how many seconds the server may stay silent, or None to wait for ever.
    `retry_seconds` is how long to keep trying a server that is busy or restarting.
    `ca_file` has the certificates to trust for HTTPS, in place of the usual ones.
    `stream=False` sends every call by plain HTTP. By default, small ones go over a WebSocket.
    `transport` replaces both. With it, every other argument but `workspace` is ignored.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        workspace: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        retry_seconds: float = DEFAULT_RETRY_SECONDS,
        ca_file: str | PathLike[str] | None = None,
        stream: bool = True,
        transport: Transport | None = None,
    ) -> None:
        renewing = None
        if transport is None:
            remote = BlockingRemote(
                Connection(url, api_key, timeout, retry_seconds, ca_file, stream)
            )
            transport, renewing = remote, remote.for_renewals
        self._session = Session(workspace, transport, transport, renewing)
        self._session._workspace.client = weakref.ref(self)

    @property
    def workspace(self) -> str:
        return self._session.workspace

    def execute(self, op: Op, *, out: Out = None, keep: Keep = False) -> Any:
        """Run an op, and return its output: an ndarray, or a tuple if it has several.

        With `keep`, which is True or names, outputs stay on the server and come as RemoteTensors.
        """
        return run_to_end(self._session.execute(op, out=out, keep=keep))

    def execute_many(
        self, ops: Iterable[Op], *, keep: bool = False, return_exceptions: bool = False
    ) -> list[Any]:
        """Run independent ops in one round trip.

        The first error is raised, unless `return_exceptions` is set: errors then stand in the list.
        """
        many = self._session.execute_many(ops, keep=keep, return_exceptions=return_exceptions)
        return run_to_end(many)

    def run(
        self,
        fetches: Fetches = (),
        feeds: Bindings = None,
        updates: Bindings = None,
        *,
        graph: Graph | str | None = None,
        keep: Keep = False,
    ) -> Any:
        """Compute a graph's value, or a list of them, and then update its variables all at once.

        With `graph`, names may stand for variables. `keep` is as for `execute`.
        `graph` may also name a registered graph. With no fetches, that gives a dict of its outputs.
        """
        return run_to_end(self._session.run(fetches, feeds, updates, graph=graph, keep=keep))

    def profile(
        self,
        fetches: Fetches,
        feeds: Bindings = None,
        *,
        graph: Graph | str | None = None,
        warm_up: int = 2,
    ) -> Profile:
        """Run a graph, and give the time and memory that each of its nodes took.

        `warm_up` runs come first, since early ones also compile kernels and pack weights.
        """
        return run_to_end(self._session.profile(fetches, feeds, graph=graph, warm_up=warm_up))

    def register(
        self,
        graph: Graph,
        name: str,
        fetch: Sequence[Variable | str] | None = None,
        *,
        shared: bool = False,
        max_batch: int | None = None,
    ) -> None:
        """Store a graph and its current values on the server, so that any client can run it.

        By default a run returns `fetch`, or `graph.outputs` if `fetch` is not given.
        The graph outlives the client: with no named workspace, it goes to the workspace `default`.
        With `shared`, other tenants may run it as `owner:name`. With `max_batch`, the server
        joins concurrent calls along their first axis, up to that many rows.
        """
        run_to_end(self._session.register(graph, name, fetch, shared=shared, max_batch=max_batch))

    def unregister(self, name: str) -> None:
        """Delete a graph that `register` has stored."""
        run_to_end(self._session.unregister(name))

    def put(self, tensor: TensorLike, name: str | None = None) -> RemoteTensor:
        """Upload a tensor. Without a name, it is freed when the handle is dropped."""
        return run_to_end(self._session.put(tensor, name))

    def get(self, tensor: RemoteTensor | SupportsArray | str) -> Array:
        """Download a resident tensor, or an array of `opwire.array`."""
        return run_to_end(self._session.get(tensor))

    def tensor(self, name: str) -> RemoteTensor:
        """Find a resident tensor, without downloading it."""
        return run_to_end(self._session.tensor(name))

    def tensors(self) -> dict[str, RemoteTensor]:
        """Every tensor in the workspace, by name."""
        return run_to_end(self._session.tensors())

    def delete(self, tensor: RemoteTensor | str) -> None:
        run_to_end(self._session.delete(tensor))

    def delete_workspace(self) -> None:
        """Free every tensor and graph in the workspace."""
        run_to_end(self._session.delete_workspace())

    def info(self) -> dict[str, Any]:
        """The server's version, device and limits."""
        return run_to_end(self._session.info())

    def close(self) -> None:
        """Download the values of live graphs' variables, then free this client's scratch."""
        run_to_end(self._session.aclose())

    def __deepcopy__(self, memo: Any) -> Self:
        """A copy of an object that names its device stays on that device."""
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
