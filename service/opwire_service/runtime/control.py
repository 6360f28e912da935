"""Runs loops and branches. Each body is a program of its own, planned once for its shapes."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, Protocol

import numpy as np

from opwire import InvalidArgumentError, OpwireError
from opwire.core.errors import Naming
from opwire.core.spec import Spec, describe, spec_like
from opwire.ir.node import Node
from opwire.ir.rules import check_like
from opwire.primitives import control
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_service.compiler.bodies import Subprogram, subprogram
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.schedule import DynamicStep, size_in_bytes


class Host(Protocol):
    """What a loop needs of the run that it is part of."""

    def hold(self, size: int) -> None:
        """Admit a total of so many bytes, or raise."""

    def follow(
        self, plan: Plan, values: list[Any], outside: int, label: Callable[[Node], str]
    ) -> set[int]:
        """Run a plan on its sources' values. Gives the slots that are views."""


def run_control(
    host: Host,
    backend: Backend,
    step: DynamicStep,
    values: list[Any],
    held: int,
    label: Callable[[Node], str],
    views: set[int],
    unforeseen: dict[int, int],
) -> None:
    """Run a plan's loop or branch. It notes which outputs are views, and their unforeseen bytes."""
    node, operands = step.node, [values[slot] for slot in step.reads]
    slots = range(step.writes.start, step.writes.stop)
    wanted = tuple([k for k, slot in enumerate(slots) if slot not in step.frees])
    flow = _ControlFlow(host, backend, node, held, partial(label, node.origin or node))
    outputs = flow.run(operands, wanted)
    uses = Counter(map(id, [*operands, *outputs]))
    viewed = step.held_by_inputs + sum([unforeseen.get(slot, 0) for slot in step.reads])
    for k in wanted:
        values[slots[k]] = output = outputs[k]
        unforeseen[slots[k]] = output.nbytes * (None in node.typed.outputs[k].shape)
        if uses[id(output)] > 1:
            views.add(slots[k])
            unforeseen[slots[k]] = max(unforeseen[slots[k]], viewed)
    for slot in step.frees:
        values[slot] = None
        unforeseen.pop(slot, None)


class _ControlFlow:
    """One execution of a loop or a branch, while `held` bytes are in use outside it."""

    def __init__(
        self, host: Host, backend: Backend, node: Node, held: int, title: Callable[[], str]
    ) -> None:
        self._host, self._backend, self._node = host, backend, node
        self._held, self._title = held, title

    def run(self, operands: list[Any], wanted: tuple[int, ...]) -> list[Any]:
        """The outputs, of which only those in the wanted places need be there.

        Each is an operand itself, or shares memory with nothing but an equal output.
        """
        # A body's plan does not know that an operand is a view, which a kernel may copy.
        self._held += sum([x.nbytes for x in operands if not x.flags.c_contiguous])
        if self._node.op is not control.cond:
            return self._loop(operands, wanted)
        flag, *arguments = operands
        branch = self._callee("if_true" if self._is_true(flag) else "if_false", wanted)
        results = dict(zip(wanted, branch(arguments, self._held), strict=True))
        return [results.get(k) for k in range(len(self._node.typed.outputs))]

    def _loop(self, operands: list[Any], wanted: tuple[int, ...]) -> list[Any]:
        attrs, step = self._node.attrs, self._callee("body", wanted)
        carried, stacked = step.sub.carried, step.sub.stacked
        state, rows, length = list(operands), step.sub.rows, None
        steps: Any = count()
        if self._node.op is control.scan:
            with Naming(self._title()):
                length = control.scan_length(operands, attrs["num_carries"], attrs["num_xs"])
            steps = range(length or 0)[:: -1 if attrs["reverse"] else 1]
        elif not self._is_true(*self._callee("cond", (0,))(state, self._held)):
            steps = ()
        stacks = [_Stack(self._backend, length) for _ in stacked]
        held, done = self._held, 0
        for at in steps:
            checkpoint()
            for k in rows:
                state[k] = operands[k][at, ...]
            results = step(state, held)
            for k, result in zip(carried, results, strict=False):
                state[k] = result
            held = self._held + sum([state[k].nbytes for k in carried])
            if stacks:
                held += self._stack(stacks, at, results[len(carried) :], held)
            done += 1
            if length is None and not self._is_true(results[-1]):
                break
            del results
        step.check(state[: step.sub.carries])
        outputs = state[: step.sub.carries] + [None] * (
            len(self._node.typed.outputs) - step.sub.carries
        )
        if stacks and length is None:
            self._host.hold(held + sum([stack.nbytes for stack in stacks]))
        for k, stack in zip(stacked, stacks, strict=True):
            outputs[k] = stack.first(done, self._node.typed.outputs[k])
        return outputs

    def _stack(self, stacks: list["_Stack"], at: int, rows: Sequence[Any], held: int) -> int:
        """Add a row to each stack. Gives the bytes that they then hold."""
        held_by_stacks = sum([stack.nbytes for stack in stacks])
        for stack, row in zip(stacks, rows, strict=False):
            if more := stack.growth(at, row):
                self._host.hold(held + held_by_stacks + more + sum([y.nbytes for y in rows]))
                held_by_stacks += more - stack.nbytes
            elif row.shape != stack.row_shape:
                raise InvalidArgumentError(
                    f"{self._title()}: expected a value that is stacked, or saved for a gradient, "
                    f"to keep the shape {list(stack.row_shape)}, got {list(row.shape)}"
                )
            stack.put(at, row)
        return held_by_stacks

    def _callee(self, name: str, wanted: tuple[int, ...]) -> "_Callee":
        sub = subprogram(self._node.typed, name, wanted)
        return _Callee(self._host, self._backend, sub, lambda: f"{self._title()}: {name}")

    def _is_true(self, flag: Any) -> bool:
        if flag.size != 1:
            raise InvalidArgumentError(
                f"{self._title()}: expected a condition of one element, got {describe(flag)}"
            )
        return bool(self._backend.download(flag))


