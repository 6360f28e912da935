"""One job, from its admission to its outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire import InvalidArgumentError, Spec
from opwire.core.spec import Array, describe
from opwire_kernels.backend import Backend
from opwire_kernels.errors import BadValueError
from opwire_service.runtime.jobs import Job, Outputs, Resident
from opwire_service.runtime.plan import Plan, Step, size_in_bytes
from opwire_service.runtime.reservation import Reservation
from opwire_service.scheduling.context import RequestContext

_PLANS_PER_PROGRAM = 8


def planned(job: Job, backend: Backend) -> Plan | None:
    """The job's plan, if a job with the same shapes has made it already."""
    return job.program.plans.get(_key(job, backend))


def _key(job: Job, backend: Backend) -> tuple[Any, ...]:
    slots = job.program.open_sources
    return (backend, *[job.inputs[slot].shape for slot in slots]) if slots else (backend,)


class Run:
    """Making one admits the job."""

    def __init__(self, job: Job, backend: Backend, reservation: Reservation) -> None:
        self._job, self._backend, self._reservation = job, backend, reservation
        self._sent = self.memory = self._on_host = 0
        for name, given in zip(job.program.sources, job.inputs, strict=True):
            if name is None or type(given) is Resident:
                continue
            if not isinstance(given, np.ndarray):
                raise InvalidArgumentError(
                    f"{name}: expected a tensor with data, got only {describe(given)}"
                )
            is_laid_out = (flags := given.flags).c_contiguous and flags.aligned
            self._sent += given.nbytes if is_laid_out else 2 * given.nbytes

        if (plan := planned(job, backend)) is None:
            plan, plans = Plan(job.program, job.inputs, backend), job.program.plans
            if len(plans) >= _PLANS_PER_PROGRAM:
                plans.clear()
            plans[_key(job, backend)] = plan
        self.plan = plan
        self._admit(plan, is_whole=not plan.rest)

    @property
    def work(self) -> int:
        """In elements of a plain kernel. What was sent may have to be checked or copied."""
        return self.plan.work + self._sent // 8 + len(self._job.keep)

    def outputs(self) -> Outputs:
        """The caller silences NumPy's warnings."""
        job, backend, plan = self._job, self._backend, self.plan
        context = self._reservation.context
        context.check()
        self._reservation.acquire()
        values = [*map(self._load, job.program.sources, job.inputs)]
        values += [None] * (job.program.slots - len(values))
        try:
            _follow(plan.steps, values, context)
            if plan.rest:
                plan = self._plan_and_follow_the_rest(values)
            kept = [self._keep(plan, slot, values[slot]) for slot in job.keep] if job.keep else []
            fetched = [self._fetch(plan, slot, values[slot]) for slot in job.fetch]
            return Outputs(fetched, kept, backend.name)
        finally:
            backend.finish()

    def _plan_and_follow_the_rest(self, values: list[Any]) -> Plan:
        plan, download = self.plan.continued(), self._backend.download
        for node in plan.rest:
            args = {
                name: plan.known[slot] if slot in plan.known else download(values[slot])
                for name, slot in node.arg_slots.items()
            }
            plan.add(node, args)
            self._admit(plan, is_whole=node is plan.rest[-1])
            self._reservation.acquire()
            _follow(plan.steps, values, self._reservation.context)
            plan.steps.clear()
        return plan

    def _admit(self, plan: Plan, is_whole: bool) -> None:
        job, specs = self._job, plan.specs
        self._reservation.check_flops(*plan.longest)
        needed, reply_size = plan.peak, 0
        if is_whole:
            copies = text = fetched = 0
            counted = set()  # A result's own bytes are among the live ones, but only once.
            for slot in job.fetch:
                if slot < len(job.inputs) or slot in plan.views or slot in counted:
                    copies += size_in_bytes(specs[slot])
                counted.add(slot)
                fetched += size_in_bytes(specs[slot])
                text += self._reservation.reply_bytes * specs[slot].size
            for slot in job.keep:
                copies += size_in_bytes(specs[slot]) * self._is_borrowed(plan, slot)
            needed = max(needed, plan.live + copies) + text
            reply_size = fetched + text
        more = max(self._sent + needed - self.memory, 0)
        on_host = 0 if self._backend.is_host else max(plan.host_peak, reply_size, self._on_host)
        self._reservation.add(more, job.program, on_host - self._on_host)
        self.memory, self._on_host = self.memory + more, on_host
        self._reservation.reply_size += reply_size

    def _load(self, name: str | None, given: Array | Resident | Spec) -> Any:
        if name is None or not isinstance(given, np.ndarray):
            return given.array if isinstance(given, Resident) else None
        if given.dtype.kind == "b" and given.size and (byte := given.view(np.uint8).max()) > 1:
            raise InvalidArgumentError(f"{name}: expected bytes of 0 or 1 for bool, got {byte}")
        return self._backend.upload(given)

    def _keep(self, plan: Plan, slot: int, value: Any) -> Resident:
        inputs = self._job.inputs
        if slot < len(inputs) and isinstance(resident := inputs[slot], Resident):
            return resident
        return Resident(self._backend.lasting(value, self._is_borrowed(plan, slot)))

    def _fetch(self, plan: Plan, slot: int, value: Any) -> Array:
        array = self._backend.download(value)
        # What was not laid out has just been copied.
        if self._is_borrowed(plan, slot) and self._backend.is_host and value.flags.c_contiguous:
            array = array.view()
            array.setflags(write=False)
        return array

    def _is_borrowed(self, plan: Plan, slot: int) -> bool:
        inputs = self._job.inputs
        is_callers = slot < len(inputs) and type(inputs[slot]) is not Resident
        return slot in plan.views or (is_callers and self._backend.is_host)


def _follow(steps: Sequence[Step], values: list[Any], context: RequestContext) -> None:
    for run, reads, writes, frees, node in steps:
        if context.error:
            context.check()
        try:
            values[writes] = run(*[values[slot] for slot in reads])
        except BadValueError as refusal:
            raise InvalidArgumentError(f"{node.label}: {refusal}") from None
        for slot in frees:
            values[slot] = None
