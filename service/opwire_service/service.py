"""The path of every request, whatever its transport: read it, queue it, run it, and answer."""

from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeAlias, TypeVar

import opwire
from opwire import (
    GoneError,
    InvalidArgumentError,
    Op,
    OpwireError,
    OverloadedError,
    UnavailableError,
)
from opwire.wire.tensors import write_spec
from opwire_service.answers import ref_to
from opwire_service.disk.folder import StateFolder
from opwire_service.durability import restart
from opwire_service.durability.storage import Storage
from opwire_service.handlers import descriptors, graphs, inventory, lookup, tensors
from opwire_service.handlers.call import Call
from opwire_service.handlers.graph_documents import FEEDS, ONE_RUN, REGISTRATION
from opwire_service.handlers.lookup import Found, path_name
from opwire_service.handlers.resolver import PreparedJob, Resolver
from opwire_service.runtime.batcher import Batcher
from opwire_service.runtime.jobs import Executor, Job, Outputs, Report
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.runtime.transfers import Transfers
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import Dispatcher
from opwire_service.scheduling.memory_limiter import MemoryLimiter
from opwire_service.workspaces.entries import EntryKind, Key, StoredGraph, StoredTensor
from opwire_service.workspaces.store import WorkspaceStore
from opwire_service.workspaces.tenant import Tenants
from opwire_service.writes import write

T = TypeVar("T")
Jobs: TypeAlias = Sequence[Job | OpwireError]
Submit: TypeAlias = Callable[[Call, Jobs], Awaitable[Report]]
Join: TypeAlias = Callable[[Job, Reservation], Awaitable[Report]]

_INLINE_NAMES = 256  # With more jobs and names than this, the answer is built off the event loop.
_FREED_AT_ONCE = 4096
_ATTEMPTS = 3


