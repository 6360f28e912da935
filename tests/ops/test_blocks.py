"""The CPU backend runs large elementwise ops in blocks, and may write over a dead input."""

import ml_dtypes
import numpy as np
import pytest

import opwire
from opwire import Graph, InvalidArgumentError, ops
from opwire.core.dtypes import is_float, is_half
from opwire_kernels.backend import Backend
from opwire_kernels.cpu.backend import kernel as tuned
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.codegen import elementary, trigonometry
from opwire_service import embedded
from tests.support.backends import client_on
from tests.support.case import assert_close, label
from tests.support.plans import calls_of
from tests.support.work import ELEMENTWISE, elementwise_work

APPROXIMATED = {"power", *elementary.FUNCTIONS, *trigonometry.FUNCTIONS} - {"fmod"}

every_op = pytest.mark.parametrize("op_class", ELEMENTWISE, ids=label)


@pytest.fixture(scope="module")
def cpu():
    with embedded("cpu") as client:
        yield client


@pytest.fixture(scope="module")
def whole():
    """The same kernels, portable but for a few, with no blocks and no overwriting."""
    with client_on(Backend(tuned=tuned)) as client:
        yield client


def rounding_tolerance(op):
    """0, unless the op has a function like `exp`, which the loop and NumPy round differently."""
    programs = [call.kernel.program for call in calls_of(op) if call.kernel.program]
    used = {step.op for program in programs for step in program.body if is_float(step.dtype)}
    if used.isdisjoint(APPROXIMATED):
        return 0
    dtype = op.specs[0].dtype
    return float(ml_dtypes.finfo(dtype).eps) * (1 if is_half(dtype) else 16)


@every_op
def test_neither_blocks_nor_strides_change_the_result(cpu, whole, op_class):
    for op in elementwise_work(op_class):
        assert op.specs[0].size >= WORTH_FROM
        got, tolerance = cpu.execute(op), rounding_tolerance(op)
        assert_close(got, whole.execute(op), tolerance, atol=tolerance)
        if not op.inputs[0].flags.c_contiguous:
            contiguous = opwire.op(op.op_name, *map(np.ascontiguousarray, op.inputs), **op.args)
            assert_close(cpu.execute(contiguous), got, 0)


@every_op
def test_an_op_may_write_over_its_own_input(cpu, op_class):
    for op in elementwise_work(op_class)[:3:2]:
        graph = Graph()
        # Joining makes a new array, and is not fused with the op.
        dead = [ops.Concat([x[:1], x[1:]], axis=0).result for x in map(graph.lift, op.inputs)]
        assert_close(cpu.run(opwire.op(op.op_name, *dead, **op.args).result), cpu.execute(op), 0)


def through_a_run_time_shape(x, y):
    shape = x.graph.constant("shape", np.array(x.shape))
    return [y.T + ops.Reshape(x, shape).result * -y]


# x is the caller's array, and y is a result.
CHAINS = {
    "the caller's array": lambda x, y: [-x + 1],
    "a view of the caller's array": lambda x, y: [-ops.Identity(x).result],
    "a cast that changes nothing": lambda x, y: [-ops.Cast(y, y.dtype).result + y],
    "a value read twice at once": lambda x, y: [y * y],
    "a value still needed": lambda x, y: [(y + 1) * y],
    "a fetched value": lambda x, y: [y, -y],
    "a value with a fetched view": lambda x, y: [y[1:], -y],
    "a value with a view of a view": lambda x, y: [y.T[::-1].T, -y],
    "a view of a value still needed": lambda x, y: [-y.reshape(y.shape) * y],
    "a value beside its transpose": lambda x, y: [y - y.T],
    "a value beside its first row": lambda x, y: [y - y[0]],
    "a sum that sums nothing": lambda x, y: [ops.SumAs(y, x).result, -y],
    "a forwarded value": lambda x, y: [-ops.ClearMasked(y, True).result],
    "a forwarded value still needed": lambda x, y: [-ops.ClearMasked(y, True).result * y],
    "a forwarded value with a view": lambda x, y: [y[1:], -ops.ClearMasked(y, True).result],
    "the caller's array, forwarded": lambda x, y: [-ops.ClearMasked(x, True).result],
    "a repeated row": lambda x, y: [ops.BroadcastAs(y[0], y).result + x],
    "a result that is not laid out": lambda x, y: [-ops.CumSum(y.T, axis=0).result],
    "a view made before the plan is complete": through_a_run_time_shape,
}


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("chain", CHAINS.values(), ids=list(CHAINS))
def test_nothing_that_is_still_needed_is_overwritten(cpu, whole, chain, dtype):
    batch = np.random.default_rng(8).integers(-9, 9, (600, 600)).astype(dtype)
    before, graph = batch.copy(), Graph()
    x = graph.placeholder("x", batch.shape, dtype)
    fetches = chain(x, x + 1)
    for got, want in zip(
        cpu.run(fetches, {x: batch}), whole.run(fetches, {x: before}), strict=True
    ):
        assert_close(got, want, 0)
    assert_close(batch, before, 0)


def test_a_bad_value_in_the_last_block_is_refused(cpu):
    with pytest.raises(InvalidArgumentError, match="division by zero"):
        cpu.execute(ops.DivOp(1, np.arange(1_000_000)[::-1]))
