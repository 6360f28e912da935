"""Runs a scalar program as one generated kernel, on all cores."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import Call, Function
from opwire_kernels.codegen.chunks import Chunked, Launch, is_one_pass
from opwire_kernels.codegen.passes import schedule
from opwire_kernels.codegen.program import Domain, ScalarProgram
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.blocks import WORTH_FROM, output_for
from opwire_kernels.cpu.codegen import elementary, jit, parallel, target, trigonometry
from opwire_kernels.cpu.codegen.memory import CACHE_LINE
from opwire_kernels.cpu.codegen.render import FIRST_CONSTANT, lanes_for, render
from opwire_kernels.cpu.codegen.tiling import MAX_TERMS_ACROSS, Tiling, tiling_for
from opwire_kernels.cpu.codegen.transposed import Transposed
from opwire_kernels.cpu.simd import STREAMED_FROM
from opwire_kernels.table import Array

# A kernel repays its compiling only if it saves about `_MIN_SAVING` additions on each run. Work
# that may run on the server's event loop is below that, and so never compiles.
MIN_ELEMENTS, _MIN_SAVING = 1 << 10, 1 << 14
# On some CPUs NumPy has quicker versions of these, which take most of a short program's time.
_SLOW_OPS, _SHORT_PROGRAM = frozenset(trigonometry.FUNCTIONS), 8

# A longer row is cut into chunks, so that the cores can share it.
_MAX_ROW = 1 << 15
# Along a leading axis, each term is a stream from memory, and the CPU prefetches only a few dozen.
_MAX_STREAMS, _UNCACHED_FROM = 16, 1 << 18

# In vector additions, of which about four take as long as streaming the elements does.
_COSTS = {"power": 40, **dict.fromkeys(elementary.FUNCTIONS, 12), **dict.fromkeys(_SLOW_OPS, 64)}
_NO_SCRATCH = np.empty(0, np.uint8)


def is_worthwhile(call: Call) -> bool:
    """Whether to generate a kernel. Only the program and size count, so results are repeatable."""
    body, size = (
        call.kernel.program.body,
        call.extent if "domain" in call.args else call.outputs[0].size,
    )
    if size < MIN_ELEMENTS or not target.IS_SUPPORTED:
        return False
    if size < WORTH_FROM and size * (call.kernel.cost - 1) < _MIN_SAVING:
        return False
    is_slow = len(body) < _SHORT_PROGRAM and any(op in _SLOW_OPS for op, _, _ in body)
    return not (is_slow and call.kernel.elementwise)


def bind(call: Call) -> tuple[Function, int]:
    """Like `Backend.bind`. The kernel is compiled when it first runs."""
    first, *others = call.outputs
    domain = call.args.get("domain") or Domain.of_broadcast(
        [x.shape for x in call.inputs], first.shape
    )
    constants = call.args.get("constants", ())
    launch, scratch = launch_for(call.kernel.program, constants, domain, call.donated is None)

    def run(*inputs: Array) -> list[Array]:
        outputs = [output_for(call, inputs)]
        outputs += [pool.empty(output.shape, output.dtype) for output in others]
        launch(inputs, outputs)
        return outputs

    return run, scratch


def launch_for(
    program: ScalarProgram, constants: Sequence[Any], domain: Domain, may_stream: bool
) -> tuple[Launch, int]:
    """A launch that gives the floating-point flags raised, and the scratch bytes that it needs."""
    scratch = 0

    def launcher(program: ScalarProgram, constants: Sequence[Any], domain: Domain) -> Launch:
        nonlocal scratch
        launch: Chunked | Loops | Transposed
        if (length := _chunk_length(domain)) and is_one_pass(program, domain):
            launch = Chunked(program, constants, domain, length, launcher, pool.empty)
        else:
            launch = Loops(program, constants, domain, may_stream)
            launch = Transposed.if_quicker(launch, program, domain) or launch
        scratch += launch.scratch_bytes
        return launch

    return launcher(program, constants, domain), scratch


def _chunk_length(domain: Domain) -> int | None:
    """How many terms of a row one tile should take, if not all."""
    if not domain.reduced:
        return None
    length, streams = _MAX_ROW, math.prod(domain.shape[domain.reduced[-1] + 1 :])
    if streams > 1 and domain.size >= _UNCACHED_FROM:
        length = max(_MAX_STREAMS, _MAX_ROW // 8 // streams)
    return length if domain.row_length > 2 * length else None


@lru_cache(1024)
def cost_of(program: ScalarProgram) -> int:
    """The work for one position, in elements streamed through memory."""
    return 1 + sum([_COSTS.get(instruction.op, 1) for instruction in program.body]) // 4


@lru_cache(1024)
def _saved_values(program: ScalarProgram, is_inner: tuple[bool, ...]) -> int:
    return len(schedule(program, is_inner).saved)


class Loops:
    """A `Launch` of one call of a generated kernel. Gives the floating-point flags raised."""

    def __init__(
        self, program: ScalarProgram, constants: Sequence[Any], domain: Domain, may_stream: bool
    ) -> None:
        self._program, self._domain, self._cost = program, domain, cost_of(program)
        dtypes, shapes = program.dtypes, (*domain.inputs, *domain.outputs)
        self._itemsizes = tuple(
            [dtypes[n].itemsize for n in (*range(len(program.inputs)), *program.outputs)]
        )
        saved = _saved_values(program, tuple(map(domain.varies_in_rows, shapes)))
        terms, lanes = domain.row_length, lanes_for(program)
        buffer = 8 * max(terms + lanes, lanes * terms * (terms <= MAX_TERMS_ACROSS))
        buffer += -buffer % CACHE_LINE
        self.scratch_bytes = threads.CORES * saved * buffer

        self._settings = settings = np.zeros(FIRST_CONSTANT + len(program.constants), np.int64)
        written = sum(self._itemsizes[len(program.inputs) :]) * domain.size
        settings[:FIRST_CONSTANT] = may_stream and written >= STREAMED_FROM, buffer
        for slot, (value, dtype) in enumerate(
            zip(constants, program.constants, strict=True), FIRST_CONSTANT
        ):
            settings[slot:].view(dtype)[0] = value
        # The last call's strides, tiling and code. Only the bounded cache keeps the code alive.
        self._last: tuple[Any, Any, Callable[[], jit.Compiled | None]] = None, None, lambda: None

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
        operands = (*inputs, *outputs)
        strides, (last, tiling, reference) = [x.strides for x in operands], self._last
        if strides != last or (code := reference()) is None:
            code, tiling, _ = self.prepared(operands)
            self._last = strides, tiling, weakref.ref(code)
        scratch = np.empty(self.scratch_bytes, np.uint8) if self.scratch_bytes else _NO_SCRATCH
        arrays = (tiling.axes, self._settings, scratch, *operands)
        return parallel.spread(code, tiling.tile_count, tiling.tile_size * self._cost, arrays)

    def prepared(self, operands: Sequence[Array]) -> tuple[jit.Compiled, Tiling, Array]:
        """The code, tiling and settings. Of the operands, only `shape` and `strides` are read."""
        strides = [
            tuple([step for n, step in zip(x.shape, x.strides, strict=True) if n > 1])
            for x in operands
        ]
        tiling = tiling_for(self._domain, tuple(strides), self._itemsizes, bool(self.scratch_bytes))
        return jit.compiled(render, self._program, tiling.nest), tiling, self._settings
