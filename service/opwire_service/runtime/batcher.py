"""Joins concurrent calls of one graph into one job, along the first axis of their feeds.

Nothing waits for company. Calls gather only while an earlier one of their sizes runs. If a joined
job fails, each of its calls runs alone, so no caller ever gets an error that another caused.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from opwire import OpwireError, UnavailableError
from opwire_service.compiler.rows.proofs import RowProofs
from opwire_service.runtime.jobs import Executor, Job, Outputs, Report
from opwire_service.runtime.reservation import Reservation
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import WORKERS, Dispatcher
from opwire_service.scheduling.memory_limiter import MemoryLimiter

T = TypeVar("T")

# Another tenant's job may be stuck in that tenant's queue, so a call waits only this long for it.
_PATIENCE_SECONDS = 0.05
_COPIED_INLINE = 1 << 20


@dataclass(eq=False)
class _Call:
    job: Job
    rows: int
    tenant: str
    is_guest: bool
    woken: Any
    """A future, which is set when the call has its part, or must run something, or is cancelled."""
    counts: frozenset[int] = frozenset()
    """The counts of rows that a job of its sizes may have."""
    is_overdue: bool = False
    batch: "_Batch | None" = None
    part: Report | None = None

    def wake(self) -> None:
        if not self.woken.done():
            self.woken.set_result(None)


@dataclass(eq=False)
class _Batch:
    calls: list[_Call]
    """The first one's tenant pays for the batch: with its turn, its memory and its plans."""
    context: RequestContext
    is_run_by_caller: bool


@dataclass
class _Lane:
    """The calls that could share a job: they fetch the same values, and have the same sizes."""

    key: Hashable
    max_rows: int
    waiting: list[_Call] = field(default_factory=list)
    running: list[_Batch] = field(default_factory=list)


