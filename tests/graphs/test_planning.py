"""Args that follow from shapes and constants are worked out before anything runs."""

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, ops
from opwire.graph.variable import needed_for
from opwire_kernels.backend import Backend
from opwire_service.compiler.plan import FOLDED_ELEMENTS, Plan
from opwire_service.compiler.program import Program


@pytest.fixture
def x():
    return opwire.Graph().placeholder("x", (None, None), "float64")


def plan_for(target, feeds):
    constants = {v: v.value for v in needed_for([target]) if v.value is not None}
    program, sources = Program.of_graph([target], constants)
    return Plan(program, [(constants | feeds)[source] for source in sources], Backend())


def halved(x):
    """The shape with twice the rows and half the columns."""
    return ops.Shape(x).result * np.array([4, 1]) // 2


def test_arithmetic_on_a_shape_leaves_no_step(x):
    plan = plan_for(ops.Reshape(x, halved(x)).result, {x: np.ones((3, 4))})
    assert ([step.node.op.op_name for step in plan.steps], plan.rest) == (["reshape"], ())
    assert plan.specs[-1].shape == (6, 2)


def test_a_shape_that_is_fed_waits_for_the_run(portable, x):
    factors = x.graph.placeholder("factors", (2,), "int64")
    y = ops.Reshape(x, ops.Shape(x).result * factors // 2).result
    feeds = {x: np.ones((3, 4)), factors: np.array([4, 1])}
    assert [node.op.op_name for node in plan_for(y, feeds).rest] == ["reshape"]
    assert portable.run(y, feeds).shape == (6, 2)
    assert portable.run(y, feeds | {factors: [2, 2]}).shape == (3, 4)


@pytest.mark.parametrize("size", [FOLDED_ELEMENTS, FOLDED_ELEMENTS + 1])
def test_planning_does_no_large_work(portable, x, size):
    count = ops.BroadcastTo(ops.Size(x).result, (size,)).result.max(keep_dims=True)
    y, feeds = ops.Reshape(x, count).result, {x: np.ones((3, 4))}
    assert bool(plan_for(y, feeds).rest) == (size > FOLDED_ELEMENTS)
    assert portable.run(y, feeds).shape == (12,)


def test_each_size_gets_its_own_values_which_may_be_fetched_and_computed_with(engine, x):
    shape = halved(x)
    fetches = [ops.Reshape(x, shape).result, shape, -shape]
    for rows, columns in [(3, 4), (1, 6), (3, 4), (3, 4)]:
        data, want = np.arange(rows * columns * 1.0), [2 * rows, columns // 2]
        y, sizes, negated = engine.run(fetches, {x: data.reshape(rows, columns)})
        assert (y.tolist(), sizes.tolist()) == (data.reshape(want).tolist(), want)
        assert (-negated).tolist() == want
        sizes[:] = 0  # The next run must not see this.


def test_a_bad_value_that_planning_meets_names_its_node(portable, x):
    count = (12 // (ops.Shape(x).result[:1] - 2)).named("count")
    y = ops.Reshape(x, count).result
    with pytest.raises(InvalidArgumentError, match=r"node 'count': floordiv: .*division by zero"):
        portable.run(y, {x: np.ones((2, 6))})
    assert portable.run(y, {x: np.ones((3, 4))}).shape == (12,)
