"""Runs graphs for a client: each is registered once, and then only its feeds are sent."""

import hashlib
import weakref
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from opwire.clients.keeping import Keep, handles_for
from opwire.clients.run_arguments import Run
from opwire.clients.transport import Request, Route
from opwire.clients.uploads import is_large, upload_all
from opwire.clients.workspace import Workspace
from opwire.errors import (
    DeadlineExceededError,
    GoneError,
    Naming,
    NotFoundError,
    OpwireError,
    UnavailableError,
)
from opwire.graph.graph import Graph
from opwire.graph.order import needed_for, ops_among, reads
from opwire.graph.variable import Kind, Variable
from opwire.graph.writer import write_graph
from opwire.tensors.remote import RemoteTensor
from opwire.wire.tensors import write_spec

_REGISTRATIONS_PER_GRAPH = 32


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
    by_targets: dict[tuple[int, ...], _Registration]
    by_structure: dict[bytes, _Registration]
    """Finds an expression that a loop builds afresh on every turn."""


class Runner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._graphs: weakref.WeakKeyDictionary[Graph, _Registrations] = weakref.WeakKeyDictionary()

    async def run(self, run: Run, keep: Keep) -> list[Any]:
        if not run.targets:
            return []
        try:
            return await self._run(run, keep)
        except (GoneError, NotFoundError):
            # Nothing was written. After a restart or an expiry, what we still hold can go up again.
            self._graphs.pop(run.graph, None)
        await self._forget_lost_copies(run)
        return await self._run(run, keep)

    async def _forget_lost_copies(self, run: Run) -> None:
        """Only those, since another client may be using one that is still there."""
        address = self._workspace.address
        copies = {v: v.copies[address] for v in needed_for(run.targets) if address in v.copies}
        if copies:
            listing = await self._workspace.send(Request(Route.LIST_TENSORS))
            present = {node["ref"] for node in listing.document["tensors"]}
            for variable, copy in copies.items():
                if copy.name not in present and variable.copies.get(address) is copy:
                    del variable.copies[address]
                    run.graph.revision += 1

    async def _run(self, run: Run, keep: Keep) -> list[Any]:
        workspace, known = self._workspace, await self._registration(run)
        document: dict[str, Any] = {
            "tensors": {
                known.placeholders[placeholder.index]: workspace.write(tensor)
                for placeholder, tensor in run.feeds.items()
                if placeholder.index in known.placeholders
            }
        }
        fetches = list(
            zip(known.fetch, handles_for(keep, len(run.fetches), workspace), strict=True)
        )
        if is_keeping := any(handle for _, handle in fetches):
            document["fetch"] = [name for name, handle in fetches if not handle]
            document["keep"] = kept = {name: names.copy() for name, names in known.keep.items()}
            for name, handle in fetches:
                if handle:
                    kept.setdefault(name, []).append(handle.name)
        query, writes = {"kept": "true"} if is_keeping else None, is_keeping or bool(run.updates)
        may_have_written = True  # Only the server's refusal says otherwise.
        try:
            reply = await workspace.send(
                Request(Route.RUN_GRAPH, document, known.name, query, writes)
            )
        except OpwireError as error:
            may_have_written = isinstance(error, DeadlineExceededError | UnavailableError)
            raise
        finally:
            for variable in run.updates if may_have_written else ():
                run.graph.move(variable, known.residents[variable.index])

        for node in reply.document.get("kept", ()):
            workspace.bound(node, reply)
        outputs = reply.document["outputs"]
        return [handle or workspace.output(outputs[name], reply) for name, handle in fetches]

    async def _registration(self, run: Run) -> _Registration:
        known = self._graphs.get(run.graph)
        if known is None or known.revision != run.graph.revision:
            known = self._graphs[run.graph] = _Registrations(run.graph.revision, {}, {})
        targets = (len(run.fetches), *[variable.index for variable in run.targets])
        if (found := known.by_targets.get(targets)) is None:
            variables = needed_for(run.targets)
            structure = _digest(variables, run)
            found = known.by_structure.get(structure) or await self._register(variables, run)
            _remember(known.by_structure, structure, found)
            _remember(known.by_targets, targets, found)
        return found

    async def _register(self, variables: list[Variable], run: Run) -> _Registration:
        workspace = self._workspace
        made: _Registration = workspace.lease(_Registration)
        await self._upload(run.graph, variables)
        for variable in variables:
            if variable.kind is Kind.PLACEHOLDER:
                made.placeholders[variable.index] = variable.name
            elif resident := self._resident(variable):
                made.residents[variable.index] = resident
        made.fetch = [variable.name for variable in run.fetches]
        for variable, value in run.updates.items():
            made.keep.setdefault(value.name, []).append(made.residents[variable.index].name)

        def write(variable: Variable) -> Any:
            with Naming(variable.kind, variable.name):
                resident = made.residents.get(variable.index)
                return (
                    workspace.write(resident) | write_spec(variable) if resident else variable.value
                )

        document = write_graph(variables, write) | {"fetch": made.fetch, "keep": made.keep}
        await workspace.send(Request(Route.PUT_GRAPH, document, made.name, writes=True))
        return made

    async def _upload(self, graph: Graph, variables: list[Variable]) -> None:
        """Give the workspace a copy of each variable and large constant that it lacks."""
        address = self._workspace.address
        arrays = {
            v: value
            for v in variables
            if isinstance(value := v.value, np.ndarray) and address not in v.copies
            if v.kind is Kind.VARIABLE or is_large(value)
        }
        for variable, copy in (await upload_all(self._workspace, graph, arrays)).items():
            # If threads race, they all take the first copy, so that no update goes astray.
            variable.copies.setdefault(address, copy)

    def _resident(self, variable: Variable) -> RemoteTensor | None:
        """Where the server finds a variable's or a large constant's value."""
        copy = variable.copies.get(self._workspace.address)
        return copy if isinstance(value := variable.value, np.ndarray) else value


def _remember(cache: dict[Any, _Registration], key: Any, registration: _Registration) -> None:
    if len(cache) >= _REGISTRATIONS_PER_GRAPH:
        cache.clear()
    cache[key] = registration


def _digest(variables: list[Variable], run: Run) -> bytes:
    """The same for runs that do the same ops on the same sources."""
    places = {v: (place, v.index if v.op is None else None) for place, v in enumerate(variables)}
    nodes = [
        (op.descriptor(lambda _: {}), [places[variable] for variable in reads(op)])
        for op in ops_among(variables)
    ]
    targets = len(run.fetches), [places[variable] for variable in run.targets]
    return hashlib.sha256(repr((nodes, targets)).encode()).digest()
