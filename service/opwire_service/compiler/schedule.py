"""A compiled function's steps in order, with the slots and the memory that each one uses.

Its sizes may be symbolic. It then serves every set of shapes that passes its guards.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from opwire import InvalidArgumentError, Spec
from opwire.core.dtypes import DType
from opwire.core.spec import Array, Tensor, describe
from opwire.core.symint import maximum
from opwire.ir.liveness import live_values, must_run, read_inputs
from opwire.ir.node import CONSTANT, SIZES, Function, Node, Ref, Value
from opwire_kernels.backend import Backend, Call
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.portable import PORTABLE
from opwire_service.compiler.invariants import invariant_nodes
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.program import Program
from opwire_service.compiler.template import Template, getter


class Step(NamedTuple):
    """Values are held in numbered slots. The sources take the first ones."""

    task: int
    reads: Callable[[Sequence[Any]], Sequence[Any]]
    """Picks its inputs from the slots."""
    writes: slice
    frees: Sequence[int]
    node: Node
    """Its shapes may be symbolic."""


class DynamicStep(NamedTuple):
    """A node with a shape or an attribute that depends on data, which the run has to compile."""

    node: Node
    reads: Sequence[int]
    writes: slice
    frees: Sequence[int]
    runs: bool
    """False if only its outputs' shapes matter."""
    live: int
    """The bytes that are known to be held when it starts."""
    held_by_inputs: int


class DynamicSizes(NamedTuple):
    """The parts of a `DynamicStep` that may depend on the sources' shapes."""

    inputs: dict[str, Spec]
    outputs: tuple[Spec, ...]
    attrs: dict[str, Any]
    live: int
    held_by_inputs: int
    live_after: int

    def applied_to(self, stage: "Stage") -> "Stage":
        step = stage.then
        assert step is not None
        typed = replace(step.node.typed, inputs=self.inputs, outputs=self.outputs, attrs=self.attrs)
        node = Node(typed, (), step.node.origin)
        step = step._replace(node=node, live=self.live, held_by_inputs=self.held_by_inputs)
        return Stage(stage.steps, step)


class Constant(NamedTuple):
    elements: Array | Sequence[int]
    spec: Spec


@dataclass
class Stage:
    steps: list[Step] = field(default_factory=list)
    then: DynamicStep | None = None


@dataclass(slots=True)
class Task:
    """The steps of one stage that make the same call, and so are bound to a kernel only once."""

    stage: int
    origin: Node | None
    """The user's node from which its first step comes."""
    count: int = 0
    bound: Any = None
    """If the call has no symbolic size, what its first plan made of it."""


class Sizes(NamedTuple):
    """All of a schedule that may depend on the sources' shapes. The lists go by task."""

    calls: list[Call | Constant]
    before: list[int]
    """The most bytes that are held when one of its steps starts."""
    during: list[int]
    """The same, with the step's outputs and its copies of views, but without scratch."""
    dynamic: list[DynamicSizes]
    outputs: list[Spec]
    live: int
    """The bytes of the results that are held at the end."""


