"""One request's jobs on the gateway, until each has an outcome."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from distributed import Future

from opwire import GoneError, OpwireError, TooLargeError
from opwire_kernels.cancellation import cancellable
from opwire_service.cluster.delivery import Delivered
from opwire_service.cluster.handles import RemoteResident
from opwire_service.cluster.packing import Packed
from opwire_service.cluster.payloads import JobResult, PackedProgram, RequestInfo, TaskPayload
from opwire_service.cluster.splitting import (
    JobGroup,
    already_resident,
    residents_read,
    split,
    total_bytes,
)
from opwire_service.runtime.jobs import Job, Outputs, Resident
from opwire_service.runtime.reservation import Reservation
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import Dispatcher

T = TypeVar("T")

# With this many values or fewer, packing is quicker than handing it to a thread.
_INLINE_SLOTS = 256


class ClusterRequest:
    def __init__(
        self, jobs: Sequence[Job | OpwireError], dispatcher: Dispatcher, reservation: Reservation
    ) -> None:
        self._dispatcher, self.reservation = dispatcher, reservation
        self.outcomes: list[Any] = list(jobs)
        self.pending = {index: job for index, job in enumerate(jobs) if isinstance(job, Job)}
        self.writes = any(job.keep for job in self.pending.values())
        self.compute_seconds = 0.0
        self._is_small = (
            sum([1 + job.program.size for job in self.pending.values()]) <= _INLINE_SLOTS
        )

    async def offload(self, work: Callable[[], T]) -> T:
        """Queues under a new context, since the request's `on_cancel` may already be in use."""
        if self._is_small:
            return work()
        context = self.reservation.context
        checked = partial(cancellable, context.check, work)
        return await self._dispatcher.offload(checked, RequestContext(context.tenant))

    def admit(self, room_on_a_worker: int) -> None:
        """Check the limits that span workers. Each worker admits its own jobs later."""
        is_batch = len(self.pending) > 1
        for index, job in list(self.pending.items()):
            try:
                if (size := total_bytes(set(residents_read(job)))) > room_on_a_worker:
                    raise TooLargeError(
                        f"the residents that it reads take {size} bytes, and must come together on "
                        f"one worker, past that worker's room for {room_on_a_worker}"
                    )
                if is_batch:
                    self.reservation.add(PackedProgram.of(job.program).output_bytes, job.program)
            except TooLargeError as error:
                self._end(index, error.copy())

    def fail_lost_jobs(self) -> None:
        for index, job in list(self.pending.items()):
            for name, given in zip(job.program.sources, job.inputs, strict=True):
                if name is not None and isinstance(given, Resident) and given.is_lost:
                    gone = GoneError("the tensor is gone: every copy of it was lost", "lost")
                    self._end(index, gone.within(name) if name else gone)
                    break

    def pack(self, limits: dict[str, int], workers: int) -> dict[JobGroup, Packed[TaskPayload]]:
        self.fail_lost_jobs()
        context, reply_bytes = self.reservation.context, self.reservation.reply_bytes
        info = RequestInfo(
            context.id, context.tenant, self._dispatcher.is_shared, limits, reply_bytes
        )
        return {group: group.pack(info) for group in split(self.pending, workers) if group.jobs}

    def unpack(self, returns: Sequence[tuple[JobGroup, Delivered | None]]) -> None:
        seconds = 0.0
        for group, delivered in returns:
            if delivered is None:
                continue
            reply, futures = delivered.reply.open(), iter(delivered.kept)
            if reply.refusal:
                raise reply.refusal.copy()
            seconds = max(seconds, reply.compute_seconds)
            for (index, job), done in zip(group.jobs.items(), reply.outcomes, strict=True):
                if isinstance(done, OpwireError):
                    self._end(index, done)
                    continue
                elements = sum([array.size for array in done.fetched])
                self.reservation.acquire_reply(self.reservation.reply_bytes * elements)
                kept = _kept(job, done, futures)
                self._end(index, Outputs(done.fetched, kept, reply.device, done.profile))
        self.compute_seconds += seconds

    def _end(self, index: int, outcome: Outputs | OpwireError) -> None:
        self.outcomes[index] = outcome
        del self.pending[index]


def _kept(job: Job, done: JobResult, futures: Iterator[Future]) -> list[Resident]:
    new = (RemoteResident(next(futures), spec) for spec in done.kept)
    return [already_resident(job, k) or next(new) for k in job.keep]
