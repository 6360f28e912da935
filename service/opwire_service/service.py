"""Every request's road, whatever brought it: read it, take its turn, run it, and answer."""

from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

import opwire
from opwire import OpwireError
from opwire.errors import Naming, mismatch
from opwire.tensors.names import PRIVATE, checked_name
from opwire.wire.tensors import write_spec
from opwire_service.answers import ref_to
from opwire_service.execution.executor import Executor
from opwire_service.execution.jobs import Outputs
from opwire_service.orders import descriptors, graphs, tensors
from opwire_service.orders.scope import Order, Scope
from opwire_service.pace import Pace
from opwire_service.workspaces.receipts import Receipts
from opwire_service.workspaces.store import Shelf, Store, Workspace

T = TypeVar("T")

_FEW_ORDERS = 64  # More are finished off the event loop.


@dataclass(slots=True)
class Call:
    workspace: Workspace
    name: str = ""
    """The tensor or graph that the path names."""
    query: Mapping[str, str] = field(default_factory=dict)
    document: Any = None
    buffers: memoryview | None = None
    is_small: bool = True
    """Whether the document is quick to read."""
    reply_bytes: int = 0
    """The most memory that encoding the answer takes for each element."""
    idempotency: tuple[str, Hashable] | None = None
    """A key, and what tells a repeat of this request from another."""
    seconds: dict[str, float] = field(default_factory=dict)
    """Filled in with the time of each stage."""

    def option(self, name: str, *choices: str) -> Any:
        """A query parameter. The first choice is its default."""
        if (given := self.query.get(name, choices[0]).lower()) not in choices:
            raise mismatch(" or ".join(choices), given).within(name)
        return given


