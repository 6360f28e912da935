"""A program bound to kernels for its sources' shapes: what it runs, and what that costs.

Planning allocates nothing, so that memory can be admitted first. A program with unknown dimensions
is compiled with symbolic sizes, and a plan for new shapes then only has to fill in the numbers.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opwire.core.spec import Array, Tensor, spec_like, spec_of
from opwire.core.symint import MIN_SYMBOL, ShapeEnv, pattern_of
from opwire_kernels.backend import Backend, Call, Function
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.table import Kernel
from opwire_service.compiler.pipeline import compile_program
from opwire_service.compiler.program import Program
from opwire_service.compiler.schedule import Constant, DynamicSizes, Schedule, Sizes, size_in_bytes

# Starting a kernel takes about as long as this many elements of a plain one.
_WORK_PER_STEP = 32
# Elementwise kernels from this cost up are special functions and rejection samplers.
_COST_OF_A_SERIES = 16
# A program's plans may together be this many times its size.
_GROWTH = 16


@dataclass(eq=False)
class _Trace:
    """One compilation with symbols. It would go the same way for any sizes that pass its guards."""

    backend: Backend
    pattern: tuple[int, ...]
    """Each unknown dimension as 0, 1, or `MIN_SYMBOL` plus its symbol's number."""
    env: ShapeEnv
    schedule: Schedule | None
    """None if some part of the compiler refused the symbols, or the request itself."""


class _Bound(NamedTuple):
    run: Function
    scratch: int = 0
    extent: int = 0
    work: int = 0
    flops: int = 0
    """Those that cannot be cancelled."""
    moved: int | None = None
    """The bytes of its inputs, if a GPU's host runs it."""
    iterates: bool = False


class Plan:
    def __init__(self, program: Program, inputs: Sequence[Tensor], backend: Backend) -> None:
        self.trace, self.schedule, sizes = _compiled(program, inputs, backend)
        *stages, last = self.schedule.stages
        self.stages = [*map(DynamicSizes.applied_to, sizes.dynamic, stages), last]
        self.is_static = self.schedule.is_static
        self.outputs, self.views = self.schedule.outputs, self.schedule.views
        self.specs, self.live = sizes.outputs, sizes.live
        self.runs: list[Function] = []
        """By task."""
        self.peaks = [0, *[step.live_after for step in sizes.dynamic]]
        """By stage, in bytes, without the values whose shapes depend on data."""
        self.host_peak = 0
        """The most bytes for a step that a GPU's host runs."""
        self.work = 0
        """In elements of a plain kernel."""
        self.seconds = math.inf
        """How long its last whole run took, unless it `iterates`."""
        self.iterates = False
        """Whether some data could take it far longer, so that one run says little of the next."""
        self.longest = 0, ""
        """The most flops in one step that cannot be cancelled, and that step's label."""
        self._bind(program, sizes, backend)
        self.peak = max(self.peaks)

    @classmethod
    def of(cls, program: Program, inputs: Sequence[Tensor], backend: Backend) -> "Plan":
        plans, key = program.plans, _key(program, inputs, backend)
        if (plan := plans.get(key)) is None:
            plan = plans.put(key, cls(program, inputs, backend))
            while (size := _size_of(plans.values())) > _GROWTH * program.size and plans.size > 1:
                plans.shrink_to(plans.size - 1)
            program.planned_size = size
        return plan  # type: ignore[no-any-return]

    @staticmethod
    def cached(program: Program, inputs: Sequence[Tensor], backend: Backend) -> "Plan | None":
        return program.plans.get(_key(program, inputs, backend))

    def _bind(self, program: Program, sizes: Sizes, backend: Backend) -> None:
        peaks, varying = self.peaks, self.schedule.varying
        tasks = zip(self.schedule.tasks, sizes.calls, sizes.before, sizes.during, strict=True)
        for number, (task, call, before, during) in enumerate(tasks):
            if (bound := task.bound) is None:
                checkpoint()
                bound = _bound(call, backend)
                task.bound = None if number in varying else bound
            run, scratch, extent, work, flops, moved, iterates = bound
            self.runs.append(run)
            # A byte for each term at least, or short vectors could broadcast into hours of work.
            peaks[task.stage] = max(peaks[task.stage], during + scratch, before + extent)
            self.work += task.count * work
            self.iterates |= iterates
            if moved is not None:
                self.host_peak = max(self.host_peak, moved + scratch)
            if flops > self.longest[0] and task.origin:
                self.longest = flops, program.label(task.origin)


