"""A parallel for loop for generated kernels, which starts in about a microsecond.

The caller posts a job in shared memory and works on it, without the GIL. Pool threads poll for
jobs, and go back to sleep once none has come for a while. No one waits for a thread that has not
taken a piece, so a busy machine only makes the loop serial. A thread that finds itself on the
caller's core stops polling, since it could only take that core's time.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu import flags, threads
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.codegen.builder import Builder
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop, loop_while, when
from opwire_kernels.cpu.codegen.jit import Compiled
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.vector import INT64, Vector, constant, where
from opwire_kernels.table import Array

# In units of one element streamed through memory. Less than the minimum is not worth handing to
# another core, and the maximum, for each core, takes some hundredths of a second.
_MIN_WORK, _MAX_WORK = 1 << 14, 1 << 23
_PIECES_PER_CORE = 16
# A poll takes 20 to 50 ns. Yielding the core instead would, on a busy machine, lose a time slice.
_IDLE_POLLS, _POLLS_BEFORE_YIELDING = 8000, 50_000
# Waking a core can take half a millisecond, so after large work a thread waits for the next call.
_LARGE_WORK, _IDLE_POLLS_AFTER_LARGE_WORK = 1 << 21, 80_000
_PAUSE = "call void @llvm." + ("x86.sse2.pause()" if target.IS_X86 else "aarch64.isb(i32 15)")
_KNOWS_CORE = hasattr(flags.C, "sched_getcpu") and flags.C.sched_getcpu() >= 0

# The shared table of int64. Its header has the addresses of C functions, the last caller's core,
# a count of the times that the pool threads were called away, and how many idle polls they make.
# Each job then has two cache lines.
_YIELD, _CLEAR_FLAGS, _TEST_FLAGS, _GET_CORE, _CALLERS_CORE, _RECALLS, _PATIENCE = range(7)
_IS_TAKEN, _LEFT, _FROM_BACK, _DONE, _FLAGS, _TASK, _ARRAYS, _START, _COUNT, _PIECES = range(10)
_JOBS, _JOB_BYTES = 8, 128

# NumPy's C API keeps an array's data pointer right after the object's header. Reading it there
# is a microsecond quicker than `ctypes.data`, for each array.
_DATA_OFFSET = _LENGTH_OFFSET = object.__basicsize__
_ITEMS_OFFSET = tuple.__basicsize__


class Task(NamedTuple):
    """The function that a kernel's code is written into. It does the items from start to stop."""

    builder: Builder
    start: Vector
    stop: Vector
    thread: Vector
    """Below `CORES`, and different for all threads that work on one call."""
    arrays: Pointer
    """A table with the address of each array's first element."""

    @classmethod
    def new(cls) -> "Task":
        builder = Builder()
        start, stop, thread = _integers(builder, "start", "stop", "thread")
        return cls(builder, start, stop, thread, Pointer(builder, "%arrays"))

    def array(self, number: int) -> Pointer:
        return Pointer.at(self.arrays[number])

    def source(self) -> str:
        return self.builder.source("i64 %start, i64 %stop, i64 %thread, ptr %arrays")


