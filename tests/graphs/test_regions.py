"""Long stretches of ops whose shapes depend on data are compiled together."""

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, TooLargeError, ops
from opwire_service import embedded
from opwire_service.compiler import plan, regions
from tests.support.plans import plan_for

pytestmark = pytest.mark.one_process  # These tests start no server.


def grown(y):
    for _ in range(regions.MIN_DYNAMIC_NODES):
        y = y * 2 - 1
    return y


def grown_by_numpy(y):
    return (y - 1) * 2**regions.MIN_DYNAMIC_NODES + 1


@pytest.fixture
def x():
    return opwire.Graph().placeholder("x", (None,), "int64")


def distinct(x):
    return ops.Unique(x).results[0]


@pytest.mark.parametrize("data", [[], [4], [5, 3, 5, 8], [1, 2, 3, 9, 9, 7]], ids=str)
def test_regions_pass_values_and_shapes_across_a_break(portable, x, data):
    first = grown(distinct(x))
    second = distinct(ops.ScalarMin(first, 200_000).result)
    table = ops.BroadcastTo(second[:, None], ops.Concat([shape(second), shape(x)], 0).result).result
    targets, feeds = (
        [first[::-1], table + first.sum(), shape(first + 1), x * 2],
        {x: np.int64(data)},
    )
    assert len(plan_for(targets, feeds).stages) < 8

    want = grown_by_numpy(np.int64([*dict.fromkeys(data)]))
    column = np.int64([*dict.fromkeys(np.minimum(want, 200_000))])[:, None]
    wanted = [want[::-1], column + want.sum() + 0 * feeds[x], [len(want)], 2 * feeds[x]]
    for got, want in zip(portable.run(targets, feeds), wanted, strict=True):
        np.testing.assert_array_equal(got, np.int64(want), strict=True)


def shape(x):
    return ops.Shape(x).result


def test_a_new_size_compiles_nothing(portable, x, monkeypatch):
    y = grown(distinct(x))
    for _ in ("sent", "registered"):
        portable.run(y, {x: np.arange(9) % 3})
    compiled, compile_program = [], plan.compile_program
    monkeypatch.setattr(
        plan, "compile_program", lambda *args: compiled.append(args) or compile_program(*args)
    )
    np.testing.assert_array_equal(
        portable.run(y, {x: np.arange(9) % 5}), grown_by_numpy(np.arange(5))
    )
    assert not compiled


def test_an_error_names_the_node_inside(portable, x):
    y = grown(distinct(x))
    total = (y + np.arange(3)).named("total")
    with pytest.raises(InvalidArgumentError, match=r"^node 'total': add: "):
        portable.run(total + 1, {x: np.arange(2)})
    quotient = ops.DivOp(y, y - 1).result.named("quotient")
    with pytest.raises(InvalidArgumentError, match=r"^node 'quotient': divide: "):
        portable.run(quotient + 1, {x: np.arange(2)})


def test_a_region_is_admitted_before_it_runs(x):
    y = grown(distinct(x))
    total = ops.CumSum(y[:, None] * y, axis=0).result.sum()
    with embedded("cpu", max_memory_bytes=1 << 20) as client:
        assert client.run(total, {x: np.ones(1000, "int64")}) == 1
        with pytest.raises(TooLargeError):
            client.run(total, {x: np.arange(1000)})


def test_a_profile_has_the_steps_inside(portable, x):
    y = ops.CumSum(grown(distinct(x)), axis=0).result.named("sums")
    steps = portable.profile(y + 1, {x: np.arange(300)}).steps
    assert [step.kernel for step in steps if "sums" in str(step.nodes)] == ["cumsum"]
    assert max(step.live_bytes for step in steps) <= 4 * 300 * 8
