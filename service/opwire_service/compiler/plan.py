"""A program compiled for a backend and for its sources' shapes: what it runs, and what that costs.

Planning allocates nothing, so that memory can be admitted first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opwire import InvalidArgumentError, Spec
from opwire.core.dtypes import DType
from opwire.core.spec import Array, Tensor, describe, spec_like
from opwire.ir.liveness import live_values, must_run, read_inputs
from opwire.ir.node import CONSTANT, Node, Ref, Value
from opwire_kernels.backend import Backend, Function
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.portable import PORTABLE
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.pipeline import compile_program
from opwire_service.compiler.program import Program

# Starting a kernel takes about as long as this many elements of a plain one.
_WORK_PER_STEP = 32


class Step(NamedTuple):
    """Values are held in numbered slots. The sources take the first ones."""

    run: Function
    reads: Sequence[int]
    writes: slice
    frees: Sequence[int]
    node: Node


class DynamicStep(NamedTuple):
    """A node with a shape or an attribute that depends on data, which the run has to compile."""

    node: Node
    reads: Sequence[int]
    writes: slice
    frees: Sequence[int]
    runs: bool
    """False if only its outputs' shapes matter."""
    live: int
    """The bytes that the plan knows to be held when it starts."""
    held_by_inputs: int


@dataclass
class Stage:
    steps: list[Step] = field(default_factory=list)
    peak: int = 0
    """In bytes, without the values whose shapes depend on data."""
    then: DynamicStep | None = None


