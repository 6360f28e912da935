"""What the planner takes on trust from a kernel: its scratch, and whether it gives views."""

import tracemalloc
from collections import defaultdict
from unittest.mock import patch

import numpy as np
import pytest

from benchmarks import sweep
from opwire_kernels import pool
from opwire_service.compiler.program import Program
from opwire_service.config.limits import Limits
from opwire_service.runtime.jobs import Job
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.runtime.run import Run
from opwire_service.scheduling.context import RequestContext
from tests.ops.cases import CASES
from tests.support.backends import OPENERS
from tests.support.case import label
from tests.support.work import ELEMENTWISE, WITH_KERNELS, elementwise_work, float_work, other_work

LIMITS = Limits()


@pytest.fixture(scope="module", params=["portable", "cpu"])
def backend(request):
    return OPENERS[request.param]()


@pytest.fixture(scope="module")
def work():
    by_class = defaultdict(list)
    for dtype in ("float64", "float16", "int64"):
        for op in other_work(dtype):
            by_class[type(op)].append(op)
    for dtype in ("float64", "float16"):
        for pair in sweep.pairs(side=256, dtype=dtype):
            by_class[type(pair.op)].append(pair.op)
    return by_class


def run_of(op, backend):
    job = Job(Program.of_op(op.typed), op.inputs, range(op.num_outputs), [])
    reservation = Reservation(LIMITS, WorkMemory(LIMITS, is_shared=False), RequestContext(), 0)
    return Run(job, backend, reservation)


def peak_of(op, backend):
    """What a run takes, and what it admitted besides its inputs."""
    run = run_of(op, backend)
    pool._idle.clear()
    tracemalloc.start()
    try:
        # The blocks that the pool keeps after a step has freed them have a limit of their own.
        with np.errstate(all="ignore"), patch.object(pool, "max_idle_bytes", 0):
            run.outputs()
        return tracemalloc.get_traced_memory()[1], run.memory - sum(x.nbytes for x in read_by(op))
    finally:
        tracemalloc.stop()


def read_by(op):
    return [x for x, name in zip(op.inputs, Program.of_op(op.typed).sources, strict=True) if name]


def check_peak(op, backend):
    def fits():
        peak, admitted = peak_of(op, backend)
        return 0 < peak <= admitted * 17 / 16 + 2**17  # The pool rounds sizes up by a sixteenth.

    # The first run may compile, or another thread may allocate meanwhile.
    assert fits() or fits() or fits(), (op, peak_of(op, backend))


@pytest.mark.parametrize("op_class", WITH_KERNELS, ids=label)
def test_no_op_takes_more_memory_than_was_admitted(backend, work, op_class):
    ops = elementwise_work(op_class) if op_class in ELEMENTWISE else work[op_class]
    assert ops
    assert backend.xp.special  # Nor is importing SciPy.
    for op in ops:
        check_peak(op, backend)


def test_no_path_of_a_tuned_kernel_takes_more_memory_than_was_admitted():
    for op in float_work():
        check_peak(op, OPENERS["cpu"]())


def test_only_a_kernel_that_says_so_gives_an_inputs_memory(backend):
    """Otherwise the next node could overwrite that input. A run gives a view as read-only."""
    for op in (case.op for case in CASES if type(case.op) in WITH_KERNELS):
        with np.errstate(all="ignore"):
            outputs = run_of(op, backend).outputs().fetched
        arrays = list(op.inputs)
        for output in filter(lambda output: output.flags.writeable, outputs):
            assert not any(np.may_share_memory(output, array) for array in arrays), op
            arrays.append(output)
