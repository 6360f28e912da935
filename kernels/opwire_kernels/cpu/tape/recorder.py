"""Collects a tape's launches, and lays out its memory."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.backend import Backend, Function
from opwire_kernels.codegen.program import Domain, DType, ScalarProgram, Shape
from opwire_kernels.codegen.tracer import Scalar, Tracer
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.codegen import jit
from opwire_kernels.cpu.codegen.launch import Loops
from opwire_kernels.cpu.codegen.memory import CACHE_LINE
from opwire_kernels.cpu.tape import driver
from opwire_kernels.cpu.tape.places import ABSOLUTE, ARENA, Place, address_of
from opwire_kernels.table import Array
from opwire_kernels.tape import Step

# From about here on, the usual kernels repay their start by using every core.
MAX_ELEMENTS = 1 << 17
MAX_READ_ELEMENTS = 2 * MAX_ELEMENTS
"""For a launch that mostly reads, as a matrix times a vector does."""
_BOOL, _INT64 = np.dtype(bool), np.dtype(np.int64)
# Each different kernel takes some milliseconds to compile.
_MAX_LAUNCHES = 256
_MAX_ARENA_BYTES = 1 << 24
# In scalar operations. A step has no checkpoint.
_MAX_WORK = 1 << 27


class TooLargeError(Exception):
    """The step is better run in the usual way."""


class Fallback(NamedTuple):
    """A call that Python makes: always, or if its launch has failed."""

    label: str
    run: Function
    inputs: Sequence[Place | None]
    outputs: Sequence[Place]


class Launch(NamedTuple):
    """One call of a generated kernel on so many `items`.

    With no code, it jumps to launch number `items` unless its operand is true. With no `items`
    either, it stands for its fallback.
    """

    code: jit.Compiled | None
    items: int
    fatal_flags: int
    operands: Sequence[Place]
    fallback: Fallback | None = None


class Recorder:
    """Puts a step's temporaries in one buffer, the arena, after the driver's state."""

    def __init__(self, backend: Backend, specs: Sequence[Any], regions: int) -> None:
        self._backend, self._specs, self.launches = backend, specs, list[Launch]()
        self.places: dict[int, Place] = {}
        """By slot."""
        self.arena_bytes = self.scratch_bytes = self.work = 0
        self.arrays: list[Array] = []
        """The constants whose addresses the launches hold, which must stay alive."""
        state = self.allocate((driver.REGIONS + 2 * regions,), _INT64)
        self.goes_on, self.has_failed = (
            state.sliced([k])._replace(dtype=_BOOL) for k in (driver.GOES_ON, driver.HAS_FAILED)
        )

    def allocate(self, shape: Shape, dtype: DType) -> Place:
        place = Place.dense(ARENA, self.arena_bytes, shape, dtype)
        self.arena_bytes += aligned(math.prod(shape) * dtype.itemsize)
        return place

    def constant(self, array: Any) -> Place:
        self.arrays.append(array := np.asarray(array, order="C"))
        return Place.dense(ABSOLUTE, address_of(array), array.shape, array.dtype)

    def truth(self, flag: Place) -> Place:
        """A scalar bool, from one element."""
        flag = flag.sliced([0] * len(flag.shape))
        if flag.dtype == _BOOL:
            return flag
        self.formula(lambda x: x.astype(_BOOL), [flag], result := self.allocate((), _BOOL))
        return result

    def jump_unless(self, flag: Place) -> Callable[[], None]:
        """Call the result where the jump is to land."""
        at = len(self.launches)
        self.launch(Launch(None, 0, 0, [flag]))

        def land() -> None:
            self.launches[at] = Launch(None, len(self.launches), 0, [flag])

        return land

    def launch(self, launch: Launch, work: int = 0) -> None:
        self.launches.append(launch)
        self.work += work
        is_long = len(self.launches) > _MAX_LAUNCHES or self.work > _MAX_WORK
        if is_long or self.arena_bytes > _MAX_ARENA_BYTES:
            raise TooLargeError

    def outputs(self, slots: Sequence[int], homes: Mapping[int, Place]) -> list[Place]:
        specs = self._specs
        if any(specs[slot].size > MAX_ELEMENTS for slot in slots):
            raise TooLargeError
        return [homes.get(k) or self.allocate(specs[k].shape, specs[k].dtype) for k in slots]

    def copy(self, source: Place, target: Place) -> None:
        if source != target and 0 not in target.shape:
            bits = np.dtype(f"u{target.dtype.itemsize}")
            self.formula(
                lambda x: x.tracer.emit("cast", (x,), bits),
                [source.broadcast(target.shape)._replace(dtype=bits)],
                target._replace(dtype=bits),
            )

    def fall_back(self, step: Step, inputs: Sequence[Any], outputs: Any) -> None:
        run, scratch = self._backend.bind(step.call)
        # The kernel makes outputs of its own, and may copy a view.
        sizes = [math.prod(x.shape) * x.dtype.itemsize for x in (*outputs, *filter(None, inputs))]
        copied = [not x.is_dense for x in filter(None, inputs)]
        scratch += sum(sizes[: len(outputs)]) + sum(compress(sizes[len(outputs) :], copied))
        self.scratch_bytes = max(self.scratch_bytes, int(scratch))
        fallback = Fallback(step.label, run, inputs, outputs)
        self.launches[-1] = self.launches[-1]._replace(fallback=fallback)

    def program(
        self,
        program: ScalarProgram,
        constants: Sequence[Any],
        domain: Domain,
        operands: Sequence[Place],
        fatal_flags: int = 0,
    ) -> None:
        if domain.size > MAX_READ_ELEMENTS:
            raise TooLargeError
        loops = Loops(program, constants, domain, may_stream=False)
        code, tiling, settings = loops.prepared(operands)
        # For one thread. Whether a step fits a tape, and so its bits, must not depend on the cores.
        scratch = self.allocate((loops.scratch_bytes // threads.CORES,), _BOOL)
        arrays = [self.constant(tiling.axes), self.constant(settings), scratch, *operands]
        self.launch(
            Launch(code, tiling.tile_count, fatal_flags, arrays), domain.size * len(program.body)
        )

    def formula(
        self,
        formula: Callable[..., Scalar],
        inputs: Sequence[Place],
        output: Place,
        reduced: Sequence[int] = (),
        fatal_flags: int = 0,
    ) -> None:
        """The inputs broadcast. The output may lack the reduced axes, or have them as 1."""
        tracer, rank = Tracer(), max([len(x.shape) for x in inputs])
        shapes = [(1,) * (rank - len(x.shape)) + x.shape for x in inputs]
        result = formula(*[tracer.input(x.dtype) for x in inputs]).astype(output.dtype)
        shape = np.broadcast_shapes(*shapes)
        own = tuple([1 if k in reduced else n for k, n in enumerate(shape)])
        domain = Domain(shape, tuple(reduced), tuple(shapes), (own,))
        self.program(*tracer.finish([result]), domain, [*inputs, output], fatal_flags)


def aligned(size: int) -> int:
    return size + -size % CACHE_LINE
