"""Times each step of a run, and counts the memory that its results hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias, TypeVar

from opwire.ir.node import Node
from opwire_kernels.backend import Backend
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.program import Program
from opwire_service.compiler.regions import Region
from opwire_service.compiler.schedule import DynamicStep, Step

S = TypeVar("S", Step, DynamicStep)
_Buffers: TypeAlias = dict[int, tuple[int, int]]
"""By slot: the id and the size of the array that owns its memory."""

# A step's entry and each of its nodes' as objects and as text, and a character once it is escaped.
_BYTES_PER_ENTRY, _BYTES_PER_CHARACTER = 1024, 12


class Profiler:
    """A loop counts as one step, as does an op that the run has to compile by itself."""

    def __init__(self, program: Program, plan: Plan, backend: Backend) -> None:
        self._backend, self._plan, self._names = backend, plan, program.names
        self._region: Plan | None = None
        nodes = [step.node for stage in plan.stages for step in (*stage.steps, stage.then) if step]
        names = [program.names[origin] for node in nodes for origin in node.origins]
        self.nbytes = _BYTES_PER_ENTRY * (len(nodes) + len(names))
        for region in program.regions:  # Each of its nodes may open into several steps.
            opened = [name for node, name in region.names.items() for _ in range(node.typed.size)]
            self.nbytes += 2 * _BYTES_PER_ENTRY * len(opened)
            names += opened
        self.nbytes += _BYTES_PER_CHARACTER * sum(map(len, names))
        self.steps: list[dict[str, Any]] = []
        self._buffers: _Buffers = {}
        self._region_buffers: _Buffers = {}
        self._users: Counter[int] = Counter()
        self._live, self._clock = 0, 0.0

    def enter(self, region: Program, plan: Plan) -> None:
        """A region's steps are timed one by one, in place of its own."""
        self._region, self._region_names = plan, region.names

    def timer(self, plan: Plan) -> Callable[[Any, Any], Any]:
        if plan is self._region:
            return partial(self._timed, self._region_names, self._region_buffers)
        return partial(self._timed, self._names, self._buffers) if plan is self._plan else untimed

    def _timed(
        self,
        names: Mapping[Node, str],
        buffers: _Buffers,
        steps: Iterable[S],
        values: Sequence[Any],
    ) -> Iterator[S]:
        """Gives each step, which the caller runs before it asks for the next."""
        if not self.steps:  # Views of the sources take no memory of the run's.
            self._users.update([id(_owner(x)) for x in values if x is not None])
        for step in steps:
            self._backend.finish()
            start = perf_counter()
            yield step
            self._backend.finish()
            seconds, before = perf_counter() - start, self._live
            self._hold(buffers, step.writes, values)
            if isinstance(step.node.op, Region):
                self._free(self._region_buffers, [*self._region_buffers])
            else:
                self._record(step, names, seconds, before)
            self._free(buffers, step.frees)

    def _hold(self, buffers: _Buffers, slots: slice, values: Sequence[Any]) -> None:
        for slot, output in enumerate(values[slots], slots.start):
            if hasattr(output, "nbytes"):  # Not if it is unused, or only its shape is.
                owner = _owner(output)
                buffers[slot] = id(owner), owner.nbytes
                self._live += owner.nbytes * (not self._users[id(owner)])
                self._users[id(owner)] += 1

    def _record(
        self, step: Step | DynamicStep, names: Mapping[Node, str], seconds: float, before: int
    ) -> None:
        origins = step.node.origins
        self.steps.append(
            {
                "nodes": [{"name": names[node], "op": node.op.name} for node in origins],
                "kernel": step.node.op.kernel or step.node.op.name,
                "start": self._clock,
                "seconds": seconds,
                "allocated_bytes": self._live - before,
                "live_bytes": self._live,
            }
        )
        self._clock += seconds

    def _free(self, buffers: _Buffers, slots: Sequence[int]) -> None:
        for key, size in [buffers.pop(slot) for slot in slots if slot in buffers]:
            self._users[key] -= 1
            self._live -= size * (not self._users[key])


def untimed(steps: Any, values: Any) -> Any:
    return steps


def _owner(array: Any) -> Any:
    while hasattr(base := getattr(array, "base", None), "dtype"):
        array = base
    return array