class _Callee:
    """A body that is being run, with the plan for the shapes that it was last given."""

    def __init__(
        self, host: Host, backend: Backend, sub: Subprogram, title: Callable[[], str]
    ) -> None:
        self._host, self._backend, self.sub, self._title = host, backend, sub, title
        self._shapes: list[Any] | None = None
        self._constants = [backend.upload(np.asarray(x, order="C")) for x in sub.constants]

    def __call__(self, arguments: list[Any], held: int) -> list[Any]:
        if (shapes := [x.shape for x in arguments]) != self._shapes:
            self._plan, self._shapes = self._planned(arguments), shapes
        plan, values = self._plan, arguments + self._constants
        views = self._host.follow(plan, values, held, self._label)
        results = [values[slot] for slot in plan.outputs]
        # A view would keep alive more than its own size, for longer than the plan knows.
        for k, slot in enumerate(plan.outputs[: self.sub.lasting]):
            if slot in views or slot in self.sub.rows or slot in self.sub.program.known:
                self._host.hold(held + plan.live + 2 * sum([y.nbytes for y in results]))
                results[k] = results[k].copy()
        return results

    def check(self, arguments: Sequence[Any]) -> None:
        for k, (x, own) in enumerate(
            zip(arguments, self.sub.program.function.parameters, strict=False)
        ):
            if x.shape != own.shape:
                with Naming(f"{self._title()}: input {k}"):
                    check_like(x, own)

    def _planned(self, arguments: list[Any]) -> Plan:
        self.check(arguments)
        try:
            return Plan.of(
                self.sub.program, [*map(spec_like, arguments + self._constants)], self._backend
            )
        except OpwireError as error:
            checkpoint()  # A cancellation is no fault of the node's.
            raise error.within(self._title()) from None

    def _label(self, node: Node) -> str:
        return f"{self._title()}: {self.sub.program.label(node)}"


class _Stack:
    """One output of every step. If their number is unknown, it doubles whenever it is full."""

    def __init__(self, backend: Backend, length: int | None) -> None:
        self._xp, self._length = backend.xp, length
        self._array: Any = None
        self._capacity = self.nbytes = 0
        self.row_shape: tuple[int, ...] = ()

    def growth(self, at: int, row: Any) -> int:
        """The bytes that putting this row would allocate."""
        return 0 if at < self._capacity else max(self._next_capacity * size_in_bytes(row), 1)

    def put(self, at: int, row: Any) -> None:
        if at >= self._capacity:
            array = self._xp.empty((self._next_capacity, *row.shape), row.dtype)
            if self._capacity:
                array[: self._capacity] = self._array
            self._array, self._capacity, self.nbytes = array, len(array), array.nbytes
            self.row_shape = row.shape
        self._array[at] = row

    def first(self, length: int, spec: Spec) -> Any:
        if not length:
            return self._xp.empty((0, *[n or 0 for n in spec.shape[1:]]), spec.dtype)
        return self._array if length == self._capacity else self._array[:length].copy()

    @property
    def _next_capacity(self) -> int:
        return self._length or max(2 * self._capacity, 1)
