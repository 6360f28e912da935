"""What runs on a worker: a payload's jobs, on the same executor that a single server uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from dask.sizeof import sizeof

from opwire import OpwireError, UnavailableError
from opwire.clients.transport import run_to_end
from opwire.core.cache import LruCache
from opwire.core.spec import Array, spec_like
from opwire_service.cluster.packing import Packed
from opwire_service.cluster.payloads import (
    Dependency,
    JobResult,
    PackedProgram,
    RemoteJob,
    Reply,
    TaskPayload,
)
from opwire_service.compiler.program import Program
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.runtime.jobs import Job, Outputs, Resident
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import BlockingDispatcher

BATCH_SLOTS = "batch"
"""A Dask resource that limits a batch's many tasks, to leave threads for other requests."""
_CACHED_NODES = 65_536


class WorkerResident:
    """A resident on this worker's device. Pickling it, for a transfer or a spill, downloads it."""

    def __init__(self, resident: Resident) -> None:
        self.resident = resident

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (Packed(WorkerRuntime.current.executor.to_host(self.resident)),)


def _unpickle(packed: Packed[Array]) -> WorkerResident:
    return WorkerResident(WorkerRuntime.current.executor.from_host(packed.open()))


@dataclass
class Result:
    reply: Packed[Reply]
    kept: list[WorkerResident]
    """The outputs to keep. They stay here only until each gets a Dask key of its own."""


class WorkerRuntime:
    """A worker's executor and caches. It is a singleton, since Dask's tasks are plain functions."""

    current: ClassVar["WorkerRuntime"]

    def __init__(self, executor: LocalExecutor) -> None:
        WorkerRuntime.current, self.executor = self, executor
        self.memory = WorkMemory(executor.limits, is_shared=False)
        self._programs: LruCache[Program] = LruCache(_CACHED_NODES)
        self._contexts: dict[str, RequestContext] = {}

    def expect(self, key: str) -> None:
        """Create a task's context early, since it may be cancelled before its thread starts."""
        self._contexts[key] = RequestContext()

    def cancel(self, key: str) -> None:
        if context := self._contexts.get(key):
            context.cancel(UnavailableError("the scheduler cancelled the work"))

    def run(
        self, key: str, payload: Packed[TaskPayload], residents: Sequence[WorkerResident]
    ) -> Result:
        try:
            with self._contexts[key] as context:
                return self._run(context, payload.open(), residents)
        finally:
            del self._contexts[key]

    def _run(
        self, context: RequestContext, payload: TaskPayload, residents: Sequence[WorkerResident]
    ) -> Result:
        info, executor = payload.info, self.executor
        context.tenant, context.id = info.tenant, info.request_id
        self.memory.set_shared(info.is_shared)
        limits = executor.limits.model_copy(update=info.limits)
        reservation = Reservation(limits, self.memory, context, info.reply_bytes)
        jobs = [self._job(item, residents) for item in payload.items]
        outcomes, seconds = run_to_end(executor.submit(jobs, BlockingDispatcher(), reservation))
        reply = Reply(list(map(_done, outcomes)), executor.backend.name, seconds, context.error)
        kept = [
            WorkerResident(resident)
            for o in outcomes
            if isinstance(o, Outputs)
            for resident in o.kept
        ]
        return Result(Packed(reply), kept)

    def _job(self, item: RemoteJob, residents: Sequence[WorkerResident]) -> Job:
        inputs = [
            residents[given.place].resident if isinstance(given, Dependency) else given
            for given in item.inputs
        ]
        return Job(self._program(item.program), inputs, item.fetch, item.keep, item.is_profiled)

    def _program(self, packed: PackedProgram) -> Program:
        if (program := self._programs.get(packed.id)) is None:
            program = packed.packed.open().program()
            self._programs.put(packed.id, program, 1 + program.size)
        return program


def run(key: str, payload: Packed[TaskPayload], *residents: WorkerResident) -> Result:
    """The function that every Dask task calls."""
    return WorkerRuntime.current.run(key, payload, residents)


def _done(outcome: Outputs | OpwireError) -> JobResult | OpwireError:
    if isinstance(outcome, OpwireError):
        return outcome
    return JobResult(outcome.fetched, list(map(spec_like, outcome.kept)), outcome.profile)


sizeof.register(WorkerResident, lambda held: held.resident.nbytes)
sizeof.register(Result, lambda result: result.reply.nbytes + sum(map(sizeof, result.kept)))
