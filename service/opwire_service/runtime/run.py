"""One job, from its admission to its outputs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opwire import InvalidArgumentError, InvalidIndexError, LinAlgError, OpwireError, Spec
from opwire.core.spec import Array, Tensor, describe, spec_like
from opwire.ir.node import Node, TypedOp
from opwire_kernels.backend import Backend
from opwire_kernels.errors import BadIndexError, BadMatrixError, BadValueError
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.program import Program
from opwire_service.compiler.regions import Region
from opwire_service.compiler.schedule import DynamicStep, check_known, size_in_bytes
from opwire_service.runtime.control import run_control
from opwire_service.runtime.jobs import Job, Outputs, Resident
from opwire_service.runtime.profiler import Profiler, untimed
from opwire_service.runtime.reservation import Reservation

_REFUSALS: dict[type, type[OpwireError]] = {
    BadIndexError: InvalidIndexError,
    BadMatrixError: LinAlgError,
}


class Run:
    """One execution of a job. The constructor reserves its memory, or raises."""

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
            is_contiguous = (flags := given.flags).c_contiguous and flags.aligned
            self._sent += given.nbytes if is_contiguous else 2 * given.nbytes
        self.plan = plan = Plan.of(job.program, job.inputs, backend)
        reservation.check_flops(*plan.longest)
        self._profiler = Profiler(job.program, plan, backend) if job.is_profiled else None
        if plan.is_static:
            self._admit_with_outputs(plan.specs, plan.views, plan.live)
        else:
            self._admit(plan.peak, plan.host_peak)

    @property
    def work(self) -> int:
        """In elements of a plain kernel. What was sent may have to be checked or copied."""
        return self.plan.work + self._sent // 8 + len(self._job.keep)

    def outputs(self) -> Outputs:
        """The caller silences NumPy's warnings."""
        job, backend, plan = self._job, self._backend, self.plan
        self._reservation.context.check()
        self._reservation.acquire()
        try:
            values, views, held = backend.checked(self._computed)
            if not plan.is_static:
                results = [values[slot] for slot in plan.outputs]
                self._admit_with_outputs([*map(spec_like, results)], views, plan.live + held)
                self._reservation.acquire()
            kept = [self._keep(plan.outputs[k], values, views) for k in job.keep]
            fetched, seen = [], set()
            for slot in map(plan.outputs.__getitem__, job.fetch):
                fetched.append(
                    self._fetch(values[slot], slot in seen or self._is_borrowed(slot, views))
                )
                seen.add(slot)
            profile = None
            if self._profiler:
                profile = {"steps": self._profiler.steps, "admitted_bytes": self.memory}
            return Outputs(fetched, kept, backend.name, profile)
        finally:
            backend.finish()

    def _computed(self) -> tuple[list[Any], set[int], int]:
        job = self._job
        values = [
            given.array if type(given) is Resident else self._load(name, given)
            for name, given in zip(job.program.sources, job.inputs, strict=True)
        ]
        return values, *self._follow(self.plan, values, 0, job.program.label)

    def _follow(
        self, plan: Plan, values: list[Any], outside: int, label: Callable[[Node], str]
    ) -> tuple[set[int], int]:
        """Run a plan on its sources' values, while so many bytes are held outside it.

        Gives the slots that are views, and the bytes still held that the plan could not foresee.
        """
        values += [None] * (plan.schedule.slots - len(values))
        context, views, runs = self._reservation.context, plan.views, plan.runs
        unforeseen: dict[int, int] = {}
        timed = self._profiler.timer(plan) if self._profiler else untimed
        for stage, peak in zip(plan.stages, plan.peaks, strict=True):
            if not (plan is self.plan and plan.is_static):
                self._admit(outside + sum(unforeseen.values()) + peak, plan.host_peak)
                self._reservation.acquire()
            for task, reads, writes, frees, node in timed(stage.steps, values):
                if context.error:
                    context.check()
                try:
                    values[writes] = runs[task](*reads(values))
                except BadValueError as refusal:
                    error = _REFUSALS.get(type(refusal), InvalidArgumentError)
                    raise error(f"{label(node.origin or node)}: {refusal}") from None
                for slot in frees:
                    values[slot] = None
            for step in timed([stage.then], values) if stage.then else ():
                views = views.copy() if views is plan.views else views
                held = outside + step.live + sum(unforeseen.values())
                if step.node.op.has_bodies and not isinstance(step.node.op, Region):
                    run_control(self, self._backend, step, values, held, label, views, unforeseen)
                else:
                    self._run_dynamic(step, values, held, label, views, unforeseen)
        return views, sum(unforeseen.values())

    def follow(
        self, plan: Plan, values: list[Any], outside: int, label: Callable[[Node], str]
    ) -> set[int]:
        """Run the plan of a loop's or a branch's body."""
        self._reservation.check_flops(*plan.longest)
        return self._follow(plan, values, outside, label)[0]

    def hold(self, size: int) -> None:
        """Admit a total of so many bytes for the run."""
        self._admit(size, 0)
        self._reservation.acquire()

    def _run_dynamic(
        self,
        step: DynamicStep,
        values: list[Any],
        held: int,
        label: Callable[[Node], str],
        views: set[int],
        unforeseen: dict[int, int],
    ) -> None:
        """Compile and run a region, or one node as if a request had asked for that op alone."""
        node, context = step.node, self._reservation.context
        context.check()
        title = partial(label, node.origin or node)
        given = {key: values[slot] for key, slot in zip(node.typed.inputs, step.reads, strict=True)}
        typed = self._typed(node, given, title)
        if step.runs:
            inner = [given[key] for key in typed.inputs]
            viewed = step.held_by_inputs + sum(unforeseen.get(slot, 0) for slot in step.reads)
            if isinstance(region := node.op, Region):
                plan = Plan.of(region.program, [*typed.inputs.values()], self._backend)
                self._reservation.check_flops(*plan.longest)
                if self._profiler:
                    self._profiler.enter(region.program, plan)
                inner_views, kept = self._follow(plan, inner, held, region.program.label)
                viewed += plan.live + kept
            else:
                plan = Plan.of(Program.of_op(typed), [*typed.inputs.values()], self._backend)
                self._reservation.check_flops(plan.longest[0], title())
                inner_views, _ = self._follow(plan, inner, held, lambda _: title())
            values[step.writes] = [inner[slot] for slot in plan.outputs]
            for slot, (own, spec) in enumerate(
                zip(plan.outputs, node.typed.outputs, strict=True), step.writes.start
            ):
                unforeseen[slot] = size_in_bytes(values[slot]) * (None in spec.shape)
                if own in inner_views or own < len(typed.inputs) or plan.outputs.count(own) > 1:
                    views.add(slot)
                    unforeseen[slot] = max(unforeseen[slot], viewed)
        else:
            values[step.writes] = typed.outputs
        for slot in step.frees:
            values[slot] = None
            unforeseen.pop(slot, None)

    def _typed(self, node: Node, given: dict[str, Any], title: Callable[[], str]) -> TypedOp:
        """The node's op, checked against the shapes and attributes that the run has found."""
        attrs, declared = node.op.signature.dynamic, node.typed.inputs
        specs = [declared[key] if x is None else spec_like(x) for key, x in given.items()]
        known = {key: self._backend.download(x) for key, x in given.items() if key in attrs}
        try:
            typed = node.typed.retyped(specs, known)
        except OpwireError as error:
            detail = error.detail.removeprefix(f"{node.op.name}: ")
            raise error.with_message(f"{title()}: {detail}") from None
        if not typed.is_static:  # A source came without data, and with an unknown dimension.
            for spec in specs if isinstance(node.op, Region) else (*typed.outputs, *specs):
                check_known(spec, title)
        return typed

    def _admit_with_outputs(self, specs: Sequence[Tensor], views: set[int], live: int) -> None:
        """The outputs may have to be copied, and those that are fetched encoded."""
        job, plan = self._job, self.plan
        copies = fetched = 0
        text = self._profiler.nbytes if self._profiler else 0
        counted = set()  # A result's own bytes are among the live ones, but only once.
        for k in job.fetch:
            slot, size = plan.outputs[k], size_in_bytes(specs[k])
            if slot < len(job.inputs) or slot in views or slot in counted:
                copies += size
            counted.add(slot)
            fetched += size
            text += self._reservation.reply_bytes * specs[k].size
        for k in job.keep:
            copies += size_in_bytes(specs[k]) * self._is_borrowed(plan.outputs[k], views)
        self._admit(max(plan.peak, live + copies) + text, max(plan.host_peak, fetched + text))
        self._reservation.reply_size += fetched + text

    def _admit(self, needed: int, on_host: int) -> None:
        more = max(self._sent + needed - self.memory, 0)
        on_host = 0 if self._backend.is_host else max(on_host, self._on_host)
        self._reservation.add(more, self._job.program, on_host - self._on_host)
        self.memory, self._on_host = self.memory + more, on_host

    def _load(self, name: str | None, given: Array | Resident | Spec) -> Any:
        if name is None or not isinstance(given, np.ndarray):
            return given.array if isinstance(given, Resident) else None
        if given.dtype.kind == "b" and given.size and (byte := given.view(np.uint8).max()) > 1:
            raise InvalidArgumentError(f"{name}: expected bytes of 0 or 1 for bool, got {byte}")
        return self._backend.upload(given)

    def _keep(self, slot: int, values: list[Any], views: set[int]) -> Resident:
        inputs = self._job.inputs
        if slot < len(inputs) and isinstance(resident := inputs[slot], Resident):
            return resident
        return Resident(self._backend.lasting(values[slot], self._is_borrowed(slot, views)))

    def _fetch(self, value: Any, is_borrowed: bool) -> Array:
        array = self._backend.download(value)
        # A value that was not contiguous has just been copied.
        if is_borrowed and self._backend.is_host and value.flags.c_contiguous:
            array = array.view()
            array.setflags(write=False)
        return array

    def _is_borrowed(self, slot: int, views: set[int]) -> bool:
        inputs = self._job.inputs
        is_callers = slot < len(inputs) and type(inputs[slot]) is not Resident
        return slot in views or (is_callers and self._backend.is_host)
