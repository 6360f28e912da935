"""Every request's road, whatever brought it: read it, take its turn, run it, and answer."""

from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import opwire
from opwire import GoneError, Op, OpwireError, OverloadedError, UnavailableError
from opwire.core.errors import Naming
from opwire.wire.tensors import write_spec
from opwire_service.answers import ref_to
from opwire_service.call import Call
from opwire_service.disk.folder import StateFolder
from opwire_service.durability import restart
from opwire_service.durability.storage import Storage
from opwire_service.execution.budget import Budget, WorkMemory
from opwire_service.execution.jobs import Executes, Job, Outputs, Report
from opwire_service.execution.transfers import Transfers
from opwire_service.orders import descriptors, graphs, tensors
from opwire_service.orders.graph_documents import FEEDS, ONE_RUN, REGISTRATION
from opwire_service.orders.scope import Order, Scope
from opwire_service.sharing.allowance import Allowance
from opwire_service.sharing.pace import Pace
from opwire_service.sharing.ticket import Ticket
from opwire_service.workspaces.entries import Key, Shelf, StoredGraph
from opwire_service.workspaces.store import Warehouse
from opwire_service.workspaces.tenant import Tenants
from opwire_service.writes import write

T = TypeVar("T")

_FEW = 256  # More orders and names than this are finished off the event loop.
_FREED_AT_ONCE = 4096
_ATTEMPTS = 3


