"""Runs graphs for a client: one that runs again is registered, and then only its feeds are sent."""

import asyncio
import os
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from opwire.clients import uploads
from opwire.clients.keeping import Keep, handles_for, made_up
from opwire.clients.profile import Profile
from opwire.clients.run_arguments import Run
from opwire.clients.transport import Reply, Request, Route, are_large
from opwire.clients.workspace import Workspace
from opwire.core.cache import LruCache
from opwire.core.errors import InvalidArgumentError, Naming, OpwireError
from opwire.core.remote import RemoteTensor
from opwire.graph.graph import Graph
from opwire.graph.residency import MISSING
from opwire.graph.variable import Kind, Variable, needed_for
from opwire.graph.writer import write_graph
from opwire.wire.tensors import write_spec

T = TypeVar("T")

_REGISTRATIONS_PER_GRAPH = 32
_ONE_OFF_BYTES = 1 << 20
_OLD_REFUSAL = "got 'placeholders'"  # An older server takes them only in a registered graph.


@dataclass(eq=False)
class _Registration:
    """It holds no variable, since that would keep the graph alive."""

    name: str
    placeholders: dict[int, str] = field(default_factory=dict)
    fetch: list[str] = field(default_factory=list)
    keep: dict[str, list[str]] = field(default_factory=dict)
    residents: dict[int, RemoteTensor] = field(default_factory=dict)


class _Registrations(NamedTuple):
    revision: int
    by_targets: LruCache[_Registration]
    by_structure: LruCache[_Registration]
    """Finds an expression that a loop builds afresh on every turn."""
    tried: LruCache[bool]
    """The hashes of the structures that have run without being registered."""