def _size_of(plans: Sequence[Plan]) -> int:
    """Roughly in steps. A plan has the parts of its schedule that vary to itself."""
    schedules = [plan.schedule for plan in plans]
    own = [len(s.stages) + len(s.varying) + len(s.tasks) // 256 for s in schedules]
    return sum(own) + sum([schedule.slots for schedule in set(schedules)])


def _compiled(
    program: Program, inputs: Sequence[Tensor], backend: Backend
) -> tuple[_Trace | None, Schedule, Sizes]:
    trace, (pattern, symbols) = None, _symbolized(program, inputs)
    if symbols:
        for trace in _traces(program, backend, pattern, symbols):
            if variables := trace.env.variables(symbols):
                break
        if trace and trace.schedule and variables:
            return trace, trace.schedule, trace.schedule.sizes(variables)
    function = compile_program(program, [*map(spec_like, inputs)], backend)
    schedule = Schedule(program, function, backend, is_symbolic=False)
    return trace, schedule, schedule.sizes(())


def _traces(
    program: Program, backend: Backend, pattern: tuple[int, ...], symbols: Sequence[int]
) -> Iterator[_Trace]:
    """Those of the cached plans, and then a new one."""
    for trace in dict.fromkeys([plan.trace for plan in reversed(program.plans.values())]):
        if trace and trace.backend is backend and trace.pattern == pattern:
            yield trace
    env, schedule = ShapeEnv(symbols), None
    sizes = iter([n if n < MIN_SYMBOL else env.variable(n - MIN_SYMBOL) for n in pattern])
    try:
        specs = [
            spec_of(tuple([next(sizes) if n is None else n for n in x.shape]), x.dtype)
            for x in program.function.parameters
        ]
        function = compile_program(program, specs, backend)
        schedule = Schedule(program, function, backend, is_symbolic=True)
    except MemoryError:
        raise
    except Exception:  # Compiling without symbols will succeed, or give the right error.
        checkpoint()
    finally:
        env.close()
    yield _Trace(backend, pattern, env, schedule)


def _bound(call: Call | Constant, backend: Backend) -> _Bound:
    if isinstance(call, Constant):
        array = np.asarray(call.elements, call.spec.dtype).reshape(call.spec.shape)  # type: ignore[arg-type]
        return _Bound(partial(_uploaded, backend, array))
    kernel, (run, scratch) = call.kernel, backend.bind(call)
    work = _WORK_PER_STEP + kernel.cost * max(call.extent, 1)
    flops = backend.unstoppable_flops(call) if kernel.flops else 0
    moved = None
    if kernel.on_host:
        moved = sum(map(size_in_bytes, (*call.inputs, *call.outputs)))
    return _Bound(run, int(scratch), call.extent, work, flops, moved, _iterates(kernel))


def _iterates(kernel: Kernel) -> bool:
    """A remainder takes a step for each bit of its quotient, and a series one for each term."""
    if kernel.program:
        return any(name == "fmod" for name, _, _ in kernel.program.body)
    return kernel.elementwise and kernel.cost >= _COST_OF_A_SERIES


def _symbolized(program: Program, inputs: Sequence[Tensor]) -> tuple[tuple[int, ...], list[int]]:
    sizes: list[Any] = [inputs[place].shape[axis] for place, axis in program.open_dimensions]
    if None in sizes:  # A source came without data.
        return (), []
    return pattern_of(sizes)


def _key(program: Program, inputs: Sequence[Tensor], backend: Backend) -> Hashable:
    """The sizes are text, which remembers its hash. Listing the cache hashes every key."""
    dimensions = program.open_dimensions
    return (backend, str([inputs[k].shape[at] for k, at in dimensions])) if dimensions else backend


def _uploaded(backend: Backend, array: Array) -> list[Any]:
    return [backend.upload(array)]