class Batcher:
    def __init__(
        self,
        executor: Executor,
        dispatcher: Dispatcher,
        bodies: MemoryLimiter,
        reservation: Callable[[RequestContext], Reservation],
    ) -> None:
        self._executor, self._dispatcher = executor, dispatcher
        self._bodies, self._reservation = bodies, reservation
        self._lanes: dict[Hashable, _Lane] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._lock = threading.Lock()  # For `embedded()`, whose callers are threads.

    async def submit(
        self, job: Job, reservation: Reservation, *, max_rows: int, is_guest: bool
    ) -> Report:
        """As the executor's `submit`. `is_guest` says that the graph is another tenant's."""
        context, proofs = reservation.context, RowProofs.of(job.program, max_rows)
        alone = partial(self._executor.submit, [job], self._dispatcher, reservation)
        if not 0 < (rows := _rows(job, proofs)) < max_rows:
            return await alone()
        sizes: Any = tuple([job.inputs[k].shape[axis] for k, axis in proofs.dimensions])
        key = tuple([y.ref for y in job.program.function.outputs]), sizes
        woken: Any = Future() if self._dispatcher.may_block else asyncio.Future[None]()
        call = _Call(job, rows, context.tenant, is_guest, woken)
        if key in self._lanes:
            if (counts := proofs.known.get(sizes)) is None:
                prove = partial(proofs.row_counts, job.program, sizes)
                counts = await self._dispatcher.offload(prove, context)
            if rows not in counts:
                return await alone()
            call.counts = counts

        context.check()
        with self._lock:
            lane = self._lanes.setdefault(key, _Lane(key, max_rows))
            lane.waiting.append(call)
            self._advance(lane)
        try:
            await self._wait(lane, call, context)
            if (batch := call.batch) and batch.is_run_by_caller and batch.calls[0] is call:
                if len(batch.calls) == 1:
                    return await alone()
                await self._run(lane, batch)
        finally:
            self._leave(lane, call)
        context.check()
        if call.part and _has_room_for(call.part, reservation):
            return await self._own_copy(call.part, context)
        call.part = None  # It would keep the whole batch's outputs alive.
        return await alone()

    async def _wait(self, lane: _Lane, call: _Call, context: RequestContext) -> None:
        def lose_patience() -> None:
            with self._lock:
                call.is_overdue = True
                self._advance(lane)

        if call.woken.done() or self._dispatcher.may_block:
            call.woken.result()
            return
        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, lose_patience)
        context.on_cancel = call.wake
        try:
            await call.woken
        finally:
            context.on_cancel = None
            timer.cancel()

    def _leave(self, lane: _Lane, call: _Call) -> None:
        with self._lock:
            call.wake()
            if (batch := call.batch) is None:
                lane.waiting.remove(call)
            elif batch.is_run_by_caller and batch.calls[0] is call:
                self._end(lane, batch)
            elif batch in lane.running and all(each.woken.done() for each in batch.calls):
                batch.context.cancel(UnavailableError("every call of the batch has left"))
            call.batch = None  # The cycle would keep the feeds alive.

    def _end(self, lane: _Lane, batch: _Batch) -> None:
        if batch in lane.running:
            lane.running.remove(batch)
            for call in batch.calls:
                call.wake()
            self._advance(lane)

    def _advance(self, lane: _Lane) -> None:
        """Start every batch that is due. The caller holds the lock."""
        started: set[str] = set()
        while calls := self._next_calls(lane, started):
            is_run_by_caller = len(calls) == 1 or self._dispatcher.may_block
            batch = _Batch(calls, RequestContext(calls[0].tenant), is_run_by_caller)
            lane.running.append(batch)
            started.add(calls[0].tenant)
            for call in calls:
                lane.waiting.remove(call)
                call.batch = batch
            if is_run_by_caller:
                calls[0].wake()
            else:  # A task of its own, so that any of the callers may leave.
                self._tasks.add(task := asyncio.create_task(self._run(lane, batch)))
                task.add_done_callback(self._tasks.discard)
        if not lane.running and self._lanes.get(lane.key) is lane:
            del self._lanes[lane.key]

    def _next_calls(self, lane: _Lane, started: set[str]) -> list[_Call]:
        """`started` has the tenants whose batches are about to ask for a turn."""
        waiting = [call for call in lane.waiting if not call.woken.done()]
        devices = max(self._executor.concurrency // WORKERS, 1)
        if len(lane.running) < devices or sum([c.rows for c in waiting]) >= lane.max_rows:
            due = waiting
        else:
            paying = Counter(batch.context.tenant for batch in lane.running)
            due = [call for call in waiting if call.is_overdue and paying[call.tenant] < devices]
        if not due:
            return []
        # Tenants mix only in a guest's batch, since the owner must not pay for its guests, and
        # only in one that can start at once, since none must wait in another's queue.
        hosts = (c for c in waiting if c.is_guest and c.tenant not in started)
        host = next((c for c in hosts if self._dispatcher.has_slot(c.tenant)), None)
        first = host or due[0]
        others = [c for c in waiting if c is not first and (host or c.tenant == first.tenant)]
        calls, rows = [first], first.rows
        for call in _in_turns(others):
            if rows + call.rows in first.counts and call.rows in first.counts:
                calls.append(call)
                rows += call.rows
        return calls

    async def _run(self, lane: _Lane, batch: _Batch) -> None:
        """Give each call its part, or leave them all to run alone."""
        calls, job = batch.calls, batch.calls[0].job
        fed = RowProofs.of(job.program, lane.max_rows).fed
        parts: dict[int, list[Any]] = {k: [call.job.inputs[k] for call in calls] for k in fed}

        def joined() -> Job:
            inputs = list(job.inputs)
            for k, arrays in parts.items():
                inputs[k] = np.concatenate(arrays)
            return job._replace(inputs=inputs)

        try:
            with batch.context as context, suppress(OpwireError, MemoryError):
                size = sum([x.nbytes for arrays in parts.values() for x in arrays])
                self._bodies.grow(context, size)
                # No tenant must wait in another's queue: for the copy, for a turn, or for memory.
                is_mixed = any(call.tenant != context.tenant for call in calls)
                whole = await self._copy(joined, size, RequestContext() if is_mixed else context)
                if is_mixed and not self._dispatcher.has_slot(context.tenant):
                    return
                reservation = self._reservation(context)
                reservation.may_wait = not is_mixed
                report = await self._executor.submit([whole], self._dispatcher, reservation)
                if isinstance(outputs := report.outcomes[0], Outputs):
                    start = 0
                    for call in calls:
                        own = [y[start : start + call.rows] for y in outputs.fetched]
                        call.part = report._replace(outcomes=[outputs._replace(fetched=own)])
                        start += call.rows
        finally:
            with self._lock:
                self._end(lane, batch)

    async def _own_copy(self, part: Report, context: RequestContext) -> Report:
        """As a view, a call's part would keep the other callers' rows alive, and within reach."""
        outputs: Any = part.outcomes[0]
        size = sum([y.nbytes for y in outputs.fetched])
        copies = await self._copy(lambda: [y.copy() for y in outputs.fetched], size, context)
        return part._replace(outcomes=[outputs._replace(fetched=copies)])

    async def _copy(self, work: Callable[[], T], size: int, context: RequestContext) -> T:
        return work() if size <= _COPIED_INLINE else await self._dispatcher.offload(work, context)


def _has_room_for(part: Report, reservation: Reservation) -> bool:
    """Claim a reply's memory. Failing that, the call runs alone, and so may wait for memory."""
    outputs: Any = part.outcomes[0]
    size = sum([y.nbytes + y.size * reservation.reply_bytes for y in outputs.fetched])
    with suppress(OpwireError):
        if size <= reservation.max_bytes:
            reservation.acquire_reply(size)
            return True
    return False


def _rows(job: Job, proofs: RowProofs) -> int:
    """How many each of its feeds has, or 0 if the job has to run alone."""
    feeds: list[Any] = [job.inputs[k] for k in proofs.fed]
    are_arrays = all(type(x) is np.ndarray and x.size for x in feeds)
    if job.keep or job.is_profiled or proofs.unbatched or not are_arrays:
        return 0
    counts = {len(x) for x in feeds}
    return counts.pop() if len(counts) == 1 else 0


def _in_turns(calls: Sequence[_Call]) -> list[_Call]:
    """Each tenant's oldest, then each one's next, and so on."""
    seen: Counter[str] = Counter()
    turns = {}
    for call in calls:
        turns[call] = seen[call.tenant] = seen[call.tenant] + 1
    return sorted(calls, key=turns.__getitem__)
