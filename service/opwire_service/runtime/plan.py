"""A program matched to a backend and to its sources' shapes: what it will run, and what that costs.

Planning allocates nothing, so that memory can be judged first.
"""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from opwire import InvalidArgumentError, Op, OpwireError, Spec
from opwire.core.dtypes import BOOL, DType
from opwire.core.spec import Array, describe, spec_like
from opwire.declare.fields import OPERANDS, Role
from opwire.declare.signature import field_of, signature_of
from opwire_kernels.backend import Backend, Call, Function, working_dtype
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.errors import BadValueError
from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Kernel
from opwire_service.runtime.program import Node, Program

# Starting a kernel takes about as long as this many elements of a plain one.
_WORK_PER_STEP = 32
FOLDED_ELEMENTS = 256
_HOST = Backend()


class Step(NamedTuple):
    run: Function
    reads: Sequence[int]
    writes: slice
    frees: Sequence[int]
    node: Node


class Plan:
    """It stops at the first node whose args or shapes depend on data. A run plans the rest.

    Args that follow from shapes and constants alone are worked out here, once.
    """

    def __init__(self, program: Program, inputs: Sequence[Any], backend: Backend) -> None:
        self._backend = backend
        self.specs: list[Any] = [*map(spec_like, inputs), *[None] * (program.slots - len(inputs))]
        self.steps: list[Step] = []
        self.rest: Sequence[Node] = ()
        self.work = 0
        """In elements of a plain kernel."""
        self.longest = 0, ""
        """The most flops in one step that cannot be cancelled, and that step's label."""
        self.tuned: set[DType] = set()
        """The dtypes for which it runs kernels that have to be compiled."""
        self.views: set[int] = set()
        """Slots that may share another's memory."""
        self.known = program.known.copy()
        """By slot, the values that planning has at hand."""
        self._unloaded: set[int] = set()
        self._targets = frozenset(program.targets)
        self._viewed: set[int] = set()
        self._held: dict[int, int] = {}
        self.live = self.peak = 0
        """The bytes of results and scratch: after the last step, and at the most."""
        self.host_peak = 0
        """The most bytes for one step that runs on the host even when the device is a GPU."""

        for index, node in enumerate(program.nodes):
            slots = node.arg_slots
            if node.op.largest() or not self.known.keys() >= set(slots.values()):
                self.rest = program.nodes[index:]
                break
            self.add(node, {name: self.known[slot] for name, slot in slots.items()})
        if self.rest:  # Whatever shapes alone can show to be wrong is refused before any work.
            ahead = self.continued()
            for node in self.rest:
                ahead._infer(node, {})

    def continued(self) -> Self:
        """A copy that a run can add to."""
        twin = copy.copy(self)
        twin.steps, twin.specs, twin._held = [], self.specs.copy(), self._held.copy()
        twin.tuned, twin.views, twin._viewed = set(), self.views.copy(), self._viewed.copy()
        twin.known, twin._unloaded = self.known.copy(), self._unloaded.copy()
        return twin

    def add(self, node: Node, args: Mapping[str, Any]) -> None:
        """Plan one more node, given the values of the args that it takes from tensors."""
        op = self._infer(node, args)
        outputs = self.specs[node.writes] = op.largest() or op.specs
        for spec in outputs:
            if None in spec.shape:
                raise InvalidArgumentError(
                    f"{node.label}: expected every dimension of the result to be "
                    f"known, got {describe(spec)}"
                )
        reads = node.reads[: len(op.inputs)]
        if node.runs and not (node.feeds_args and self._fold(node, op, reads)):
            self._load(node, reads)
            run = self._bind(node, op, reads, outputs)
            if outputs is not op.specs:
                run = partial(self._measuring, run, node.writes)
            self.steps.append(Step(run, reads, node.writes, node.frees, node))
        for slot in node.frees:
            self.live -= self._held.pop(slot, 0)

    def _fold(self, node: Node, op: Op, reads: Sequence[int]) -> bool:
        """Work out a small node's outputs now, if every value that it reads is known."""
        kernel, inputs = PORTABLE[op.kernel_name], [self.specs[slot] for slot in reads]
        dtypes = _dtypes_for(kernel, op, inputs)
        read = [slot for slot, dtype in zip(reads, dtypes, strict=True) if dtype is not None]
        if op.largest() or not self.known.keys() >= set(read):
            return False
        sizes = [tensor.size for tensor in (*op.specs, *[self.specs[slot] for slot in read])]
        if max(sizes) > FOLDED_ELEMENTS or kernel.cost * max(sizes) > 8 * FOLDED_ELEMENTS:
            return False
        run, _ = _HOST.bind(Call(kernel, op.kernel_args(), inputs, dtypes, op.specs, 0))
        try:
            with np.errstate(all="ignore"):
                outputs = run(*map(self.known.get, reads))
        except BadValueError as refusal:
            raise InvalidArgumentError(f"{node.label}: {refusal}") from None
        written = range(node.writes.start, node.writes.stop)
        self.known.update(zip(written, outputs, strict=True))
        self._unloaded.update(written)
        self._load(node, [slot for slot in written if slot in self._targets])
        return True

    def _load(self, node: Node, slots: Sequence[int]) -> None:
        """Put on the device those of the slots that so far only planning knows."""
        for slot in self._unloaded.intersection(slots):
            upload = partial(_uploaded, self._backend, np.asarray(self.known[slot], order="C"))
            self.steps.append(Step(upload, (), slice(slot, slot + 1), (), node))
            self._unloaded.remove(slot)
            self.views.add(slot)  # Later runs need it too, so nothing may write over it.

    def _measuring(self, run: Function, writes: slice, *inputs: Any) -> list[Any]:
        """Later nodes are planned from the shapes that this one turns out to give."""
        outputs = run(*inputs)
        self.specs[writes] = map(spec_like, outputs)
        return outputs

    def _infer(self, node: Node, args: Mapping[str, Any]) -> Op:
        checkpoint()
        op, specs = node.op, self.specs
        given = op.tensors
        pairs = list(zip(node.fields, node.reads, strict=True))
        if args or any(given[field].shape != specs[slot].shape for field, slot in pairs):
            fields = signature_of(type(op)).by_field([(key, specs[slot]) for key, slot in pairs])
            try:
                op = type(op)(**op.args | fields | dict(args))
            except OpwireError as error:
                raise error.with_message(node.place + error.detail) from None
        specs[node.writes] = op.specs
        return op

    def _bind(self, node: Node, op: Op, reads: Sequence[int], outputs: Sequence[Spec]) -> Function:
        inputs, extent = [self.specs[slot] for slot in reads], op.extent()
        kernel = self._backend.kernel(op.kernel_name, inputs)
        is_tuned = kernel is not PORTABLE[op.kernel_name]
        dtypes = _dtypes_for(kernel, op, inputs)
        spare = self._spare(node, op, reads) if kernel.elementwise and node.frees else None
        call = Call(kernel, op.kernel_args(), inputs, dtypes, outputs, extent, spare)
        run, scratch = self._backend.bind(call)

        written = range(node.writes.start, node.writes.stop)
        sizes = list(map(size_in_bytes, outputs))
        # An input that is forwarded by its last reader belongs to the output alone.
        is_handed_over = kernel.forwards and self._spare(node, op, reads) == 0
        if kernel.views and not is_handed_over:  # A view keeps all of what it shows alive.
            sizes = [max(size, *[self._held.get(slot, 0) for slot in reads]) for size in sizes]
            self.views.update(written)
            self._viewed.update(reads)
        elif self.views and (is_tuned or not kernel.elementwise):  # It may lay a view out first.
            read = [slot for slot, dtype in zip(reads, dtypes, strict=True) if dtype is not None]
            scratch += sum(size_in_bytes(self.specs[slot]) for slot in read if slot in self.views)
        self._held.update(zip(written, sizes, strict=True))
        # A byte for each term at least, or two short vectors could broadcast into hours of work.
        self.peak = max(self.peak, self.live + max(sum(sizes) + int(scratch), extent))
        self.live += sum(sizes)
        if kernel.on_host:
            moved = sum(map(size_in_bytes, inputs)) + sum(sizes)
            self.host_peak = max(self.host_peak, moved + int(scratch))

        self.work += _WORK_PER_STEP + kernel.cost * max(extent, 1)
        if kernel.flops:
            self.longest = max(self.longest, (self._backend.unstoppable_flops(call), node.label))
        if is_tuned:
            self.tuned.add(working_dtype(op.operand_dtype))
        return run

    def _spare(self, node: Node, op: Op, reads: Sequence[int]) -> int | None:
        """An input that the output may overwrite."""
        for place, slot in enumerate(reads):
            is_alone = slot not in self.views and slot not in self._viewed
            if is_alone and slot in node.frees and self.specs[slot] == op.specs[0]:
                return place
        return None


def _uploaded(backend: Backend, array: Array) -> list[Any]:
    return [backend.upload(array)]


def size_in_bytes(tensor: Spec) -> int:
    return tensor.size * tensor.dtype.itemsize


def _dtypes_for(kernel: Kernel, op: Op, inputs: Sequence[Spec]) -> list[DType | None]:
    signature = signature_of(type(op))
    operand = op.working_dtype if kernel.moves else working_dtype(op.working_dtype)
    dtypes: list[DType | None] = []
    for name, tensor in zip(map(field_of, op.keyed_inputs), inputs, strict=True):
        if name in signature.shape_only:
            dtypes.append(None)
        elif (role := signature.inputs[name]) in OPERANDS:
            dtypes.append(operand)
        else:
            dtypes.append(BOOL if role is Role.CONDITION else tensor.dtype)
    return dtypes
