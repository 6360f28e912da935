"""Admits checked ops and runs them on a backend. It knows nothing of HTTP."""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter
from typing import Any, NamedTuple, Self

import opwire
from opwire import (
    InternalError,
    InvalidArgumentError,
    Op,
    OpwireError,
    OutOfMemoryError,
    UnavailableError,
)
from opwire.clients.transport import Outcome
from opwire_kernels.backend import Backend
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import BadValueError, NoDeviceError
from opwire_service.limits import Limits
from opwire_service.plan import Plan
from opwire_service.settings import ExecutorSettings

logger = logging.getLogger("opwire")

# Each kernel spreads over the cores by itself. More workers only let short work pass long work.
WORKERS = 4
# Up to these sizes, handing work to a thread takes longer than doing it.
_INLINE_OPS = 16
_INLINE_ELEMENTS = 512


class Report(NamedTuple):
    outcomes: list[Outcome]
    compute_seconds: float


class Executor:
    """Entries are independent: each gets outputs or an error, and one that is an error stays so."""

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

    def info(self) -> dict[str, Any]:
        return {
            "version": opwire.__version__,
            "device": self.backend.name,
            "backend": self.backend.description,
            "limits": self.limits.stated(),
        }

    def run(self, entries: Sequence[Op | OpwireError]) -> list[Outcome]:
        """For a caller whose thread may block."""
        if self.backend.is_host:
            return self._run(self._admit(entries, 0)).outcomes
        return self._workers.submit(self._admit_and_run, entries, 0).result().outcomes

    async def submit(self, entries: Sequence[Op | OpwireError], reply_bytes: int = 0) -> Report:
        """For an event loop. The caller will spend `reply_bytes` more on each output element."""
        loop = asyncio.get_running_loop()
        if len(entries) > _INLINE_OPS:
            return await loop.run_in_executor(
                self._workers, self._admit_and_run, entries, reply_bytes
            )
        plans = self._admit(entries, reply_bytes)
        if self._is_instant([plan for plan in plans if isinstance(plan, Plan)]):
            return self._run(plans)
        return await loop.run_in_executor(self._workers, self._run, plans)

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def _admit_and_run(self, entries: Sequence[Op | OpwireError], reply_bytes: int) -> Report:
        return self._run(self._admit(entries, reply_bytes))

    def _admit(
        self, entries: Sequence[Op | OpwireError], reply_bytes: int
    ) -> list[Plan | OpwireError]:
        """The entries share one request's memory, first come, first served."""
        plans: list[Plan | OpwireError] = []
        taken = 0
        for op in entries:
            if isinstance(op, OpwireError):
                plans.append(op)
                continue
            try:
                plan = Plan(op, self.backend)
                needed = taken + plan.memory
                if reply_bytes:
                    needed += reply_bytes * sum(spec.size for spec in op.specs)
                self.limits.check("max_memory_bytes", needed, "the request needs {} bytes")
            except OpwireError as error:
                plans.append(error.within(op.op_name))
            else:
                plans.append(plan)
                taken = needed
        return plans

    def _is_instant(self, plans: list[Plan]) -> bool:
        return sum([plan.extent for plan in plans]) <= _INLINE_ELEMENTS and all(
            self.backend.is_host and self.backend.is_warm(plan.dtype) for plan in plans
        )

    def _run(self, plans: list[Plan | OpwireError]) -> Report:
        start = perf_counter()
        outcomes = [self._outcome(plan) if isinstance(plan, Plan) else plan for plan in plans]
        return Report(outcomes, perf_counter() - start)

    def _outcome(self, plan: Plan) -> Outcome:
        error: OpwireError
        try:
            return plan.run(self.backend)
        except BadValueError as refusal:
            error = InvalidArgumentError(str(refusal))
        except MemoryError:
            error = OutOfMemoryError(f"{self.backend.name} has no room for {plan.memory} bytes")
        except Exception as bug:
            error = report_bug(bug)
        return error.within(plan.op.op_name)


def report_bug(bug: BaseException) -> InternalError:
    """Log the traceback, and give the caller only an id by which to find it."""
    request_id = secrets.token_hex(8)
    logger.error("Request %s failed", request_id, exc_info=bug)
    return InternalError(
        f"this is a bug in opwire; the server's log has it as request {request_id}"
    )