class Service:
    """Each route is a method that takes a `Call` and returns an answer."""

    def __init__(self, executor: Executor, dispatcher: Dispatcher) -> None:
        self.executor, self.dispatcher, self.limits = executor, dispatcher, executor.limits
        self.workspace_store = WorkspaceStore(self.limits, dispatcher)
        self.bodies = MemoryLimiter(self.limits, "max_total_body_bytes", dispatcher.is_shared)
        self.memory = WorkMemory(self.limits, dispatcher.is_shared)
        self.tenants = Tenants(self.workspace_store)
        self._batcher = Batcher(executor, dispatcher, self.bodies, self._reservation)
        self._storage: Storage | None = None
        self.is_closing = False
        self._losses = 0

    def open_state(self, path: Path) -> None:
        """Keep durable names in this state folder, and restore those that it already has."""
        records = (folder := StateFolder(path)).open()
        self.workspace_store.folder, self.workspace_store.epoch = folder, folder.epoch
        transfers = Transfers(self.executor, self.dispatcher, self._reservation)
        self._storage = Storage(folder, transfers, self.limits)
        restart.restore(self._storage, records, self.tenants)

    async def close_state(self) -> None:
        if self._storage:
            await restart.write_out(self._storage, self.tenants)

    def check_open(self) -> None:
        if failure := self.executor.failure:
            raise failure.copy()
        if self.is_closing:
            raise UnavailableError("the server is shutting down")

    @contextmanager
    def receive(
        self,
        context: RequestContext,
        workspace_name: str,
        free: Sequence[str],
        lease_name: str = "",
        *,
        is_queued: bool = True,
    ) -> Iterator[Call]:
        """Admit a request if its tenant's queue has room, and free the names in `free`."""
        self.check_open()
        tenant = self.tenants[context.tenant]
        with tenant.use(workspace_name, lease_name) as (workspace, lease):
            tenant.free(workspace, free)
            capacity = self.executor.concurrency + self.limits.max_queue_length
            if is_queued and tenant.requests >= capacity:
                limit = self.limits.cite("max_queue_length")
                raise OverloadedError(f"the tenant's queue has reached {limit}")
            tenant.requests += 1
            try:
                yield Call(context, tenant, workspace, lease, self.bodies)
            finally:
                tenant.requests -= 1

    def expire(self, with_keys: Container[str]) -> None:
        self.tenants.with_keys = with_keys
        has_lost, self._losses = self.executor.losses > self._losses, self.executor.losses
        for name, tenant in self.tenants.items():
            tenant.expire(has_key=name in with_keys)
            if has_lost:
                tenant.drop_lost()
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
        op = await self._read(
            call, lambda r: descriptors.read_op(call.document, r.read, r.count_inner)
        )
        return {"outputs": list(map(write_spec, op.specs))}

    async def execute(self, call: Call) -> Any:
        def read(resolver: Resolver) -> PreparedJob | OpwireError:
            return descriptors.read_all({"requests": [call.document]}, resolver)[0]

        call.is_small &= descriptors.are_quick_to_read([call.document])
        return await self._perform(
            call, descriptors.writes(call.document), partial(self._run_one, call, read)
        )

    async def execute_built(self, call: Call, build: Callable[[Resolver], Op]) -> Any:
        """Run the op that `build` makes, for a transport that has no descriptors."""
        call.is_small &= descriptors.are_quick_to_read([{"name": call.name}])
        return await self._run_one(
            call, lambda resolver: descriptors.prepare_op(build(resolver), resolver)
        )

    async def batch(self, call: Call) -> Any:
        batch = descriptors.checked_batch(call.document, self.limits)
        call.is_small = call.is_small and descriptors.are_quick_to_read(batch["requests"])

        async def act() -> Any:
            answers = await self._run_all(call, partial(descriptors.read_all, batch))
            return {"results": [{"error": a} if isinstance(a, OpwireError) else a for a in answers]}

        return await self._perform(call, any(map(descriptors.writes, batch["requests"])), act)

    async def run(self, call: Call) -> Any:
        document, lists_kept = ONE_RUN.check(call.document), _lists_kept(call)
        call.is_small &= graphs.is_quick_to_check(document)
        read = partial(graphs.run_once, document, lists_kept=lists_kept)
        return await self._perform(
            call, bool(document.get("keep")), partial(self._run_one, call, read)
        )

    async def list_tensors(self, call: Call) -> Any:
        def read(resolver: Resolver) -> Any:
            residents = resolver.snapshot.all(EntryKind.TENSORS).items()
            return [ref_to(name, resident) for name, resident in residents if not resident.is_lost]

        call.is_small = False
        return {"tensors": await self._read(call, read)}

    async def put_tensor(self, call: Call) -> Any:
        read = partial(tensors.put, path_name(call), call.document)
        return await self._perform(call, True, partial(self._run_one, call, read))

    async def get_tensor(self, call: Call) -> Any:
        encoding = call.option("encoding", "json", "base64")
        resident = _find(call, EntryKind.TENSORS)
        if call.option("data", "true", "false") == "false":
            return ref_to(call.name, resident)
        return await self._run_one(call, partial(tensors.get, resident, encoding))

    async def delete_tensor(self, call: Call) -> None:
        await self._perform(call, True, partial(_delete, call, EntryKind.TENSORS))

    async def list_graphs(self, call: Call) -> Any:
        with call.snapshot() as snapshot:
            entries = snapshot.all(EntryKind.GRAPHS).items()
        return {"graphs": [{"name": name, **entry.serving} for name, entry in entries]}

    async def put_graph(self, call: Call) -> Any:
        name, document = path_name(call), REGISTRATION.check(call.document)
        call.is_small &= graphs.is_quick_to_check(document) and "max_batch" not in document
        is_shared = document.get("shared", False)

        def read(resolver: Resolver) -> PreparedJob:
            if is_shared:
                lookup.check_may_share(call)
            return graphs.CheckedGraph.read(document, resolver).register(name, resolver, document)

        with call.graph_home(writes_there=True):
            if call.refs_in and not document.get("capture"):
                raise InvalidArgumentError("capture: expected true, since ?workspace= is given")
            async with call.tenant.sharing.turn(call.context) if is_shared else nullcontext():
                return await self._perform(call, True, partial(self._run_one, call, read))

    async def get_graph(self, call: Call) -> Any:
        with call.graph_home() as home:
            graph = await self._load_graph(call, lookup.find_graph(call, home, self.tenants))
        return {"name": call.name} | await self.dispatcher.offload(graph.describe, call.context)

    async def graph_named(self, call: Call) -> graphs.CheckedGraph | None:
        """As much of the path's graph as the caller may see."""
        with call.graph_home() as home:
            found = lookup.look_up(call, home, self.tenants)
        return None if found is None else await self._load_graph(call, found)

    async def run_graph(self, call: Call, lone_feed: str | None = None) -> Any:
        """`lone_feed` names the request's only tensor, if that may stand for any one input."""
        feeds = FEEDS.check(call.document)

        async def run(found: Found, graph: graphs.CheckedGraph | None = None) -> Any:
            graph = graph or await self._load_graph(call, found)
            call.is_small &= graph.is_quick_to_start(feeds)
            fed = feeds
            if lone_feed is not None and not graph.is_placeholder(lone_feed):
                rename = partial(graph.with_lone_feed_renamed, feeds)
                fed = await self.dispatcher.offload(rename, call.context)
            # A shared graph follows no refs, so no guest's call looks at the owner's names.
            read = partial(graph.run, fed, home=home, lists_kept=_lists_kept(call))
            try:
                return await self._run_one(call, read, partial(self._submit_to, found, graph))
            finally:
                _count_cache(call, found, graph)

        # The graph's own `keep` writes to the graph's workspace, and a request's to the request's.
        with call.graph_home(writes_there="keep" not in feeds) as home:
            find = partial(lookup.find_graph, call, home, self.tenants)
            if not call.is_repeat:  # A retry gets its first reply, even if the graph has gone.
                graph = await self._load_graph(call, found := find())
                if not graph.writes(feeds):
                    return await run(found, graph)
            return await self._perform(call, True, lambda: run(find()))

    async def delete_graph(self, call: Call) -> None:
        with call.graph_home(writes_there=True):
            await self._perform(call, True, partial(_delete, call, EntryKind.GRAPHS))

    async def list_workspaces(self, call: Call) -> Any:
        call.is_small = False
        take = partial(inventory.take, call, self.tenants)
        return await self.dispatcher.offload(take, call.context)

    async def delete_workspace(self, call: Call) -> None:
        async def act() -> None:
            with call.snapshot() as snapshot:
                _unbind(call, snapshot.contents)

        await self._perform(call, True, act)

    async def renew_lease(self, call: Call) -> Any:
        """`receive` has already renewed the lease, so this only reports its length."""
        return {"seconds": self.limits.private_idle_seconds}

    async def end_lease(self, call: Call) -> None:
        call.workspace.free(call.lease.keys)

    async def _perform(self, call: Call, writes: bool, act: Callable[[], Awaitable[Any]]) -> Any:
        return await (write(call, act, self._storage) if writes else act())

    async def _load_graph(self, call: Call, found: Found) -> graphs.CheckedGraph:
        """The graph for its owner, and a view of it for a guest."""
        owner, workspace, key, graph = found
        is_guest = owner is not call.tenant
        if is_guest and (view := workspace.guest_view(key, graph, call.tenant.store.quota)):
            return view  # type: ignore[no-any-return]
        if self._storage and type(graph) is StoredGraph:
            with lookup.as_owner(call, found) as context:
                graph = await self._storage.graph(owner, context, graph)
        if is_guest:
            graph = await self.dispatcher.offload(graph.for_guests, call.context)
            _count_cache(call, found, graph)
        return graph  # type: ignore[no-any-return]

    async def _submit_to(
        self, found: Found, graph: graphs.CheckedGraph, call: Call, jobs: Jobs
    ) -> Report:
        join, is_guest = None, found.owner is not call.tenant
        if max_rows := graph.serving.get("max_batch"):
            join = partial(self._batcher.submit, max_rows=max_rows, is_guest=is_guest)
        if not is_guest:
            return await self._submit(call, jobs, join)
        if self._storage and (unloaded := [x for x in call.stored if type(x) is StoredTensor]):
            with lookup.as_owner(call, found) as context:
                weights = set(graph.unloaded()).intersection(unloaded)
                await self._storage.load(found.owner, context, weights)
        with lookup.discreetly(call):
            report = await self._submit(call, jobs, join)
            if isinstance(outcome := report.outcomes[0], OpwireError):
                raise outcome.copy()
        return report

    async def _run_one(
        self,
        call: Call,
        read: Callable[[Resolver], PreparedJob | OpwireError],
        submit: Submit | None = None,
    ) -> Any:
        (answer,) = await self._run_all(call, lambda resolver: [read(resolver)], submit)
        if isinstance(answer, OpwireError):
            raise answer.copy()
        return answer

    async def _run_all(
        self,
        call: Call,
        read: Callable[[Resolver], Sequence[PreparedJob | OpwireError]],
        submit: Submit | None = None,
    ) -> list[Any]:
        started, context = perf_counter(), call.context
        prepared = await self._read(call, read)
        jobs = [each.job if isinstance(each, PreparedJob) else each for each in prepared]
        submitted = perf_counter()
        context.add_time("decode", submitted - started)
        report = await (submit or self._submit)(call, jobs)
        context.add_time("queue", perf_counter() - submitted - report.compute_seconds)
        context.add_time("compute", report.compute_seconds)
        if len(jobs) > _FREED_AT_ONCE:
            context.garbage += [prepared, jobs, report]
        context.check()  # A request that was cancelled writes nothing.

        def finish() -> list[Any]:
            return list(map(_finished, prepared, report.outcomes))

        names = sum(
            [len(job.fetch) + len(job.keep) for job in jobs[:_INLINE_NAMES] if isinstance(job, Job)]
        )
        is_quick = len(jobs) + names <= _INLINE_NAMES
        return finish() if is_quick else await self.dispatcher.offload(finish, context)

    async def _submit(self, call: Call, jobs: Jobs, join: Join | None = None) -> Report:
        """Run the jobs. If a cluster loses an input that is also on disk, reload it and retry."""
        for _ in range(_ATTEMPTS):
            if call.stored and self._storage:
                jobs = await self._storage.with_residents(call, jobs)
            reservation = self._reservation(call.context, call.reply_bytes)
            if join and isinstance(job := jobs[0], Job):
                report = await join(job, reservation)
            else:
                report = await self.executor.submit(jobs, self.dispatcher, reservation)
            has_lost = any(given.is_lost for given in call.stored)
            if not (has_lost and any(type(outcome) is GoneError for outcome in report.outcomes)):
                return report
        raise UnavailableError(f"the cluster has lost this request's inputs {_ATTEMPTS} times")

    def _reservation(self, context: RequestContext, reply_bytes: int = 0) -> Reservation:
        return Reservation(self.limits, self.memory, context, reply_bytes)

    async def _read(self, call: Call, read: Callable[[Resolver], T]) -> T:
        def resolve() -> T:
            with call.snapshot(call.refs_in) as snapshot:
                return read(Resolver(call, snapshot, self.limits))

        return resolve() if call.is_small else await self.dispatcher.offload(resolve, call.context)


