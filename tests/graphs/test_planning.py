"""What the compiler works out, merges and drops before anything runs."""

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, ops
from opwire_kernels.backend import Backend
from opwire_kernels.cpu.codegen import jit, parallel
from opwire_kernels.devices import open_backend
from opwire_service.compiler.folding import FOLDED_ELEMENTS
from opwire_service.compiler.program import Program
from opwire_service.config.limits import Limits
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.runtime.jobs import Job
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.runtime.run import Run
from opwire_service.scheduling.context import RequestContext
from tests.support.plans import kernels_of, plan_for

pytestmark = pytest.mark.one_process  # These tests start no server.


@pytest.fixture
def x():
    return opwire.Graph().placeholder("x", (None, None), "float64")


def halved(x):
    """The shape with twice the rows and half the columns."""
    return ops.Shape(x).result * np.array([4, 1]) // 2


def test_arithmetic_on_a_shape_leaves_no_step(x):
    plan = plan_for(ops.Reshape(x, halved(x)).result, {x: np.ones((3, 4))})
    assert (kernels_of(plan), plan.is_static) == (["reshape"], True)
    assert plan.specs[-1].shape == (6, 2)


def test_a_shape_that_is_fed_waits_for_the_run(portable, x):
    factors = x.graph.placeholder("factors", (2,), "int64")
    y = ops.Reshape(x, ops.Shape(x).result * factors // 2).result
    feeds = {x: np.ones((3, 4)), factors: np.array([4, 1])}
    assert [stage.then.node.op.name for stage in plan_for(y, feeds).stages[:-1]] == ["reshape"]
    assert portable.run(y, feeds).shape == (6, 2)
    assert portable.run(y, feeds | {factors: [2, 2]}).shape == (3, 4)


@pytest.mark.parametrize("size", [FOLDED_ELEMENTS, FOLDED_ELEMENTS + 1])
def test_planning_does_no_large_work(portable, x, size):
    count = ops.BroadcastTo(ops.Size(x).result, (size,)).result.max(keep_dims=True)
    y, feeds = ops.Reshape(x, count).result, {x: np.ones((3, 4))}
    assert plan_for(y, feeds).is_static == (size <= FOLDED_ELEMENTS)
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


def test_equal_nodes_run_once_and_each_fetch_is_an_array_of_its_own(portable, x):
    first, second = ops.CumSum(x, axis=0).result, ops.CumSum(x, axis=0).result
    feeds = {x: np.ones((2, 1))}
    assert kernels_of(plan_for(first @ second.T, feeds)).count("cumsum") == 1
    a, b = portable.run([first, second], feeds)
    a[:] = 0
    assert b.tolist() == [[1], [2]]


def test_nodes_that_differ_only_in_the_sign_of_a_zero_are_not_merged(portable, x):
    results = [ops.FillAs(x, zero).result for zero in (0.0, -0.0)]
    assert np.signbit(portable.run(results, {x: [[1.0]]})).ravel().tolist() == [False, True]


def test_a_value_of_which_only_the_shape_matters_is_never_computed(portable, x):
    """Even if that shape depends on data. Computing it would be a division by zero."""
    places = ops.Where(x > 0).result
    like = ops.ZerosAs(places // 0).result
    assert portable.run(like, {x: [[1.0, 0, 1]]}).tolist() == [[0, 0], [0, 0]]
    assert "cumsum" not in kernels_of(
        plan_for(ops.Size(ops.CumSum(x).result).result, {x: np.ones((1, 1))})
    )


def test_a_gradient_shares_the_work_of_its_composite(x):
    keys = x[None]
    loss = ops.DotProductAttention(keys, keys, keys, scaled=False).result.sum()
    (gradient,) = x.graph.gradients(loss, [x])
    assert kernels_of(plan_for(loss + gradient, {x: np.ones((2, 3))})).count("softmax") == 1


@pytest.mark.parametrize("is_read_again", [False, True])
def test_a_reshape_owns_a_result_only_as_its_last_reader(portable, x, is_read_again):
    """Only then may the next op overwrite the reshaped tensor."""
    joined = ops.Concat([x, x]).result
    flat = joined.reshape(-1)
    y = (flat + flat).reshape(2, 2) + joined if is_read_again else flat
    feeds = {x: np.array([[1.0, 2.0]])}
    assert bool(plan_for(y, feeds).views) == is_read_again
    assert portable.run(y, feeds).tolist() == ([[3, 6], [3, 6]] if is_read_again else [1, 2, 1, 2])


def attend(x):
    return ops.SoftMax(x @ x.mT).result @ x


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x * x + 1,
        lambda x: ops.Tanh(ops.Exp(x).result).result,
        lambda x: x - x.mean(-1, keep_dims=True),
        lambda x: x @ x.mT + 1,
        attend,
        lambda x: ops.Convolution(x, np.ones((1, 32, 1), "float32")).result,
    ],
)
def test_work_that_may_run_on_the_event_loop_has_no_generated_kernel(monkeypatch, formula):
    """Its first use would compile it there, and stall every other request."""
    backend, launches = open_backend("cpu"), []
    monkeypatch.setattr(backend, "_warmed", True)
    monkeypatch.setattr(jit, "Compiled", lambda source: pytest.fail("it compiled a kernel"))
    monkeypatch.setattr(parallel, "spread", lambda *args: launches.append(args))
    executor, inline = LocalExecutor(backend, Limits()), 0
    for rows in [1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128, 255, 256]:
        x = opwire.Graph().placeholder("x", (1, rows, 32), "float32")
        program, sources = Program.of_graph([formula(x)], {})
        inputs = [np.ones(v.shape, v.dtype) if v is x else v.value for v in sources]
        reservation = Reservation(Limits(), WorkMemory(Limits(), False), RequestContext(), 0)
        run = Run(Job(program, inputs, [0], []), backend, reservation)
        if executor._is_instant([run]):
            run.outputs()
            inline += 1
    assert not launches
    assert 0 < inline < 15


@pytest.mark.parametrize(
    ("formula", "size", "is_timed"),
    [
        (lambda x: x + 1, 20_000, True),
        (lambda x: x % 3, 2000, False),
        (lambda x: ops.Igamma(x, x).result, 100, False),
        (lambda x: ops.Gather(x, x.astype("int64"), axis=0).result, 20_000, False),
    ],
)
def test_a_run_that_failed_or_iterates_earns_no_place_on_the_event_loop(
    monkeypatch, formula, size, is_timed
):
    monkeypatch.setattr("opwire_service.runtime.executor._INLINE_SECONDS", 60)
    backend, x = Backend(), opwire.Graph().placeholder("x", (size,), "float64")
    executor, (program, sources) = (
        LocalExecutor(backend, Limits()),
        Program.of_graph([formula(x)], {}),
    )
    inputs = [np.full(size, 1e6) if v is x else v.value for v in sources]
    reservation = Reservation(Limits(), WorkMemory(Limits(), False), RequestContext(), 0)
    run = Run(Job(program, inputs, [0], []), backend, reservation)
    assert not executor._is_instant([run])
    executor._run([run], reservation)
    assert executor._is_instant([run]) == is_timed