class Plan:
    def __init__(self, program: Program, inputs: Sequence[Tensor], backend: Backend) -> None:
        function = compile_program(program, [*map(spec_like, inputs)], backend)
        self._program, self._backend = program, backend
        self.stages = [Stage()]
        self.work = 0
        """In elements of a plain kernel."""
        self.longest = 0, ""
        """The most flops in one step that cannot be cancelled, and that step's label."""
        self.tuned: set[DType] = set()
        """The dtypes for which it runs kernels that have to be compiled."""
        self.views: set[int] = set()
        """Slots that may share another's memory."""
        self.live = self.host_peak = 0
        """In bytes: the results held at the end, and the most for a step that a GPU's host runs."""
        self._slots = {source.ref: slot for slot, source in enumerate(function.parameters)}
        self._viewed: set[int] = set()
        self._held: dict[int, int] = {}

        live = live_values(function, function.outputs)
        nodes = [n for n in function.nodes if n.op is not CONSTANT]
        nodes = [n for n in nodes if must_run(n, live) or not n.typed.is_static]
        for node, ends in zip(nodes, _last_uses(nodes, function.outputs, live), strict=True):
            checkpoint()
            self._add(node, ends, must_run(node, live))
        self.outputs = [self._slot(output) for output in function.outputs]
        self.specs = [output.spec for output in function.outputs]
        self.slots = len(self._slots)
        self.peak = max(stage.peak for stage in self.stages)
        self.is_static = len(self.stages) == 1 and not any(None in y.shape for y in self.specs)
        del self._program, self._slots, self._viewed, self._held

    @classmethod
    def of(cls, program: Program, inputs: Sequence[Tensor], backend: Backend) -> "Plan":
        plan = cls.cached(program, inputs, backend)
        return plan or program.plans.put(
            _key(program, inputs, backend), cls(program, inputs, backend)
        )

    @staticmethod
    def cached(program: Program, inputs: Sequence[Tensor], backend: Backend) -> "Plan | None":
        return program.plans.get(_key(program, inputs, backend))

    def _add(self, node: Node, ends: Sequence[Ref], runs: bool) -> None:
        reads = [self._slot(value) for value in node.inputs]
        writes = slice(start := len(self._slots), start + len(node.typed.outputs))
        self._slots |= {(node, slot - start): slot for slot in range(start, writes.stop)}
        frees, stage = [self._slots[ref] for ref in ends], self.stages[-1]
        if node.typed.is_static:
            stage.steps.append(
                Step(self._bind(node, reads, writes, frees), reads, writes, frees, node)
            )
        else:
            held = sum(self._held.get(slot, 0) for slot in reads)
            stage.then = DynamicStep(node, reads, writes, frees, runs, self.live, held)
            self._viewed.update(reads, range(start, writes.stop))  # It may give views.
            self._hold(
                writes, [runs and size_in_bytes(y) * (None not in y.shape) for y in node.outputs]
            )
            self.stages.append(Stage(peak=self.live))
        for slot in frees:
            self.live -= self._held.pop(slot, 0)

    def _slot(self, value: Value) -> int:
        """A constant is put on the device at its first use. A value that never runs stays empty."""
        if value.ref not in self._slots:
            slot = self._slots[value.ref] = len(self._slots)
            if (array := value.array) is not None:
                upload = partial(_uploaded, self._backend, np.asarray(array, order="C"))
                self.stages[-1].steps.append(
                    Step(upload, (), slice(slot, slot + 1), (), value.node)
                )
                self.views.add(slot)  # Later runs need it too, so nothing may write over it.
        return self._slots[value.ref]

    def _bind(self, node: Node, reads: list[int], writes: slice, frees: list[int]) -> Function:
        assert node.origin is not None
        call, stage = call_for(node.typed, self._backend), self.stages[-1]
        kernel, label = call.kernel, partial(self._program.label, node.origin)
        for spec in call.outputs:
            check_known(spec, label)
        if frees and (
            kernel.elementwise or (kernel.program and call.outputs[0].size == call.extent)
        ):
            call = call._replace(donated=self._donated(node, reads, frees))
        run, scratch = self._backend.bind(call)
        is_tuned = kernel.program is None and kernel is not PORTABLE.get(node.op.kernel)

        sizes = [*map(size_in_bytes, call.outputs)]
        # An input that is forwarded by its last reader belongs to the output alone.
        if kernel.views and not (kernel.forwards and self._is_last_use(reads[0], frees)):
            # A view keeps all of what it shows alive.
            sizes = [max(size, *[self._held.get(slot, 0) for slot in reads]) for size in sizes]
            self.views.update(range(writes.start, writes.stop))
            self._viewed.update(reads)
        elif self.views and (is_tuned or not (kernel.elementwise or kernel.takes_views)):
            # It may copy a view first.
            viewed = [k for k, slot in enumerate(reads) if slot in self.views]
            copied = [call.inputs[k] for k in viewed if k not in call.shape_only]
            scratch += sum(map(size_in_bytes, copied))
        # A byte for each term at least, or two short vectors could broadcast into hours of work.
        stage.peak = max(stage.peak, self.live + max(sum(sizes) + int(scratch), call.extent))
        self._hold(writes, sizes)
        if kernel.on_host:
            moved = sum(map(size_in_bytes, call.inputs)) + sum(sizes)
            self.host_peak = max(self.host_peak, moved + int(scratch))
        self.work += _WORK_PER_STEP + kernel.cost * max(call.extent, 1)
        if kernel.flops:
            self.longest = max(self.longest, (self._backend.unstoppable_flops(call), label()))
        if is_tuned:
            self.tuned.add(node.typed.dtype)
        return run

    def _hold(self, writes: slice, sizes: Sequence[int]) -> None:
        self._held.update(enumerate(sizes, writes.start))
        self.live += sum(sizes)

    def _donated(self, node: Node, reads: Sequence[int], frees: Sequence[int]) -> int | None:
        """The place of an input that the first output may overwrite."""
        for place, (slot, value) in enumerate(zip(reads, node.inputs, strict=True)):
            if self._is_last_use(slot, frees) and value.spec == node.typed.outputs[0]:
                return place
        return None

    def _is_last_use(self, slot: int, frees: Sequence[int]) -> bool:
        """Whether nothing will read the slot's memory again, not even through a view."""
        return slot in frees and slot not in self.views and slot not in self._viewed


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
        used = [x for _, x in read_inputs(node)] if must_run(node, live) else []
        if not node.typed.is_static:  # The run reads shapes and attributes from the values.
            used = list(node.inputs)
        refs = {x.ref for x in (*used, *node.outputs) if x.node in computed}
        ends.append(list(refs - needed))
        needed |= refs
    return ends[::-1]


def _key(program: Program, inputs: Sequence[Tensor], backend: Backend) -> Any:
    places = program.open_sources
    return (backend, *[inputs[place].shape for place in places]) if places else backend


def _uploaded(backend: Backend, array: Array) -> list[Any]:
    return [backend.upload(array)]
