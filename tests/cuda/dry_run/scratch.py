"""Compares the memory that CuPy takes for each op with what the run admits."""

import cupy
import numpy as np

from benchmarks import sweep
from opwire import ops
from opwire_service.compiler.program import Program
from opwire_service.config.limits import Limits
from opwire_service.runtime.jobs import Job, Resident
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.runtime.run import Run
from opwire_service.scheduling.context import RequestContext
from tests.support.work import ELEMENTWISE, elementwise_work

LIMITS = Limits()


class Meter(cupy.cuda.MemoryHook):
    name = "meter"

    def __init__(self):
        self._live, self.peak = {}, 0

    def malloc_postprocess(self, *, size, pmem_id, **others):
        self._live[pmem_id] = size
        self.peak = max(self.peak, sum(self._live.values()))

    def free_postprocess(self, *, pmem_id, **others):
        self._live.pop(pmem_id, None)


def work(side):
    """Every op, and the layouts for which CuPy takes another route."""
    yield from (pair.op for pair in sweep.pairs(side, "float32"))
    yield from (elementwise_work(op_class, rows=side // 16)[0] for op_class in ELEMENTWISE)
    size = side * side
    for dtype in ("int8", "float64"):
        line = np.ones(size, dtype)
        yield ops.Mmul(line, line)
        yield ops.Mmul(line[None, None], line[None, :, None])
        yield ops.Mmul(line[None, :2], line.reshape(-1, 2, 1))
        yield ops.Mmul(line.reshape(-1, 1, 2), line[None, :2], transpose_y=True, transpose_z=True)
        yield ops.TensorMmul(line.reshape(side, -1), line.reshape(side, -1), (1, 0), (0, 1))
        yield ops.Repeat(line[:2], (1, size), 0)
        yield ops.Repeat(line[:2], size, 0)
        yield ops.TopK(line, 1)
    yield ops.Percentile(line.reshape(-1, 2, 4), 60, axis=1)
    yield ops.Cofactors(line[: size // 8].reshape(-1, 1, 1))
    yield from (cls(line, line) for cls in (ops.LogicalAnd, ops.LogicalOr, ops.LogicalXor))


def run_of(op, backend):
    """Its inputs are on the GPU already, and its outputs stay there in contiguous memory."""
    inputs = [Resident(backend.upload(np.asarray(x, order="C"))) for x in op.inputs]
    job = Job(Program.of_op(op.typed), inputs, [], range(op.num_outputs))
    reservation = Reservation(LIMITS, WorkMemory(LIMITS, is_shared=False), RequestContext(), 0)
    return Run(job, backend, reservation)


def excesses(backend, side, slack):
    """A line for each op that takes more than was admitted, by over `slack` bytes."""
    backend.memory.allocate = cupy.get_default_memory_pool().malloc  # Hooks would see two pools.
    for op in work(side):
        run = run_of(op, backend)
        with Meter() as meter, np.errstate(all="ignore"):
            run.outputs()
        assert meter.peak or run.plan.views or not run.memory, op
        if meter.peak > run.memory + slack:
            yield f"{op!r} takes {meter.peak} bytes, and {run.memory} are admitted"