def _finished(prepared: PreparedJob | OpwireError, outcome: Outputs | OpwireError) -> Any:
    if isinstance(prepared, OpwireError) or isinstance(outcome, OpwireError):
        return outcome
    try:
        return prepared.finish(outcome)
    except OpwireError as error:
        return error.copy()


def _count_cache(call: Call, found: Found, graph: graphs.CheckedGraph) -> None:
    """A graph's plans count against the quota of the tenant whose calls made them."""
    owner, workspace, key, entry = found
    if owner is call.tenant:
        workspace.count_cache(key, entry, graph.cached_bytes, graph.clear_cache)
    else:
        workspace.keep_guest_view(key, entry, call.tenant.store.quota, graph, graph.cached_bytes)


def _find(call: Call, kind: EntryKind) -> Any:
    with call.snapshot() as snapshot:
        return snapshot.find(kind, path_name(call), call.query.get("epoch"))


async def _delete(call: Call, kind: EntryKind) -> None:
    _find(call, kind)
    _unbind(call, [(kind, call.name)])


def _unbind(call: Call, keys: Iterable[Key]) -> None:
    assert call.transaction is not None
    call.transaction.unbind(keys)


def _lists_kept(call: Call) -> bool:
    return bool(call.option("kept", "false", "true") == "true")