class Service:
    """Each route is a method, which takes a Call and gives an answer."""

    def __init__(self, executor: Executes, pace: Pace) -> None:
        self.executor, self.pace, self.limits = executor, pace, executor.limits
        self.warehouse = Warehouse(self.limits, pace)
        self.bodies = Allowance(self.limits, "max_total_body_bytes", pace.is_shared)
        self.memory = WorkMemory(self.limits, pace.is_shared)
        self.tenants = Tenants(self.warehouse)
        self._storage: Storage | None = None
        self.is_closing = False
        self._losses = 0

    def open_state(self, path: Path) -> None:
        """Keep durable names in this folder, and take up those that it has."""
        records = (folder := StateFolder(path)).open()
        self.warehouse.folder, self.warehouse.epoch = folder, folder.epoch
        transfers = Transfers(self.executor, self.pace, self._budget)
        self._storage = Storage(folder, transfers, self.limits)
        restart.restore(self._storage, records, self.tenants)

    async def close_state(self) -> None:
        if self._storage:
            await restart.write_out(self._storage, self.tenants)

    def check_open(self) -> None:
        if failure := self.executor.failure:
            raise failure.reworded(failure.detail)
        if self.is_closing:
            raise UnavailableError("the server is shutting down")

    @contextmanager
    def receive(
        self,
        ticket: Ticket,
        workspace_name: str,
        free: Sequence[str],
        lease_name: str = "",
        *,
        is_queued: bool = True,
    ) -> Iterator[Call]:
        """Let a request in, if its tenant's queue has room."""
        self.check_open()
        tenant = self.tenants[ticket.tenant]
        with tenant.store.visit(workspace_name, lease_name) as (workspace, lease):
            tenant.free(workspace, free)
            if is_queued and tenant.requests >= self.executor.places + self.limits.max_queue_length:
                limit = self.limits.cite("max_queue_length")
                raise OverloadedError(f"the tenant's queue has reached {limit}")
            tenant.requests += 1
            try:
                yield Call(ticket, tenant, workspace, lease, self.bodies)
            finally:
                tenant.requests -= 1

    def expire(self, with_keys: Container[str]) -> None:
        has_lost, self._losses = self.executor.losses > self._losses, self.executor.losses
        for name, tenant in self.tenants.items():
            tenant.expire(has_key=name in with_keys)
            if has_lost:
                tenant.store.drop_the_lost()
        if self._storage:
            self._storage.collect_garbage()

    async def info(self, call: Call) -> Any:
        return {
            "version": opwire.__version__,
            **await self.executor.describe(),
            "resident_bytes": call.tenant.store.quota.used,
            "limits": self.limits.stated(),
        }

    async def validate(self, call: Call) -> Any:
        call.is_small &= descriptors.are_quick_to_read([call.document])
        op = await self._read(call, lambda scope: descriptors.read_op(call.document, scope.read))
        return {"outputs": list(map(write_spec, op.specs))}

    async def execute(self, call: Call) -> Any:
        def read(scope: Scope) -> Order | OpwireError:
            return descriptors.read_all({"requests": [call.document]}, scope)[0]

        call.is_small &= descriptors.are_quick_to_read([call.document])
        return await self._act(
            call, descriptors.writes(call.document), partial(self._one, call, read)
        )

    async def execute_built(self, call: Call, build: Callable[[Scope], Op]) -> Any:
        """For a request that is no descriptor, and keeps nothing."""
        call.is_small &= descriptors.are_quick_to_read([{"name": call.name}])
        return await self._one(
            call, lambda scope: descriptors.order_for(build(scope), scope, "json", (), set())
        )

    async def batch(self, call: Call) -> Any:
        batch = descriptors.checked_batch(call.document, self.limits)
        call.is_small = call.is_small and descriptors.are_quick_to_read(batch["requests"])

        async def act() -> Any:
            answers = await self._all(call, partial(descriptors.read_all, batch))
            return {"results": [{"error": a} if isinstance(a, OpwireError) else a for a in answers]}

        return await self._act(call, any(map(descriptors.writes, batch["requests"])), act)

    async def run(self, call: Call) -> Any:
        document, lists_kept = ONE_RUN.check(call.document), _lists_kept(call)
        call.is_small &= graphs.is_quick_to_check(document)
        read = partial(graphs.run_once, document, lists_kept=lists_kept)
        return await self._act(call, bool(document.get("keep")), partial(self._one, call, read))

    async def list_tensors(self, call: Call) -> Any:
        def read(scope: Scope) -> Any:
            residents = scope.snapshot.all(Shelf.TENSORS).items()
            return [ref_to(name, resident) for name, resident in residents if not resident.is_lost]

        call.is_small = False
        return {"tensors": await self._read(call, read)}

    async def put_tensor(self, call: Call) -> Any:
        read = partial(tensors.put, _name(call), call.document)
        return await self._act(call, True, partial(self._one, call, read))

    async def get_tensor(self, call: Call) -> Any:
        encoding, resident = call.option("encoding", "json", "base64"), _find(call, Shelf.TENSORS)
        if call.option("data", "true", "false") == "false":
            return ref_to(call.name, resident)
        return await self._one(call, partial(tensors.get, resident, encoding))

    async def delete_tensor(self, call: Call) -> None:
        await self._act(call, True, partial(_delete, call, Shelf.TENSORS))

    async def list_graphs(self, call: Call) -> Any:
        with call.snapshot() as snapshot:
            return {"graphs": [{"name": name} for name in snapshot.all(Shelf.GRAPHS)]}

    async def put_graph(self, call: Call) -> Any:
        name, document = _name(call), REGISTRATION.check(call.document)
        call.is_small &= graphs.is_quick_to_check(document)

        def read(scope: Scope) -> Order:
            return graphs.CheckedGraph.read(document, scope).register(
                name, scope, document.get("capture", False)
            )

        return await self._act(call, True, partial(self._one, call, read))

    async def get_graph(self, call: Call) -> Any:
        graph = await self._built(call, _find(call, Shelf.GRAPHS))
        return {"name": call.name} | await self.pace.aside(graph.describe, call.ticket)

    async def graph_named(self, call: Call) -> graphs.CheckedGraph | None:
        entry = call.workspace.contents.get((Shelf.GRAPHS, call.name))
        return None if entry is None else await self._built(call, entry)

    async def run_graph(self, call: Call) -> Any:
        feeds = FEEDS.check(call.document)

        async def run(entry: Any) -> Any:
            graph = await self._built(call, entry)
            call.is_small &= graph.is_quick_to_start(feeds)
            read = partial(graph.run, feeds, lists_kept=_lists_kept(call))
            try:
                return await self._one(call, read)
            finally:
                key = Shelf.GRAPHS, call.name
                call.workspace.count_cache(key, entry, graph.cached_bytes, graph.clear_cache)

        # A repeat gets its first reply even if the graph has been deleted since.
        if not call.is_repeat:
            entry = _find(call, Shelf.GRAPHS)
            if not (await self._built(call, entry)).writes(feeds):
                return await run(entry)
        return await self._act(call, True, lambda: run(_find(call, Shelf.GRAPHS)))

    async def delete_graph(self, call: Call) -> None:
        await self._act(call, True, partial(_delete, call, Shelf.GRAPHS))

    async def delete_workspace(self, call: Call) -> None:
        async def act() -> None:
            with call.snapshot() as snapshot:
                _unbind(call, snapshot.contents)

        await self._act(call, True, act)

    async def renew_lease(self, call: Call) -> Any:
        """Every request renews its lease, so this one has only to say for how long."""
        return {"seconds": self.limits.private_idle_seconds}

    async def end_lease(self, call: Call) -> None:
        call.workspace.free(call.lease.keys)

    async def _act(self, call: Call, writes: bool, act: Callable[[], Awaitable[Any]]) -> Any:
        return await (write(call, act, self._storage) if writes else act())

    async def _built(self, call: Call, entry: Any) -> graphs.CheckedGraph:
        is_stored = type(entry) is StoredGraph
        return await self._storage.graph(call, entry) if self._storage and is_stored else entry

    async def _one(self, call: Call, read: Callable[[Scope], Order | OpwireError]) -> Any:
        (answer,) = await self._all(call, lambda scope: [read(scope)])
        if isinstance(answer, OpwireError):
            raise answer.reworded(answer.detail)
        return answer

    async def _all(
        self, call: Call, read: Callable[[Scope], Sequence[Order | OpwireError]]
    ) -> list[Any]:
        started, ticket = perf_counter(), call.ticket
        orders = await self._read(call, read)
        jobs = [order.job if isinstance(order, Order) else order for order in orders]
        submitted = perf_counter()
        ticket.spend("decode", submitted - started)
        report = await self._submit(call, jobs)
        ticket.spend("queue", perf_counter() - submitted - report.compute_seconds)
        ticket.spend("compute", report.compute_seconds)
        if len(jobs) > _FREED_AT_ONCE:
            ticket.garbage += [orders, jobs, report]
        ticket.check()  # A request that was called off writes nothing.

        def finish() -> list[Any]:
            return list(map(_finished, orders, report.outcomes))

        names = sum([len(job.fetch) + len(job.keep) for job in jobs[:_FEW] if isinstance(job, Job)])
        return finish() if len(jobs) + names <= _FEW else await self.pace.aside(finish, ticket)

    async def _submit(self, call: Call, jobs: Sequence[Job | OpwireError]) -> Report:
        """If a cluster loses an input that the state folder has too, the jobs run again."""
        for _ in range(_ATTEMPTS):
            if call.stored and self._storage:
                jobs = await self._storage.with_residents(call, jobs)
            budget = self._budget(call.ticket, call.reply_bytes)
            report = await self.executor.submit(jobs, self.pace, budget)
            has_lost = any(given.is_lost for given in call.stored)
            if not (has_lost and any(type(outcome) is GoneError for outcome in report.outcomes)):
                return report
        raise UnavailableError(f"the cluster has lost this request's inputs {_ATTEMPTS} times")

    def _budget(self, ticket: Ticket, reply_bytes: int = 0) -> Budget:
        return Budget(self.limits, self.memory, ticket, reply_bytes)

    async def _read(self, call: Call, read: Callable[[Scope], T]) -> T:
        def in_scope() -> T:
            with call.snapshot() as snapshot:
                return read(Scope(call, snapshot, self.limits))

        return in_scope() if call.is_small else await self.pace.aside(in_scope, call.ticket)


def _finished(order: Order | OpwireError, outcome: Outputs | OpwireError) -> Any:
    if isinstance(order, OpwireError) or isinstance(outcome, OpwireError):
        return outcome
    try:
        return order.finish(outcome)
    except OpwireError as error:
        return error.reworded(error.detail)


def _name(call: Call) -> str:
    with Naming("the path"):
        return call.tenant.store.limits.name(call.name)


def _find(call: Call, shelf: Shelf) -> Any:
    with call.snapshot() as snapshot:
        return snapshot.find(shelf, _name(call), call.query.get("epoch"))


async def _delete(call: Call, shelf: Shelf) -> None:
    _find(call, shelf)
    _unbind(call, [(shelf, call.name)])


def _unbind(call: Call, keys: Iterable[Key]) -> None:
    assert call.transaction is not None
    call.transaction.unbind(keys)


def _lists_kept(call: Call) -> bool:
    return bool(call.option("kept", "false", "true") == "true")
