"""Runs jobs on this machine, inline or on a worker thread, and turns failures into errors."""

import asyncio
import logging
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from time import perf_counter
from typing import Any, Self, TypeVar

import numpy as np

from opwire import OpwireError, OutOfMemoryError, UnavailableError
from opwire.core.spec import Array
from opwire_kernels import isolation, pool, prepacked
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import cancellable
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import NoDeviceError
from opwire_service.compiler.plan import Plan
from opwire_service.config import capacity
from opwire_service.config.limits import Limits
from opwire_service.config.settings import ExecutorSettings
from opwire_service.logs import report_bug
from opwire_service.runtime.jobs import Job, Memory, Report, Resident
from opwire_service.runtime.reservation import Reservation
from opwire_service.runtime.run import Run
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import MAX_THREADS, WORKERS, Dispatcher

logger = logging.getLogger("opwire")

T = TypeVar("T")

# Up to these sizes, handing work to a thread takes longer than doing it.
_INLINE_PLANNING = 16
_INLINE_WORK = 8192
# Work is only an estimate. Somewhat more of it is tiny too, if its last run was this quick.
_INLINE_SECONDS, _INLINE_TIMED_WORK = 400e-6, 16 * _INLINE_WORK


class LocalExecutor:
    """The `Executor` for one device of this machine."""

    concurrency, losses = WORKERS, 0

    def __init__(self, backend: Backend, limits: Limits) -> None:
        self.backend = backend
        self.limits = limits
        self.not_ready_reason: str | None = "the kernels are still compiling"
        self.failure: OpwireError | None = None
        # A weak reference, so that the threads end when the executor is dropped.
        attach = partial(LocalExecutor._attach_thread, weakref.proxy(self))
        self._workers = ThreadPoolExecutor(MAX_THREADS, "opwire-worker", attach)

    @classmethod
    def open(cls, settings: ExecutorSettings, tenants: int = 1, memory: int | None = None) -> Self:
        try:
            backend = open_backend(settings.device)
        except NoDeviceError as reason:
            raise UnavailableError(f"cannot use device {settings.device}: {reason}") from None
        return cls(backend, capacity.fit(settings, backend.gpu_bytes, tenants, memory))

    def memory(self) -> Memory:
        on_host = pool.idle_bytes() + prepacked.copies.copied_bytes
        return Memory(on_host + self.backend.pooled_gpu_bytes)

    async def start(self) -> None:
        isolation.is_wanted = True
        logger.info("Loading the kernels. A first start compiles them, which takes a while.")
        try:
            await asyncio.wrap_future(self._workers.submit(self.backend.warm_up))
        except Exception as error:
            logger.exception("The kernels failed to load")
            raise UnavailableError(f"the kernels failed to load: {error}") from None
        self.not_ready_reason = None

    async def stop(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)

    async def describe(self) -> dict[str, Any]:
        return {"device": self.backend.name, "backend": self.backend.description, "workers": []}

    def to_host(self, resident: Resident) -> Array:
        return self._on_device(partial(self.backend.download, resident.array))

    def from_host(self, array: Array) -> Resident:
        backend = self.backend
        return self._on_device(
            lambda: Resident(backend.lasting(backend.upload(array), is_borrowed=backend.is_host))
        )

    async def submit(
        self, jobs: Sequence[Job | OpwireError], dispatcher: Dispatcher, reservation: Reservation
    ) -> Report:
        # A generator, so that a batch holds only one job's plan at a time.
        runs: Iterable[Run | OpwireError] = self._admit(jobs, reservation)
        if self.backend.is_host and dispatcher.may_block:
            return self._run(runs, reservation)
        is_few = len(jobs) <= _INLINE_PLANNING
        if is_few and sum(map(self._planning_cost, jobs)) <= _INLINE_PLANNING:
            runs = list(runs)
            if self._is_instant([run for run in runs if isinstance(run, Run)]):
                reservation.may_wait = False
                return self._run(runs, reservation)
        with self._reporting_broken_pool():
            work = partial(self._run, runs, reservation)
            return await dispatcher.compute(work, reservation.context, self._workers)

    def _on_device(self, work: Callable[[], T]) -> T:
        def finished() -> T:
            try:
                return work()
            finally:
                self.backend.finish()

        with self._reporting_broken_pool():
            return work() if self.backend.is_host else self._workers.submit(finished).result()

    def _attach_thread(self) -> None:
        """Prepare a new worker thread. A failure here breaks the whole thread pool."""
        try:
            self.backend.attach_thread()
        except Exception:
            self._fail()
            raise

    @contextmanager
    def _reporting_broken_pool(self) -> Iterator[None]:
        try:
            yield
        except BrokenExecutor:
            raise UnavailableError(self._fail().detail) from None

    def _fail(self) -> OpwireError:
        """Mark the device as failed. The probes then fail, and the process exits."""
        self.failure = self.failure or UnavailableError(
            f"{self.backend.name} has failed, and works again only once the server has restarted"
        )
        return self.failure

    def _admit(
        self, jobs: Sequence[Job | OpwireError], reservation: Reservation
    ) -> Iterator[Run | OpwireError]:
        return (
            job
            if isinstance(job, OpwireError)
            else self._attempt(reservation.context, Run, job, self.backend, reservation)
            for job in jobs
        )

    def _planning_cost(self, job: Job | OpwireError) -> int:
        """The cost of planning a job, in nodes. An input counts as a fraction of a node."""
        if isinstance(job, OpwireError):
            return 0
        is_planned = Plan.cached(job.program, job.inputs, self.backend)
        return len(job.inputs) // 32 + (0 if is_planned else job.program.opened_size)

    def _is_instant(self, runs: list[Run]) -> bool:
        """Whether the runs are tiny and already compiled, so the event loop can run them."""
        was_quick = sum([run.plan.seconds for run in runs]) <= _INLINE_SECONDS
        limit = _INLINE_TIMED_WORK if was_quick else _INLINE_WORK
        return sum([run.work for run in runs]) <= limit and all(
            self.backend.is_host
            and run.plan.is_static
            and all(map(self.backend.is_warm, run.plan.schedule.tuned))
            for run in runs
        )

    def _run(self, runs: Iterable[Run | OpwireError], reservation: Reservation) -> Report:
        start, context = perf_counter(), reservation.context
        outcomes = []
        with np.errstate(all="ignore"):
            for run in runs:
                if isinstance(run, Run):
                    began = perf_counter()
                    outcomes.append(outcome := self._attempt(context, run.outputs))
                    if not (run.plan.iterates or isinstance(outcome, OpwireError)):
                        run.plan.seconds = perf_counter() - began
                else:
                    outcomes.append(run)
                if context.error:
                    break
        reservation.release_work()
        return Report(outcomes, perf_counter() - start)

    def _attempt(
        self, context: RequestContext, work: Callable[..., T], *args: Any
    ) -> T | OpwireError:
        try:
            return cancellable(context.check, work, *args)
        except OpwireError as error:
            return error.copy()
        except Exception as error:
            return self._as_opwire_error(error, context)

    def _as_opwire_error(self, error: Exception, context: RequestContext) -> OpwireError:
        backend = self.backend
        if backend.is_out_of_memory(error):
            return OutOfMemoryError(f"{backend.name} has no room for this request")
        bug = report_bug(error, context.id)
        if not backend.is_broken():
            return bug
        context.error = self._fail()
        return context.error