def spread(task: Compiled, count: int, cost: int, arrays: tuple[Array, ...]) -> int:
    """Run a `Task` on `count` items, each of which is `cost` work. The arrays must be NumPy's.

    The result must not depend on where the items are cut. Gives the floating-point flags raised.
    """
    run, cores, raised = _functions().run, threads.CORES, 0
    step = max(_MAX_WORK // cost, 1) * cores
    for start in range(0, count, step):
        if start:
            checkpoint()
        items = min(step, count - start)
        pieces = min(items, items * cost // _MIN_WORK, cores * _PIECES_PER_CORE)
        if items * cost >= _LARGE_WORK:
            _table[_PATIENCE] = _IDLE_POLLS_AFTER_LARGE_WORK
        if pieces > 1:
            threads.pool.start_polling(_poll, _recall, pieces - 1)
        raised |= run(_address, task.address, start, items, pieces or 1, arrays)
    return raised


def _poll(thread: int) -> None:
    if _KNOWS_CORE and (core := flags.C.sched_getcpu()) == _table[_CALLERS_CORE]:
        threads.leave_core(core)
    _functions().poll(_address, thread, int(_table[_RECALLS]))
    _table[_PATIENCE] = _IDLE_POLLS


def _recall() -> None:
    _table[_RECALLS] += 1


def _run_source() -> str:
    """Post a job, do pieces from its front, and wait for those that other threads have taken."""
    builder = Builder()
    table, given = Pointer(builder, "%table"), Pointer(builder, "%tuple")
    task, start, count, pieces = _integers(builder, "task", "start", "count", "pieces")
    length = (given + _LENGTH_OFFSET)[0]
    arrays = Pointer(builder, builder.assign(f"alloca i64, {length}"))
    for k in loop(length):
        arrays[k] = (Pointer.at((given + _ITEMS_OFFSET)[k]) + _DATA_OFFSET)[0]

    if _KNOWS_CORE:
        with when((core := _core(table)) != _read(table, _CALLERS_CORE)):
            _atomic("xchg", table, _CALLERS_CORE, core)

    # If every shared place is taken, the job goes where no other thread sees it.
    private = Pointer.on_stack(builder, _JOB_BYTES).address
    place = Variable(private)
    for shared in _shared_jobs(table):
        with when((place.value == private) & (pieces > 1)):
            is_free = _atomic("xchg", shared, _IS_TAKEN, 1) == 0
            place.value = where(is_free, shared.address, private)
    job = Pointer.at(place.value)
    job[_FROM_BACK] = job[_DONE] = job[_FLAGS] = 0
    job[_TASK], job[_ARRAYS] = task, arrays.address
    job[_START], job[_COUNT], job[_PIECES] = start, count, pieces
    _atomic("xchg", job, _LEFT, pieces)

    piece = Variable(constant(builder, 0))
    for _ in loop_while(lambda: _atomic("sub", job, _LEFT, 1) > 0):
        _do_piece(table, job, piece.value, piece.value.like(0))
        piece.value += 1
    polls = Variable(constant(builder, 0))
    for _ in loop_while(lambda: _read(job, _DONE) < pieces):
        polls.value += 1
        for is_soon in both_ways(polls.value < _POLLS_BEFORE_YIELDING):
            builder.write(_PAUSE if is_soon else f"call i32 {Pointer.at(table[_YIELD]).name}()")
    raised = job[_FLAGS]
    _atomic("xchg", job, _IS_TAKEN, 0)
    parameters = "ptr %table, i64 %task, i64 %start, i64 %count, i64 %pieces, ptr %tuple"
    return builder.source(parameters, str(raised))


def _poll_source() -> str:
    """Do pieces from the back of any job. So a core tends to get the same data each time."""
    builder = Builder()
    table, (thread, recalls) = Pointer(builder, "%table"), _integers(builder, "thread", "recalls")
    idle = Variable(constant(builder, 0))

    def goes_on() -> Vector:
        is_wanted = (idle.value < _read(table, _PATIENCE)) & (_read(table, _RECALLS) == recalls)
        if _KNOWS_CORE:
            is_wanted &= _core(table) != _read(table, _CALLERS_CORE)
        return is_wanted

    for _ in loop_while(goes_on):
        idle.value += 1
        for job in _shared_jobs(table):
            # The job cannot end while this thread holds a piece, so its fields stay as they are.
            with when(_read(job, _LEFT) > 0), when(_atomic("sub", job, _LEFT, 1) > 0):
                _do_piece(table, job, job[_PIECES] - 1 - _atomic("add", job, _FROM_BACK, 1), thread)
                idle.value = constant(builder, 0)
        builder.write(_PAUSE)
    return builder.source("ptr %table, i64 %thread, i64 %recalls")


def _do_piece(table: Pointer, job: Pointer, piece: Vector, thread: Vector) -> None:
    builder = table.builder
    start, stop = [job[_START] + job[_COUNT] * k // job[_PIECES] for k in (piece, piece + 1)]
    builder.write(f"call i32 {Pointer.at(table[_CLEAR_FLAGS]).name}(i32 -1)")
    task, arrays = Pointer.at(job[_TASK]), Pointer.at(job[_ARRAYS])
    builder.write(f"call void {task.name}({start}, {stop}, {thread}, {arrays})")
    raised = builder.assign(f"call i32 {Pointer.at(table[_TEST_FLAGS]).name}(i32 -1)")
    _atomic("or", job, _FLAGS, piece.assign(f"zext i32 {raised} to i64"))
    builder.write("fence seq_cst")  # Stores that bypass the cache are not ordered without one.
    _atomic("add", job, _DONE, 1)


def _core(table: Pointer) -> Vector:
    number = table.builder.assign(f"call i32 {Pointer.at(table[_GET_CORE]).name}()")
    return Vector(table.builder, INT64, 1, table.builder.assign(f"sext i32 {number} to i64"))


def _shared_jobs(table: Pointer) -> Iterator[Pointer]:
    for number in loop(constant(table.builder, _JOBS + 1), start=1):
        yield table + number * _JOB_BYTES


def _atomic(op: str, table: Pointer, index: int, operand: Vector | int) -> Vector:
    """Gives what the element held before."""
    value = constant(table.builder, 0).like(operand)
    return value.assign(f"atomicrmw {op} {table + 8 * index}, {value} seq_cst")


def _read(table: Pointer, index: int) -> Vector:
    name = table.builder.assign(f"load atomic i64, {table + 8 * index} acquire, align 8")
    return Vector(table.builder, INT64, 1, name)


def _integers(builder: Builder, *names: str) -> list[Vector]:
    return [Vector(builder, INT64, 1, f"%{name}") for name in names]


class _Functions(NamedTuple):
    run: Callable[..., int]
    poll: Callable[..., None]


@cache
def _functions() -> _Functions:
    integer, code = ctypes.c_int64, (Compiled(_run_source()), Compiled(_poll_source()))
    _kept_alive.append(code)
    run = ctypes.CFUNCTYPE(integer, *[integer] * 5, ctypes.py_object)(code[0].address)
    return _Functions(run, ctypes.CFUNCTYPE(None, *[integer] * 3)(code[1].address))


def _new_table() -> Array:
    raw = np.zeros((_JOBS + 2) * _JOB_BYTES // 8, np.int64)
    table: Array = raw[-raw.ctypes.data % _JOB_BYTES // 8 :]
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = flags.C.sched_yield
    functions = [give_way, flags.C.feclearexcept, flags.C.fetestexcept]
    for place, function in enumerate(functions + ([flags.C.sched_getcpu] if _KNOWS_CORE else [])):
        table[place] = ctypes.cast(function, ctypes.c_void_p).value
    table[_PATIENCE] = _IDLE_POLLS
    return table


_table = _new_table()
_address = _table.ctypes.data
# A pool thread may still be polling while the interpreter shuts down, so these are never freed.
_kept_alive: list[Any] = [_table]
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept_alive))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _table[_JOB_BYTES // 8 :].fill(0))
