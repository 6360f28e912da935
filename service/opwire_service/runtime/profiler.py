"""Times each step of a run, and counts the memory that its results hold."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from time import perf_counter
from typing import Any, TypeVar

from opwire_kernels.backend import Backend
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.program import Program
from opwire_service.compiler.schedule import DynamicStep, Step

S = TypeVar("S", Step, DynamicStep)

# A step's entry and each of its nodes' as objects and as text, and a character once it is escaped.
_BYTES_PER_ENTRY, _BYTES_PER_CHARACTER = 1024, 12


class Profiler:
    """A loop, or an op whose shapes depend on data, counts as one step."""

    def __init__(self, program: Program, plan: Plan, backend: Backend) -> None:
        self._program, self._backend = program, backend
        nodes = [step.node for stage in plan.stages for step in (*stage.steps, stage.then) if step]
        names = [program.names[origin] for node in nodes for origin in node.origins]
        self.nbytes = _BYTES_PER_ENTRY * (len(nodes) + len(names))
        self.nbytes += _BYTES_PER_CHARACTER * sum(map(len, names))
        self.steps: list[dict[str, Any]] = []
        self._buffers: dict[int, tuple[int, int]] = {}
        """By slot: the id and the size of the array that owns its memory."""
        self._users: Counter[int] = Counter()
        self._live, self._clock = 0, 0.0

    def timed(self, steps: Iterable[S], values: Sequence[Any]) -> Iterator[S]:
        """Gives each step, which the caller runs before it asks for the next."""
        if not self.steps:  # Views of the sources take no memory of the run's.
            self._users.update([id(_owner(x)) for x in values if x is not None])
        for step in steps:
            self._backend.finish()
            start = perf_counter()
            yield step
            self._backend.finish()
            self._record(step, values, perf_counter() - start)

    def _record(self, step: Step | DynamicStep, values: Sequence[Any], seconds: float) -> None:
        before, outputs = self._live, values[step.writes]
        for slot, output in enumerate(outputs, step.writes.start):
            if hasattr(output, "nbytes"):  # Not if it is unused, or only its shape is.
                owner = _owner(output)
                self._buffers[slot] = id(owner), owner.nbytes
                self._live += owner.nbytes * (not self._users[id(owner)])
                self._users[id(owner)] += 1
        names, origins = self._program.names, step.node.origins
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
        for key, size in [self._buffers.pop(slot) for slot in step.frees if slot in self._buffers]:
            self._users[key] -= 1
            self._live -= size * (not self._users[key])


def _owner(array: Any) -> Any:
    while hasattr(base := getattr(array, "base", None), "dtype"):
        array = base
    return array
