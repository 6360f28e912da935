"""The native code that replays a tape, and the one kernel that only tapes use."""

import ctypes
from collections.abc import Callable
from functools import cache

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu import flags
from opwire_kernels.cpu.codegen.builder import Builder
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop, loop_while, when
from opwire_kernels.cpu.codegen.jit import Compiled
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.parallel import Task
from opwire_kernels.cpu.codegen.vector import BOOL, INT64, Vector, constant, where
from opwire_kernels.cpu.tape.places import CARRIES, NEXT_CARRIES

LAUNCH_FIELDS = 5
_TASK, _COUNT, _FATAL_FLAGS, _OPERANDS, _OPERAND_COUNT = range(LAUNCH_FIELDS)
"""A launch's row in the tape. Its operands are at an address, each as a region and an offset."""
POSITION, STEPS_LEFT, GOES_ON, HAS_FAILED, REGIONS = range(5)
"""A replay's state, in int64. From `REGIONS` on, each region has its address and its stride."""


def _source() -> str:
    """It returns early at a launch that is empty or that fails, for Python to do instead."""
    builder = Builder()
    tape, state = Pointer(builder, "%tape"), Pointer(builder, "%state")
    launches, regions, most = (
        Vector(builder, INT64, 1, f"%{name}") for name in ("launches", "regions", "most")
    )
    arrays = Pointer(builder, builder.assign(f"alloca i64, {most}"))
    bases, is_running = state + 8 * REGIONS, Variable(constant(builder, True, BOOL))

    def call(function: str, mask: Vector) -> Vector:
        result = builder.assign(
            f"call i32 %{function}(i32 {mask.assign(f'trunc {mask} to i32').name})"
        )
        return mask.assign(f"zext i32 {result} to i64")

    for _ in loop_while(lambda: is_running.value & (state[STEPS_LEFT] > 0) & (state[GOES_ON] != 0)):
        position = Variable(state[POSITION])
        for _ in loop_while(lambda: is_running.value & (position.value < launches)):  # noqa: B023
            row = tape + position.value * (8 * LAUNCH_FIELDS)
            fatal, operands = row[_FATAL_FLAGS], Pointer.at(row[_OPERANDS])
            for k in loop(row[_OPERAND_COUNT]):
                arrays[k] = bases[operands[k * 2] * 2] + operands[k * 2 + 1]
            is_running.value = (row[_TASK] | row[_COUNT]) != 0
            with when(row[_TASK] != 0):
                with when(fatal != 0), when(call("test", fatal) != 0):  # Clearing is slow.
                    call("clear", fatal)
                task = Pointer.at(row[_TASK])
                builder.write(f"call void {task.name}(i64 0, {row[_COUNT]}, i64 0, {arrays})")
                is_running.value = state[HAS_FAILED] == 0
                with when(fatal != 0):
                    is_running.value &= call("test", fatal) == 0
            position.value += cast(is_running.value, INT64)
            with when(is_running.value & (row[_TASK] == 0)):
                position.value = where(
                    Pointer.at(arrays[0]).load(BOOL), position.value, row[_COUNT]
                )
        for is_done in both_ways(is_running.value):
            state[POSITION] = 0 if is_done else position.value
            if is_done:
                _end_step(state, bases, regions)
    return builder.source(
        "ptr %clear, ptr %test, ptr %tape, i64 %launches, i64 %regions, i64 %most, ptr %state"
    )


def _end_step(state: Pointer, bases: Pointer, regions: Vector) -> None:
    state[STEPS_LEFT] -= 1
    bases[2 * CARRIES], bases[2 * NEXT_CARRIES] = bases[2 * NEXT_CARRIES], bases[2 * CARRIES]
    for k in loop(regions):
        bases[k * 2] += bases[k * 2 + 1]


@cache
def driver() -> Callable[[int, int, int, int, int], None]:
    """Takes the tape, its numbers of launches and regions, the most operands, and the state.

    It runs without the GIL.
    """
    code = Compiled(_source())
    run = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 7)(code.address)
    clear, test = (
        ctypes.cast(function, ctypes.c_void_p).value
        for function in (flags.C.feclearexcept, flags.C.fetestexcept)
    )
    return lambda *args, _alive=code: run(clear, test, *args)


def gather_source(index_dtype: DType) -> str:
    """Copies rows. Its first array has their number, their stride and their size."""
    task = Task.new()
    sizes, rows, indices, out, has_failed = map(task.array, range(5))
    for k in loop(task.stop, task.start):
        index = cast((indices + k * index_dtype.itemsize).load(index_dtype), INT64)
        index = where(index < 0, index + sizes[0], index)
        for is_valid in both_ways((index >= 0) & (index < sizes[0]), is_likely=True):
            if is_valid:
                to, source = out + k * sizes[2], rows + index * sizes[1]
                task.builder.write(f"call void @llvm.memcpy({to}, {source}, {sizes[2]}, i1 false)")
            else:
                has_failed[0] = 1
    return task.source()
