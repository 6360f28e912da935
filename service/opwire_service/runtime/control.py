"""Runs loops and branches. Each body is a program of its own, planned once for its shapes."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, Protocol

import numpy as np

from opwire import InvalidArgumentError, OpwireError
from opwire.core.errors import Naming
from opwire.core.spec import Spec, Tensor, describe, spec_like
from opwire.ir.node import Node
from opwire.ir.rules import check_like
from opwire.primitives import control
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import GivingWay, checkpoint
from opwire_kernels.tape import Tape
from opwire_service.compiler.bodies import Subprogram, subprogram
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.schedule import DynamicStep, size_in_bytes
from opwire_service.compiler.tapes import tape_for

# A shorter scan would not repay the compiling of a tape's kernels.
_MIN_RECORDED_STEPS = 8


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
        attrs, step, specs = (
            self._node.attrs,
            self._callee("body", wanted),
            self._node.typed.outputs,
        )
        sub, length, order = step.sub, None, slice(None, None, -1 if attrs.get("reverse") else 1)
        if self._node.op is control.scan:
            with Naming(self._title()):
                length = control.scan_length(operands, attrs["num_carries"], attrs["num_xs"])
        elif not self._is_true(*self._callee("cond", (0,))(operands, self._held)):
            length = 0
        state = [x[order] if k in sub.rows else x for k, x in enumerate(operands)]
        step.check(state[: sub.carries])
        stacks, done = [_Stack(self._backend, length, order) for _ in sub.stacked], 0
        if length != 0:
            is_long = length is None or length >= _MIN_RECORDED_STEPS
            if is_long and (tape := tape_for(sub, state, self._backend)):
                done = self._replay(step, tape, state, stacks, length)
            else:
                done = self._steps(step, state, stacks, length)
            step.check(state[: sub.carries])
        outputs = state[: sub.carries] + [None] * (len(specs) - sub.carries)
        if length is None and stacks:
            self._host.hold(
                self._held + _bytes([state[k] for k in sub.carried]) + 2 * _bytes(stacks)
            )
        for k, stack in zip(sub.stacked, stacks, strict=True):
            outputs[k] = stack.first(done, specs[k])
        return outputs

    def _steps(
        self, step: "_Callee", state: list[Any], stacks: list["_Stack"], length: int | None
    ) -> int:
        """Take every step, which changes the carries in `state`. Gives the number of steps."""
        carried, xs, held = step.sub.carried, [(k, state[k]) for k in step.sub.rows], self._held
        give_way = GivingWay()
        for at in count():
            give_way()
            for k, x in xs:
                state[k] = x[at, ...]
            results = step(state, held)
            for k, result in zip(carried, results, strict=False):
                state[k] = result
            held = self._held + _bytes(results[: len(carried)])
            if stacks:
                rows = results[len(carried) :]
                self._make_room(stacks, at, rows, held + _bytes(rows))
                for stack, row in zip(stacks, rows, strict=False):
                    stack.rows[at] = row
                held += _bytes(stacks)
                del rows, row
            if at + 1 == length or (length is None and not self._is_true(results[-1])):
                break
            del results
        return at + 1

    def _replay(
        self,
        step: "_Callee",
        tape: Tape,
        state: list[Any],
        stacks: list["_Stack"],
        length: int | None,
    ) -> int:
        """Like `_steps`, on a tape."""
        step.check([x[0, ...] if k in step.sub.rows else x for k, x in enumerate(state)])
        self._host.hold(held := self._held + tape.nbytes)
        replay, done = tape.start(state.copy(), step.refusal), 0
        while done != length and replay.goes_on:
            self._make_room(stacks, done, tape.stacked, held)
            stop = len(stacks[0].rows) if stacks else length or sys.maxsize
            done += replay.run(stop - done, [stack.rows[done:] for stack in stacks])
        for k, carry in zip(step.sub.carried, replay.carries(), strict=True):
            state[k] = carry
        return done

    def _make_room(self, stacks: list["_Stack"], at: int, rows: Sequence[Any], held: int) -> None:
        """For one more row in each stack."""
        for stack, row in zip(stacks, rows, strict=False):
            if at and row.shape != stack.rows.shape[1:]:
                raise InvalidArgumentError(
                    f"{self._title()}: expected a value that is stacked, or saved for a gradient, "
                    f"to keep the shape {list(stack.rows.shape[1:])}, got {list(row.shape)}"
                )
            if at == len(stack.rows):
                self._host.hold(held + _bytes(stacks) + stack.next_length * size_in_bytes(row))
                stack.grow(row)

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
                self._host.hold(held + plan.live + 2 * _bytes(results))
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

    def refusal(self, reason: str) -> Exception:
        return InvalidArgumentError(f"{self._title()}: {reason}")

    def _label(self, node: Node) -> str:
        return f"{self._title()}: {self.sub.program.label(node)}"


class _Stack:
    """One output of every step. If their number is unknown, it doubles whenever it is full."""

    def __init__(self, backend: Backend, length: int | None, order: slice) -> None:
        self._xp, self._length, self._order = backend.xp, length, order
        self._array: Any = None
        self.rows: Any = ()
        """In the order of the steps."""
        self.nbytes = 0

    @property
    def next_length(self) -> int:
        return self._length or max(2 * len(self.rows), 1)

    def grow(self, row: Tensor) -> None:
        self._array = self._xp.empty((self.next_length, *row.shape), row.dtype)
        if len(self.rows):
            self._array[: len(self.rows)] = self.rows
        self.rows, self.nbytes = self._array[self._order], self._array.nbytes

    def first(self, length: int, spec: Spec) -> Any:
        if not length:
            return self._xp.empty((0, *[n or 0 for n in spec.shape[1:]]), spec.dtype)
        return self._array if length == len(self.rows) else self._array[:length].copy()


def _bytes(arrays: Sequence[Any]) -> int:
    return sum([array.nbytes for array in arrays])
