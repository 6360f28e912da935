"""A tape, and one run of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import GivingWay, checkpoint
from opwire_kernels.cpu.codegen.memory import CACHE_LINE
from opwire_kernels.cpu.tape import driver
from opwire_kernels.cpu.tape.driver import GOES_ON, HAS_FAILED, POSITION, REGIONS, STEPS_LEFT
from opwire_kernels.cpu.tape.lowering import record_block
from opwire_kernels.cpu.tape.places import (
    ARENA,
    CARRIES,
    FIRST_OPERAND,
    NEXT_CARRIES,
    Place,
    address_of,
)
from opwire_kernels.cpu.tape.recorder import Fallback, Recorder, TooLargeError, aligned
from opwire_kernels.errors import BadValueError
from opwire_kernels.table import Array
from opwire_kernels.tape import Refuse, Script

# In scalar operations: some milliseconds of work between checkpoints, and what a launch costs.
_WORK_PER_CALL, _WORK_PER_LAUNCH = 1 << 25, 512


def record(script: Script, backend: Backend) -> "Tape | None":
    """None if the step is too large to gain, or if Python would have to do most of it."""
    try:
        tape = Tape(script, backend)
    except TooLargeError:
        return None
    in_python = [launch for launch in tape.launches if launch.fallback and not launch.code]
    return tape if 2 * len(in_python) <= tape.size else None


class Tape:
    def __init__(self, script: Script, backend: Backend) -> None:
        specs, outputs, operands = script.specs, script.body.outputs, len(script.strides)
        stacked = outputs[len(script.carried) : len(outputs) - script.has_condition]
        self.script = script
        self.stacked: Sequence[Any] = [specs[slot] for slot in stacked]
        self.regions = FIRST_OPERAND + operands + len(stacked)
        recorder = Recorder(backend, specs, self.regions)
        places = recorder.places
        for k, strides in enumerate(script.strides):
            places[k] = Place(FIRST_OPERAND + k, 0, specs[k].shape, strides, specs[k].dtype)
        places |= {slot: recorder.constant(array) for slot, array in script.constants.items()}
        self.carries, self.carry_bytes = list[Place](), 0
        for k in script.carried:
            places[k] = Place.dense(CARRIES, self.carry_bytes, specs[k].shape, specs[k].dtype)
            self.carries.append(places[k])
            self.carry_bytes += aligned(specs[k].size * specs[k].dtype.itemsize)
        targets = [place._replace(region=NEXT_CARRIES) for place in self.carries]
        for region, spec in enumerate(self.stacked, FIRST_OPERAND + operands):
            targets.append(Place.dense(region, 0, spec.shape, spec.dtype))
        record_block(recorder, script.body, targets)
        if script.has_condition:  # Last, since Python would take a false one for the step's end.
            recorder.copy(recorder.truth(places[outputs[-1]]), recorder.goes_on)

        self.size = len(recorder.launches)
        self.launches, self._kept_alive = recorder.launches, recorder.arrays
        self.arena_bytes = recorder.arena_bytes
        self.nbytes = CACHE_LINE + self.arena_bytes + 3 * self.carry_bytes + recorder.scratch_bytes
        work = recorder.work + _WORK_PER_LAUNCH * (len(self.launches) + self.regions)
        self.steps_per_call = max(_WORK_PER_CALL // work, 1)
        rows = []
        for code, count, fatal, arrays, _ in self.launches:
            table = recorder.constant(np.array([(x.region, x.offset) for x in arrays], np.int64))
            rows.append([code.address if code else 0, count, fatal, table.offset, len(arrays)])
        most = max([len(launch.operands) for launch in self.launches], default=0)
        self.arguments = (
            recorder.constant(np.array(rows, np.int64)).offset,
            len(rows),
            self.regions,
            most,
        )

    def start(self, operands: Sequence[Array], refuse: Refuse) -> "Replay":
        return Replay(self, operands, refuse)


class Replay:
    def __init__(self, tape: Tape, operands: Sequence[Array], refuse: Refuse) -> None:
        self._tape, self._operands, self._refuse = tape, operands, refuse
        memory = pool.empty(
            (CACHE_LINE + tape.arena_bytes + 2 * tape.carry_bytes,), np.dtype(np.uint8)
        )
        skipped = -(start := address_of(memory)) % CACHE_LINE
        self._memory, self._start = memory[skipped:], start + skipped
        carries = self._start + tape.arena_bytes
        state = [0, 0, 1, 0, 0, 0, self._start, 0, carries, 0, carries + tape.carry_bytes, 0]
        for k, x in enumerate(operands):
            is_moving = k in tape.script.rows
            state += (
                (0, 0) if k in tape.script.carried else (address_of(x), is_moving and x.strides[0])
            )
        self._state = self._memory[: 8 * (REGIONS + 2 * tape.regions)].view(np.int64)
        self._give_way = GivingWay()
        self._state[: len(state)], self._first_stack = state, len(state)
        for k, carry in zip(tape.script.carried, self._carries(), strict=True):
            carry[...] = operands[k]

    @property
    def goes_on(self) -> bool:
        return bool(self._state[GOES_ON])

    def run(self, steps: int, stacks: Sequence[Array]) -> int:
        tape, state, run, left = self._tape, self._state, driver.driver(), steps
        state[self._first_stack :] = [n for y in stacks for n in (address_of(y), y.strides[0])]
        while left and state[GOES_ON]:
            state[STEPS_LEFT] = count = min(left, tape.steps_per_call)
            while True:
                checkpoint()
                run(*tape.arguments, self._start)
                if not (state[STEPS_LEFT] and state[GOES_ON]):
                    break
                fallback = tape.launches[state[POSITION]].fallback
                assert fallback is not None
                self._call(fallback)
                self._give_way()
                state[POSITION] += 1
                state[HAS_FAILED] = 0
            left -= count - int(state[STEPS_LEFT])
        return steps - left

    def carries(self) -> list[Array]:
        return [carry.copy() for carry in self._carries()]

    def _carries(self) -> list[Array]:
        start = int(self._state[REGIONS + 2 * CARRIES]) - self._start
        return [
            np.ndarray(x.shape, x.dtype, self._memory, start + x.offset) for x in self._tape.carries
        ]

    def _call(self, fallback: Fallback) -> None:
        try:
            results = fallback.run(*[x and self._array(x) for x in fallback.inputs])
        except BadValueError as refusal:
            raise self._refuse(f"{fallback.label}: {refusal}") from None
        for place, result in zip(fallback.outputs, results, strict=False):
            self._array(place)[...] = result

    def _array(self, place: Place) -> Array:
        region, offset, shape, strides, dtype = place
        start = int(self._state[REGIONS + 2 * region])
        if ARENA <= region < FIRST_OPERAND:
            return np.ndarray(shape, dtype, self._memory, start - self._start + offset, strides)
        if 0 <= (k := region - FIRST_OPERAND) < len(self._operands) and not offset:
            x = self._operands[k]
            if (x.shape, x.strides) == (shape, strides):
                return x  # A kernel may have a packed copy of this very array.
        return place.array(start)
