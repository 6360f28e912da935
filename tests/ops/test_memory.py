"""What the planner takes on trust from a kernel: its scratch, and whether it gives views."""

import tracemalloc
from collections import defaultdict

import numpy as np
import pytest

from benchmarks import sweep
from opwire_kernels import pool
from opwire_kernels.portable import PORTABLE
from opwire_service.runtime.plan import Plan, size_in_bytes
from opwire_service.runtime.program import program_of
from tests.ops.cases import CASES
from tests.support.backends import OPENERS
from tests.support.case import label
from tests.support.work import ELEMENTWISE, WITH_KERNELS, elementwise_work, float_work, other_work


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


def plan_of(op, backend):
    plan = Plan(program_of(op), op.inputs, backend)
    for node in plan.rest:
        plan.add(node, {})
    return plan


def outputs_of(plan, op):
    """As the next node would get them."""
    (step,) = plan.steps
    with np.errstate(all="ignore"):
        return step.run(*op.inputs)


def peak_of(plan, op, backend):
    pool._idle.clear()
    tracemalloc.start()
    try:
        outputs = outputs_of(plan, op)
        # NumPy lays an elementwise result out like its inputs. Blocks do not, so they must pass.
        if backend.description != "NumPy" or all(x.flags.c_contiguous for x in op.inputs):
            list(map(backend.download, outputs))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def check_peak(op, backend):
    plan = plan_of(op, backend)
    if backend.description != "NumPy":
        outputs_of(plan, op)  # Compiling is not part of it.
    # A run adds a copy of a view that is fetched, or that a kernel may lay out.
    admitted = max(plan.peak, plan.live + sum(size_in_bytes(plan.specs[k]) for k in plan.views))
    if plan.tuned or not backend.kernel(op.kernel_name, op.inputs).elementwise:
        admitted += sum(tensor.nbytes for tensor in op.inputs if not tensor.flags.c_contiguous)
    # The pool rounds sizes up by a sixteenth.
    most = admitted * 17 / 16 + 2**17
    if (peak := peak_of(plan, op, backend)) > most:
        peak = peak_of(plan, op, backend)  # Another thread may have allocated meanwhile.
    assert 0 < peak <= most, op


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
    """Otherwise the next node could overwrite that input."""
    for op in (case.op for case in CASES if type(case.op) in WITH_KERNELS):
        if PORTABLE[op.op_name].views:
            continue
        arrays = list(op.inputs)
        for output in outputs_of(plan_of(op, backend), op):
            assert not any(np.may_share_memory(output, array) for array in arrays), op
            arrays.append(output)