class Schedule:
    def __init__(
        self, program: Program, function: Function, backend: Backend, *, is_symbolic: bool
    ) -> None:
        self._program, self._backend, self._is_symbolic = program, backend, is_symbolic
        self._template = Template()
        self.stages, self.tasks = [Stage()], list[Task]()
        self.tuned: set[DType] = set()
        """The dtypes for which it runs kernels that have to be compiled."""
        self.views: set[int] = set()
        """Slots that may share another's memory."""
        self._sizes, self._live = Sizes([], [], [], [], [], 0), 0
        self._slots = {source.ref: slot for slot, source in enumerate(function.parameters)}
        self._viewers: Counter[int] = Counter()
        """By slot, how many views of its memory may still be read."""
        self._bases: dict[int, int] = {}
        """For a view of just one slot: the slot that owns the memory."""
        self._held: dict[int, int] = {}
        self._calls: dict[Any, Call] = {}
        self._tasks: dict[Any, int] = {}
        self._invariant = invariant_nodes(program, function)

        live = live_values(function, function.outputs, checkpoint)
        nodes = [n for n in function.nodes if n.op is not CONSTANT and n.op is not SIZES]
        nodes = [n for n in nodes if must_run(n, live) or not n.typed.is_static]
        for node, ends in zip(nodes, _last_uses(nodes, function.outputs, live), strict=True):
            checkpoint()
            self._add(node, ends, must_run(node, live))
        self.outputs = [self._slot(output) for output in function.outputs]
        self.slots = len(self._slots)
        specs = [output.spec for output in function.outputs]
        self.is_static = len(self.stages) == 1 and not any(None in y.shape for y in specs)
        self._sizes = self._sizes._replace(outputs=specs, live=self._live)
        self.varying: set[int] = set()
        """The tasks whose calls have symbolic sizes."""
        if is_symbolic:
            template, calls = self._template, enumerate(self._sizes.calls)
            self._place = template.add(self._sizes)
            self.varying = {task for task, call in calls if template.varies(template.add(call))}
            template.close()
        del self._program, self._slots, self._viewers, self._held, self._calls, self._tasks
        del self._invariant, self._bases

    def sizes(self, variables: Sequence[int]) -> Sizes:
        return self._template.fill(variables)[self._place] if self._is_symbolic else self._sizes

    def _add(self, node: Node, ends: Sequence[Ref], runs: bool) -> None:
        reads = [self._slot(value) for value in node.inputs]
        writes = slice(start := len(self._slots), start + len(node.typed.outputs))
        for slot in range(start, writes.stop):
            self._slots[node, slot - start] = slot
        frees, stage, typed = [self._slots[ref] for ref in ends], self.stages[-1], node.typed
        if typed.is_static:
            task = self._add_call(node, reads, writes, frees)
            stage.steps.append(Step(task, getter(reads), writes, frees, node))
        else:
            before = self._live, sum(self._held.get(slot, 0) for slot in reads)
            stage.then = DynamicStep(node, reads, writes, frees, runs, *before)
            self.stages.append(Stage())
            # It may give views.
            self._viewers.update([*self._owners(reads), *range(start, writes.stop)])
            self._hold(
                writes, [runs and size_in_bytes(y) * (None not in y.shape) for y in node.outputs]
            )
            parts = dict(typed.inputs), typed.outputs, dict(typed.attrs)
            self._sizes.dynamic.append(DynamicSizes(*parts, *before, self._live))
        for slot in frees:
            self._live -= self._held.pop(slot, 0)
            if slot in self._bases:
                self._viewers[self._bases[slot]] -= 1

    def _owners(self, slots: Sequence[int]) -> list[int]:
        return [self._bases.get(slot, slot) for slot in slots]

    def _slot(self, value: Value) -> int:
        """A constant is put on the device at its first use. A value that never runs stays empty."""
        if (slot := self._slots.get(value.ref)) is None:
            slot, node = len(self._slots), value.node
            self._slots[value.ref] = slot
            if node.op is CONSTANT or node.op is SIZES:
                is_array = node.op is CONSTANT
                given = np.asarray(value.array, order="C") if is_array else node.attrs["elements"]
                task = self._task(node, Constant(given, value.spec), None)
                step = Step(task, getter(()), slice(slot, slot + 1), (), node)
                self.stages[-1].steps.append(step)
                self.views.add(slot)  # Later runs need it too, so nothing may write over it.
        return slot

    def _add_call(self, node: Node, reads: list[int], writes: slice, frees: list[int]) -> int:
        call = self._call(node)
        kernel, key = call.kernel, self._template.add(call) if self._is_symbolic else node.typed
        donated = None
        if is_invariant := node in self._invariant and not kernel.views:
            call = call._replace(is_invariant=True)
            self.views.update(range(writes.start, writes.stop))  # A backend may keep the result.
        elif frees and (
            kernel.elementwise or (kernel.program and call.outputs[0].size == call.extent)
        ):
            donated = self._donated(node, reads, frees)
        elif kernel.overwrites and kernel.overwrites(**call.args) and reads.count(reads[0]) == 1:
            donated = 0 if self._donated(node, reads, frees) == 0 else None
        task = self._task((key, donated, is_invariant), call._replace(donated=donated), node.origin)
        is_tuned = kernel.program is None and kernel is not PORTABLE.get(node.op.kernel)
        if is_tuned:
            self.tuned.add(node.typed.dtype)

        sizes, copied = [*map(size_in_bytes, call.outputs)], 0
        # An input that is forwarded by its last reader belongs to the output alone.
        if kernel.views and not (kernel.forwards and self._is_last_use(reads[0], frees)):
            # A view keeps all of what it shows alive.
            sizes = [maximum(size, *[self._held.get(slot, 0) for slot in reads]) for size in sizes]
            self.views.update(range(writes.start, writes.stop))
            self._viewers.update(owners := self._owners(reads))
            if len(owners) == len(sizes) == 1:
                self._bases[writes.start] = owners[0]
        elif self.views and (is_tuned or not (kernel.elementwise or kernel.takes_views)):
            # It may copy a view first.
            viewed = [k for k, slot in enumerate(reads) if slot in self.views]
            copied = sum(
                [size_in_bytes(call.inputs[k]) for k in viewed if k not in call.shape_only]
            )
        before, during = self._sizes.before, self._sizes.during
        before[task] = maximum(before[task], self._live)
        self._hold(writes, sizes)
        during[task] = maximum(during[task], self._live + copied)
        return task

    def _call(self, node: Node) -> Call:
        if (call := self._calls.get(node.typed)) is None:
            call = self._calls[node.typed] = call_for(node.typed, self._backend)
            for spec in call.outputs:
                check_known(spec, lambda: self._program.label(node.origin or node))
        return call

    def _task(self, key: Any, call: Call | Constant, origin: Node | None) -> int:
        stage = len(self.stages) - 1
        task = self._tasks.setdefault((stage, key), len(self.tasks))
        if task == len(self.tasks):
            self.tasks.append(Task(stage, origin))
            self._sizes.calls.append(call)
            self._sizes.before.append(0)
            self._sizes.during.append(0)
        self.tasks[task].count += 1
        return task

    def _hold(self, writes: slice, sizes: Sequence[int]) -> None:
        self._held.update(enumerate(sizes, writes.start))
        self._live += sum(sizes)

    def _donated(self, node: Node, reads: Sequence[int], frees: Sequence[int]) -> int | None:
        """The place of an input that the first output may overwrite."""
        output = node.typed.outputs[0]
        for place, (slot, value) in enumerate(zip(reads, node.inputs, strict=True)):
            if self._is_last_use(slot, frees) and (value.spec is output or value.spec == output):
                return place
        return None

    def _is_last_use(self, slot: int, frees: Sequence[int]) -> bool:
        """Whether nothing will read the slot's memory again, not even through a view."""
        return slot in frees and slot not in self.views and not self._viewers[slot]


def size_in_bytes(tensor: Tensor) -> int:
    return tensor.size * tensor.dtype.itemsize


def check_known(spec: Spec, label: Any) -> None:
    if None in spec.shape:
        raise InvalidArgumentError(
            f"{label()}: expected every dimension of the result to be known, got {describe(spec)}"
        )


def _last_uses(nodes: Sequence[Node], outputs: Sequence[Value], live: set[Ref]) -> list[list[Ref]]:
    """For each node, the results that nothing needs after it."""
    computed, needed, ends = set(nodes), {output.ref for output in outputs}, []
    for node in reversed(nodes):
        checkpoint()
        used = [x for _, x in read_inputs(node)] if must_run(node, live) else []
        if not node.typed.is_static:  # The run reads shapes and attributes from the values.
            used = list(node.inputs)
        refs = {x.ref for x in (*used, *node.outputs) if x.node in computed}
        ends.append(list(refs - needed))
        needed |= refs
    return ends[::-1]