class Runner:
    """`may_block` says that callers are threads, and not the tasks of an event loop."""

    def __init__(self, workspace: Workspace, *, may_block: bool) -> None:
        self._workspace, self._may_block = workspace, may_block
        self._graphs = weakref.WeakKeyDictionary[Graph, _Registrations]()
        self._recoveries = weakref.WeakKeyDictionary[Graph, int]()
        self._registering: dict[tuple[int, int], Future[None]] = {}

    async def run(self, run: Run, keep: Keep) -> list[Any]:
        if not run.targets:
            return []
        with run.graph.residency.updating() if run.updates else nullcontext():
            return await self._recovering(run.graph, lambda: self._run(run, keep))

    async def profile(self, run: Run) -> Profile:
        async def act() -> Profile:
            self._forget_if_changed_elsewhere(run.graph)
            known, request = await self._registered(run)
            request.document["profile"] = True
            return Profile.read((await self._send(request, run, known)).document)

        return await self._recovering(run.graph, act)

    async def register(
        self,
        graph: Graph,
        name: str,
        fetch: Sequence[Variable | str] | None,
        options: dict[str, Any],
    ) -> None:
        await self._recovering(
            graph, lambda: uploads.register(self._workspace, graph, name, fetch, options)
        )

    def forget_graphs(self) -> None:
        self._graphs.clear()

    async def _recovering(self, graph: Graph, act: Callable[[], Awaitable[T]]) -> T:
        """After a crash or an expiry, upload again what is still here, and try once more."""
        recoveries = self._recoveries.get(graph, 0)
        try:
            return await act()
        except MISSING:
            pass
        async with self._turn(graph):
            if self._recoveries.get(graph, 0) == recoveries:  # Or another call has done this.
                await self._forget_lost_copies(graph)
                self._graphs.pop(graph, None)
                self._recoveries[graph] = recoveries + 1
        return await act()

    async def _forget_lost_copies(self, graph: Graph) -> None:
        """Only those, since another client may be using one that is still there."""
        if copies := graph.residency.copies_at(self._workspace.address):
            listing = await self._workspace.send(Request(Route.LIST_TENSORS))
            present = {node["ref"] for node in listing.document["tensors"]}
            for variable, copy in copies.items():
                if copy.tensor.name not in present:
                    graph.residency.drop_copy(variable, copy)

    def _forget_if_changed_elsewhere(self, graph: Graph) -> None:
        address = self._workspace.address
        if any(c.tensor.owner.address != address for _, c in graph.residency.changed_copies()):
            self._graphs.pop(graph, None)  # This workspace's copies may be out of date.

    async def _run(self, run: Run, keep: Keep, *, may_be_one_off: bool = True) -> list[Any]:
        workspace = self._workspace
        self._forget_if_changed_elsewhere(run.graph)
        one_off = self._one_off(run) if may_be_one_off else None
        known, request = one_off or await self._registered(run)
        document, handles = request.document, handles_for(keep, len(run.fetches), workspace)
        fetches = list(zip(known.fetch, handles, strict=True))
        request.has_large_reply = keep is False and are_large(run.fetches)
        if keeping := [handle for handle in handles if handle is not None]:
            request.query, request.writes = {"kept": "true"}, True
            request.binds, request.creates = [*request.binds, *keeping], made_up(keep, handles)
            document["fetch"] = [name for name, handle in fetches if handle is None]
            document["keep"] = kept = {name: names.copy() for name, names in known.keep.items()}
            for name, handle in fetches:
                if handle is not None:
                    kept.setdefault(name, []).append(handle.name)

        try:
            reply = await self._send(request, run, known)
        except InvalidArgumentError as error:
            if one_off and _OLD_REFUSAL in error.detail:
                return await self._run(run, keep, may_be_one_off=False)
            raise
        for node in reply.document.get("kept", ()):
            workspace.bound(node, reply)
        outputs = reply.document["outputs"]
        return [workspace.output(outputs[n], reply) if to is None else to for n, to in fetches]

    def _one_off(self, run: Run) -> tuple[_Registration, Request] | None:
        """The whole graph in one request, if it has not run before and has little to upload."""
        known, residency = self._registrations(run.graph), run.graph.residency
        if run.updates or known.by_targets.get(_targets(run)):
            return None
        variables = needed_for(run.targets)
        if known.tried.get(structure := hash(_structure(variables, run))):
            return None
        known.tried.put(structure, True)
        residency.reclaim(variables)
        copies = residency.copies_at(self._workspace.address)
        values: dict[Variable, Any] = {**residency.current(variables)}
        values |= {
            v: copies[v].tensor for v in values if v in copies and isinstance(values[v], np.ndarray)
        }
        arrays = {v: x for v, x in values.items() if isinstance(x, np.ndarray)}
        # Variables move to the server with their first run, since forks share them from then on.
        has_variables = any(variable.kind is Kind.VARIABLE for variable in arrays)
        if has_variables or sum([x.nbytes for x in arrays.values()]) > _ONE_OFF_BYTES:
            return None
        if run.graph.meter and any(map(uploads.is_large, arrays.values())):
            return None  # An imported model's weights are uploaded once, with a progress bar.

        made = _Registration("", fetch=[variable.name for variable in run.fetches])
        made.residents = {v.index: x for v, x in values.items() if isinstance(x, RemoteTensor)}
        document = write_graph(variables, lambda v: self._written(v, values[v]))
        document["fetch"] = made.fetch
        fed = [v for v in variables if v.kind is Kind.PLACEHOLDER and v in run.feeds]
        document["tensors"] |= {v.name: self._workspace.write(run.feeds[v]) for v in fed}
        if not document["placeholders"]:
            del document["placeholders"]
        return made, Request(Route.RUN, document)

    async def _registered(self, run: Run) -> tuple[_Registration, Request]:
        known = await self._registration(run)
        feeds = {
            known.placeholders[placeholder.index]: self._workspace.write(tensor)
            for placeholder, tensor in run.feeds.items()
            if placeholder.index in known.placeholders
        }
        request = Request(Route.RUN_GRAPH, {"tensors": feeds}, known.name, writes=bool(run.updates))
        request.binds = [known.residents[variable.index] for variable in run.updates]
        return known, request

    def _written(self, variable: Variable, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value
        with Naming(variable.kind, variable.name):
            return self._workspace.write(value) | write_spec(variable)

    async def _send(self, request: Request, run: Run, known: _Registration) -> Reply:
        """Send a run, and keep track of which arrays its updates may have left behind."""
        address, residency = self._workspace.address, run.graph.residency
        moving = [v for v in run.updates if v.value is not known.residents[v.index]]
        copies = [copy for v in moving if (copy := residency.copies(v).get(address))]
        for copy in copies:
            copy.update_sent()
        try:
            reply = await self._workspace.send(request)
        except BaseException as error:
            if isinstance(error, OpwireError) and not request.may_have_run:
                for copy in copies:
                    copy.update_refused()
            elif len(moving) < len(run.updates) and not isinstance(error, MISSING):
                # The other variables have no arrays to go back to, so these must not go back.
                residency.confirm([copy.tensor for copy in copies])
            raise
        residency.confirm(known.residents.values())
        for variable in run.updates:
            if variable.value is not (resident := known.residents[variable.index]):
                residency.move(variable, resident)  # Its copy was given up while the run went on.
        return reply

    async def _registration(self, run: Run) -> _Registration:
        targets = _targets(run)
        if found := self._registrations(run.graph).by_targets.get(targets):
            return found
        async with self._turn(run.graph):
            known = self._registrations(run.graph)
            if (found := known.by_targets.get(targets)) is None:
                variables = needed_for(run.targets)
                structure = _structure(variables, run)
                found = known.by_structure.get(structure) or await self._register(variables, run)
                known.by_structure.put(structure, found)
                known.by_targets.put(targets, found)
        return found

    def _registrations(self, graph: Graph) -> _Registrations:
        known, revision = self._graphs.get(graph), graph.residency.revision
        if known is None or known.revision != revision:
            caches = [LruCache[Any](_REGISTRATIONS_PER_GRAPH) for _ in range(3)]
            known = self._graphs[graph] = _Registrations(revision, *caches)
        return known

    @asynccontextmanager
    async def _turn(self, graph: Graph) -> AsyncIterator[None]:
        """Calls that start together take turns here, so that only the first uploads the graph."""
        key, mine = (id(graph), os.getpid()), Future[None]()
        mine.set_running_or_notify_cancel()  # So that a waiter that is cancelled leaves it alone.
        try:
            while (other := self._registering.setdefault(key, mine)) is not mine:
                if self._may_block:
                    other.result()
                else:
                    await asyncio.wrap_future(other)
            yield
        finally:
            if self._registering.get(key) is mine:
                del self._registering[key]
            mine.set_result(None)

    async def _register(self, variables: list[Variable], run: Run) -> _Registration:
        workspace = self._workspace
        residents = await self._residents(run.graph, variables)
        made = workspace.scratch.make(_Registration)
        made.placeholders = {v.index: v.name for v in variables if v.kind is Kind.PLACEHOLDER}
        made.residents = {variable.index: tensor for variable, tensor in residents.items()}
        made.fetch = [variable.name for variable in run.fetches]
        for variable, value in run.updates.items():
            made.keep.setdefault(value.name, []).append(residents[variable].name)

        document = write_graph(variables, lambda v: self._written(v, residents.get(v, v.value)))
        document |= {"fetch": made.fetch, "keep": made.keep}
        request = Request(Route.PUT_GRAPH, document, made.name, writes=True, creates=[made.name])
        await workspace.send(request)
        return made

    async def _residents(
        self, graph: Graph, variables: list[Variable]
    ) -> dict[Variable, RemoteTensor]:
        """Where the server finds each variable and large constant, once it has those it lacked."""
        address, residency = self._workspace.address, graph.residency
        residency.reclaim(variables)
        while True:
            copies, values = residency.copies_at(address), residency.current(variables)
            residents = {v: x for v, x in values.items() if isinstance(x, RemoteTensor)}
            arrays = {
                v: x
                for v, x in values.items()
                if isinstance(x, np.ndarray) and (v.kind is Kind.VARIABLE or uploads.is_large(x))
            }
            if not (lacking := {v: x for v, x in arrays.items() if v not in copies}):
                return residents | {variable: copies[variable].tensor for variable in arrays}
            residency.add_copies(await uploads.upload_all(self._workspace, graph, lacking))


def _targets(run: Run) -> Hashable:
    return len(run.fetches), *[variable.index for variable in run.targets]


def _structure(variables: list[Variable], run: Run) -> Hashable:
    """The same for runs that do the same ops on the same sources."""
    places = {variable: place for place, variable in enumerate(variables)}
    nodes = [
        (v.ir.node.typed.key, *map(places.get, v.reads)) if v.kind is Kind.RESULT else v.index
        for v in variables
    ]
    return len(run.fetches), tuple(map(places.get, run.targets)), tuple(nodes)
