"""Decides where jobs run, and turns whatever goes wrong in one into its error."""

import logging
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from opwire import InternalError, OpwireError, OutOfMemoryError, UnavailableError
from opwire_kernels.backend import Backend
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import NoDeviceError
from opwire_service.execution.jobs import Job, Outputs
from opwire_service.execution.run import Budget, Run, planned
from opwire_service.limits import Limits
from opwire_service.pace import Pace
from opwire_service.settings import ExecutorSettings

logger = logging.getLogger("opwire")

T = TypeVar("T")

# Each kernel spreads over the cores by itself. More workers only let short work pass long work.
WORKERS = 4
# Up to these sizes, handing work to a thread takes longer than doing it.
_INLINE_PLANNING = 16
_INLINE_WORK = 8192


class Report(NamedTuple):
    outcomes: list[Outputs | OpwireError]
    compute_seconds: float


class Executor:
    """Jobs are independent: each gets outputs or an error, and one that is an error stays so."""

    def __init__(self, backend: Backend, limits: Limits) -> None:
        self.backend = backend
        self.limits = limits
        self.is_ready = False
        self._workers = ThreadPoolExecutor(WORKERS, "opwire-worker", backend.attach_thread)

    @classmethod
    def open(cls, settings: ExecutorSettings) -> Self:
        try:
            return cls(open_backend(settings.device), settings)
        except NoDeviceError as reason:
            raise UnavailableError(f"cannot use device {settings.device}: {reason}") from None

    def warm_up(self) -> Future[None]:
        def load() -> None:
            self.backend.warm_up()
            self.is_ready = True

        return self._workers.submit(load)

    async def submit(
        self, jobs: Sequence[Job | OpwireError], pace: Pace, reply_bytes: int
    ) -> Report:
        """The caller will spend `reply_bytes` more on each element that is fetched."""
        # Each is admitted only as its turn comes, so that a batch holds one plan at a time.
        runs: Iterable[Run | OpwireError] = self._admit(jobs, Budget(self.limits, reply_bytes))
        if self.backend.is_host and pace.may_block:
            return self._run(runs)
        if len(jobs) <= _INLINE_PLANNING and sum(map(self._unplanned, jobs)) <= _INLINE_PLANNING:
            runs = list(runs)
            if self._is_instant([run for run in runs if isinstance(run, Run)]):
                return self._run(runs)
        return await pace.aside(partial(self._run, runs), self._workers)

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def _admit(
        self, jobs: Sequence[Job | OpwireError], budget: Budget
    ) -> Iterator[Run | OpwireError]:
        return (
            job if isinstance(job, OpwireError) else self._attempt(Run, job, self.backend, budget)
            for job in jobs
        )

    def _unplanned(self, job: Job | OpwireError) -> int:
        """How many nodes admitting it has to look at, where a source counts for part of one."""
        if isinstance(job, OpwireError):
            return 0
        return len(job.inputs) // 32 + (0 if planned(job, self.backend) else len(job.program.nodes))

    def _is_instant(self, runs: list[Run]) -> bool:
        return sum([run.work for run in runs]) <= _INLINE_WORK and all(
            self.backend.is_host
            and not run.plan.rest
            and all(map(self.backend.is_warm, run.plan.tuned))
            for run in runs
        )

    def _run(self, runs: Iterable[Run | OpwireError]) -> Report:
        start = perf_counter()
        with np.errstate(all="ignore"):
            outcomes = [self._attempt(run.outputs) if isinstance(run, Run) else run for run in runs]
        return Report(outcomes, perf_counter() - start)

    def _attempt(self, work: Callable[..., T], *args: Any) -> T | OpwireError:
        try:
            return work(*args)
        except OpwireError as error:
            return error.reworded(error.detail)
        except MemoryError:
            return OutOfMemoryError(f"{self.backend.name} has no room for this request")
        except Exception as bug:
            return report_bug(bug)


def report_bug(bug: BaseException) -> InternalError:
    """Log the traceback, and give the caller only an id by which to find it."""
    request_id = secrets.token_hex(8)
    logger.error("Request %s failed", request_id, exc_info=bug)
    return InternalError(
        f"this is a bug in opwire; the server's log has it as request {request_id}"
    )