class Service:
    """Each route is a method, which takes a Call and gives an answer."""

    def __init__(self, executor: Executor, pace: Pace) -> None:
        self.executor, self.pace, self.limits = executor, pace, executor.limits
        self._store = Store(self.limits, pace)
        self._receipts = Receipts(self.limits)
        self.epoch = self._store.epoch

    @contextmanager
    def visit(self, name: str, free: Sequence[str]) -> Iterator[Workspace]:
        """`free` has names that a client made up and is done with: tensors, graphs or keys."""
        with self._store.visit(name) as workspace:
            if free := [name for name in free if name.startswith(PRIVATE)]:
                workspace.unbind([(shelf, name) for name in free for shelf in Shelf])
                for key in free:
                    self._receipts.forget((workspace.name, key))
            yield workspace

    def expire(self) -> None:
        self._store.expire()
        self._receipts.expire()

    async def info(self, call: Call) -> Any:
        backend = self.executor.backend
        return {
            "version": opwire.__version__,
            "device": backend.name,
            "backend": backend.description,
            "resident_bytes": self._store.used,
            "limits": self.limits.stated(),
        }

    async def validate(self, call: Call) -> Any:
        op = await self._read(call, lambda scope: descriptors.read_op(call.document, scope.read))
        return {"outputs": list(map(write_spec, op.specs))}

    async def execute(self, call: Call) -> Any:
        def read(scope: Scope) -> Order | OpwireError:
            return descriptors.read_all({"requests": [call.document]}, scope)[0]

        return await self._act(
            call, descriptors.writes(call.document), partial(self._one, call, read)
        )

    async def batch(self, call: Call) -> Any:
        batch = descriptors.checked_batch(call.document, self.limits)

        async def act() -> Any:
            answers = await self._all(call, partial(descriptors.read_all, batch))
            return {"results": [{"error": a} if isinstance(a, OpwireError) else a for a in answers]}

        return await self._act(call, any(map(descriptors.writes, batch["requests"])), act)

    async def run(self, call: Call) -> Any:
        document, lists_kept = graphs.ONE_RUN.check(call.document), _lists_kept(call)
        call.is_small &= graphs.is_quick_to_check(document)
        read = partial(graphs.run_once, document, limits=self.limits, lists_kept=lists_kept)
        return await self._act(call, bool(document.get("keep")), partial(self._one, call, read))

    async def list_tensors(self, call: Call) -> Any:
        def read(scope: Scope) -> Any:
            return [ref_to(*entry) for entry in scope.snapshot.all(Shelf.TENSORS).items()]

        call.is_small = False
        return {"tensors": await self._read(call, read)}

    async def put_tensor(self, call: Call) -> Any:
        read = partial(tensors.put, _name(call), call.document)
        return await self._act(call, True, partial(self._one, call, read))

    async def get_tensor(self, call: Call) -> Any:
        encoding, resident = call.option("encoding", "json", "base64"), _find(call, Shelf.TENSORS)
        if call.option("data", "true", "false") == "false":
            return ref_to(call.name, resident)
        return await self._one(call, lambda _: tensors.get(resident, encoding))

    async def delete_tensor(self, call: Call) -> None:
        await self._act(call, True, partial(_delete, call, Shelf.TENSORS))

    async def list_graphs(self, call: Call) -> Any:
        with call.workspace.snapshot() as snapshot:
            return {"graphs": [{"name": name} for name in snapshot.all(Shelf.GRAPHS)]}

    async def put_graph(self, call: Call) -> Any:
        name, document = _name(call), graphs.REGISTRATION.check(call.document)
        call.is_small &= graphs.is_quick_to_check(document)

        def read(scope: Scope) -> Order:
            return graphs.CheckedGraph(document, scope, self.limits).register(name, scope)

        return await self._act(call, True, partial(self._one, call, read))

    async def get_graph(self, call: Call) -> Any:
        return {"name": call.name} | await self.pace.aside(_find(call, Shelf.GRAPHS).describe)

    async def run_graph(self, call: Call) -> Any:
        feeds, graph = graphs.FEEDS.check(call.document), _find(call, Shelf.GRAPHS)
        call.is_small &= graph.is_quick_to_start(feeds)
        read = partial(graph.run, feeds, lists_kept=_lists_kept(call))
        return await self._act(call, graph.writes(feeds), partial(self._one, call, read))

    async def delete_graph(self, call: Call) -> None:
        await self._act(call, True, partial(_delete, call, Shelf.GRAPHS))

    async def delete_workspace(self, call: Call) -> None:
        async def act() -> None:
            call.workspace.unbind(call.workspace.contents)

        await self._act(call, True, act)

    async def _act(self, call: Call, writes: bool, act: Callable[[], Awaitable[Any]]) -> Any:
        if not writes:
            return await act()
        async with call.workspace.turn:
            if call.idempotency is None:
                return await act()
            key, fingerprint = call.idempotency
            return await self._receipts.once((call.workspace.name, key), fingerprint, act)

    async def _one(self, call: Call, read: Callable[[Scope], Order | OpwireError]) -> Any:
        (answer,) = await self._all(call, lambda scope: [read(scope)])
        if isinstance(answer, OpwireError):
            raise answer.reworded(answer.detail)
        return answer

    async def _all(
        self, call: Call, read: Callable[[Scope], Sequence[Order | OpwireError]]
    ) -> list[Any]:
        started = perf_counter()
        orders = await self._read(call, read)
        jobs = [order.job if isinstance(order, Order) else order for order in orders]
        submitted = perf_counter()
        report = await self.executor.submit(jobs, self.pace, call.reply_bytes)
        call.seconds["decode"] = call.seconds.get("decode", 0) + submitted - started
        call.seconds["queue"] = perf_counter() - submitted - report.compute_seconds
        call.seconds["compute"] = report.compute_seconds

        def finish() -> list[Any]:
            return list(map(_finished, orders, report.outcomes))

        return finish() if len(orders) <= _FEW_ORDERS else await self.pace.aside(finish)

    async def _read(self, call: Call, read: Callable[[Scope], T]) -> T:
        def in_scope() -> T:
            with call.workspace.snapshot() as snapshot:
                return read(
                    Scope(call.workspace, snapshot, call.buffers, self.executor.backend.name)
                )

        return in_scope() if call.is_small else await self.pace.aside(in_scope)


def _finished(order: Order | OpwireError, outcome: Outputs | OpwireError) -> Any:
    if isinstance(order, OpwireError) or isinstance(outcome, OpwireError):
        return outcome
    try:
        return order.finish(outcome)
    except OpwireError as error:
        return error.reworded(error.detail)


def _name(call: Call) -> str:
    with Naming("the path"):
        return checked_name(call.name)


def _find(call: Call, shelf: Shelf) -> Any:
    with call.workspace.snapshot() as snapshot:
        return snapshot.find(shelf, _name(call), call.query.get("epoch"))


async def _delete(call: Call, shelf: Shelf) -> None:
    _find(call, shelf)
    call.workspace.unbind([(shelf, call.name)])


def _lists_kept(call: Call) -> bool:
    return bool(call.option("kept", "false", "true") == "true")
