"""Work that nobody waits for stops in the middle of a kernel."""

import itertools
import operator
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from functools import partial
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

import opwire
from benchmarks import stopping, sweep
from opwire import ops
from opwire_kernels import backend as backends
from opwire_kernels import isolation
from opwire_kernels.cancellation import cancellable, checkpoint
from opwire_kernels.codegen.program import Domain
from opwire_kernels.cpu import library, matmul, power, reduction, threads
from opwire_kernels.cpu.checkpoints import PERIOD
from opwire_kernels.cpu.codegen import parallel
from opwire_kernels.cpu.codegen.tiling import tiling_for
from opwire_kernels.cpu.gemm import tiles
from opwire_kernels.cpu.table import kernel as tuned
from opwire_kernels.isolation import isolated
from opwire_kernels.portable import PORTABLE, equilibration
from opwire_service.config.limits import Limits
from opwire_service.runtime.executor import LocalExecutor
from tests.support.backends import OPENERS, client_on
from tests.support.case import as_tuple, label
from tests.support.plans import ops_within, steps_of
from tests.support.scheduling import until

pytestmark = pytest.mark.one_process  # These tests start no server.


class CancelledError(Exception):
    pass


def after(checkpoints):
    """A check that passes so many times."""
    counter = itertools.count()

    def check():
        if next(counter) >= checkpoints:
            raise CancelledError

    return check


@pytest.fixture(scope="module")
def cpu():
    with client_on(OPENERS["cpu"]()) as client:
        yield client


def test_ctrl_c_stops_an_embedded_call_on_every_core(cpu, monkeypatch):
    running, calls = set(), itertools.count()

    def endless(xp, x):
        running.add(threading.get_ident())
        try:
            while True:
                if threading.current_thread() is threading.main_thread() and next(calls) == 50:
                    signal.raise_signal(signal.SIGINT)
                checkpoint()
                time.sleep(0.001)
        finally:
            running.remove(threading.get_ident())

    monkeypatch.setitem(PORTABLE, "lgamma", backends.Kernel(endless, elementwise=True, cost=64))
    with pytest.raises(KeyboardInterrupt):
        cpu.execute(ops.Lgamma(np.ones(1_000_003)))
    until(lambda: not running)


@pytest.mark.parametrize("cores", [1, threads.CORES])
def test_spread_work_stops_between_ranges_and_frees_its_arrays(monkeypatch, cores):
    monkeypatch.setattr(threads, "CORES", cores)
    done, array = [], np.ones(1)
    freed = weakref.ref(array)
    with suppress(CancelledError):
        cancellable(after(3), threads.spread, lambda *args: done.append(args[0]), 99, 2**30, array)
    del array
    assert (len(done), freed()) == (3, None)


def test_a_portable_kernel_stops_in_its_loop(monkeypatch):
    x, steps = np.ones(100_000), {"exclusive": False, "reverse": False, "axis": (0,)}
    call = backends.Call(PORTABLE["linear_scan"], steps, [x, x], [x], x.size)
    scan, _ = backends.Backend().bind(call)
    with pytest.raises(CancelledError):
        cancellable(after(50), scan, x, x)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize(
    ("left", "right"),
    [((301, 300), (300, 203)), ((3, 90_001), (90_001, 5)), ((7, 1, 30, 90), (61, 90, 31))],
    ids=str,
)
def test_a_product_in_brief_calls_is_whole_and_can_be_stopped(monkeypatch, left, right, dtype):
    """Small whole numbers, so that every order of addition gives the same."""
    monkeypatch.setattr(matmul, "_BYTES_PER_CALL", 1 << 16)
    monkeypatch.setattr(matmul, "_MIN_DEPTH", 64)
    rng = np.random.default_rng(1)
    x, y = (rng.integers(-3, 4, shape).astype(dtype) for shape in (left, right))
    assert np.array_equal(matmul.matmul(x, y), x.astype(float) @ y.astype(float))
    with pytest.raises(CancelledError):
        cancellable(after(20), matmul.matmul, x, y)


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), ()], ids=str)
@pytest.mark.parametrize("name", ["sum", "prod", "max", "all"])
def test_a_reduction_in_blocks_is_whole_and_can_be_stopped(monkeypatch, name, axis):
    monkeypatch.setattr(reduction, "_BLOCKS_FROM", 0)
    monkeypatch.setattr(reduction, "_BLOCK", 16)
    x = np.random.default_rng(2).integers(-9, 10, (7, 11, 5), "int8")
    reduce, want = getattr(library.FastLibrary(), name), getattr(np, name)(x, axis)
    np.testing.assert_array_equal(reduce(x, axis=axis), want, strict=True)
    with pytest.raises(CancelledError):
        cancellable(after(20), reduce, x, axis)


@pytest.mark.parametrize("order", "CF")
def test_a_reshape_that_must_copy_is_right_and_can_be_stopped(monkeypatch, order):
    monkeypatch.setattr(parallel, "_MAX_WORK", 1 << 12)
    x = np.random.default_rng(3).integers(99, size=(64, 256, 257), dtype="int8").swapaxes(0, 1)
    reshape = library.FastLibrary().reshape
    assert np.array_equal(reshape(x, (128, -1), order), x.reshape(128, -1, order=order))
    assert np.shares_memory(reshape(x, (256, 64, 257, 1), order), x)
    with pytest.raises(CancelledError):
        cancellable(after(2), reshape, x, (128, -1), order)


def test_one_strip_of_a_broadcast_gradient_can_be_stopped(monkeypatch):
    monkeypatch.setattr(threads, "_MAX_WORK", 1)
    x, y = np.ones((10_000, 1)), np.ones(16)
    with pytest.raises(CancelledError):
        cancellable(after(20), power.power_bp, np, x, y, y)


@pytest.mark.parametrize(
    ("op_name", "more_inputs"),
    [
        ("cumprod", ""),
        ("cumprod_bp", "x"),
        ("linear_scan", "x"),
        ("unsorted_segment_prod_bp", "ids gradient"),
        ("unsorted_segment_prod_hvp", "ids x"),
    ],
)
@pytest.mark.usefixtures("cpu")  # Which registers the tuned kernels.
def test_a_compiled_loop_over_one_long_line_can_be_stopped(op_name, more_inputs):
    x = np.ones(2 * PERIOD + 5, "float32")
    inputs = {"x": x, "ids": np.zeros(x.size, int), "gradient": x[:1]}
    scan = {"exclusive": False, "reverse": False, "axis": (0,)}
    args = {"num_segments": 1} if "ids" in more_inputs else scan
    run = partial(tuned[op_name].run, np, x, *map(inputs.get, more_inputs.split()), **args)
    with pytest.raises(CancelledError):
        cancellable(after(1), run)


@pytest.mark.skipif(not tiles.IS_TUNED, reason="no products are generated")
def test_a_slow_epilogue_counts_towards_a_products_checkpoints(cpu, monkeypatch):
    monkeypatch.setattr(parallel, "_MAX_WORK", (1 << 20) // threads.CORES)
    monkeypatch.setattr(parallel, "checkpoint", reached := Mock())
    x = opwire.Graph().constant("x", np.full((512, 2), 0.5))
    np.testing.assert_allclose(cpu.run(ops.ATan(x @ x.T).result), np.arctan(0.5), 1e-15)
    assert reached.called


def test_a_tile_of_long_rows_is_narrow():
    """The second operand is strided along the rows, so each lane takes a row."""
    domain = Domain((1024, 60_000), (1,), ((1024, 1), (1, 60_000)), ((1024, 1),))
    tiling = tiling_for(domain, ((8,), (16,), (8,)), (8, 8, 8), False)
    assert tiling.nest.is_across
    assert tiling.tile_count == 1024 // 64


@pytest.mark.skipif(not tiles.IS_TUNED, reason="no attention is generated")
@pytest.mark.parametrize(("steps", "is_whole"), [(1 << 20, True), (1 << 24, False)])
def test_attention_over_very_many_keys_runs_in_parts(steps, is_whole):
    queries, keys = (opwire.Spec((n, 64), "float32") for n in (1, steps))
    attention = ops.ScaledDotProductAttention(queries, keys, keys, scale=1)
    assert (len(steps_of(attention, OPENERS["cpu"]())) == 1) == is_whole


def test_products_are_whole_across_the_checkpoints_of_their_loops(cpu):
    """Signs, so that every element counts and every product is exact."""
    x = np.random.default_rng(4).choice(np.float32([-1, 1]), PERIOD + 5)
    ids, count = np.arange(x.size) % (x.size // 2), x.size // 2
    products = np.ones(count, "float32")
    np.multiply.at(products, ids, x)
    assert np.array_equal(cpu.execute(ops.CumProd(x, axis=0)), np.cumprod(x))
    assert np.array_equal(cpu.execute(ops.UnsortedSegmentProd(x, ids, count)), products)
    others = cpu.execute(ops.UnsortedSegmentProdBp(x, ids, np.ones_like(products), count))
    assert np.array_equal(others, products[ids] / x)


def may_be_isolated(op):
    kernels = [PORTABLE.get(typed.op.kernel) for typed in ops_within(op.typed)]
    sorts = op.definition.kernel in ("top_k", "unique_with_counts", "listdiff")
    return sorts or any(kernel and kernel.flops and not kernel.splits for kernel in kernels)


@pytest.mark.parametrize(
    "pair",
    [pair for pair in sweep.pairs(side=48, dtype="float32") if may_be_isolated(pair.op)],
    ids=lambda pair: label(pair.op),
)
def test_a_child_process_gives_the_same_results(cpu, monkeypatch, pair):
    with client_on(OPENERS["cpu"]()) as fresh:  # Plans are kept for each backend.
        want = as_tuple(cpu.execute(pair.op))
        monkeypatch.setattr(isolation, "is_wanted", True)
        monkeypatch.setattr(isolation, "isolated", spy := Mock(wraps=isolated))
        monkeypatch.setattr(backends, "_ISOLATED_FROM", 1)
        monkeypatch.setattr(library, "_LONG_SORT", 0)
        for got, expected in zip(as_tuple(fresh.execute(pair.op)), want, strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)
    assert spy.called


def test_a_child_process_matches_the_rows_of_a_badly_scaled_matrix(cpu, monkeypatch):
    monkeypatch.setattr(isolation, "is_wanted", True)
    monkeypatch.setattr(isolation, "isolated", spy := Mock(wraps=isolated))
    monkeypatch.setattr(equilibration, "_LONG_ASSIGNMENT", 2)
    x = np.array([[1e-200, 2e-200, 0], [3e200, 4e200, 1e200], [1, 0, 5]])
    assert cpu.execute(ops.MatrixDeterminant(x)) == pytest.approx(-8)
    assert spy.called


def test_the_benchmark_tells_work_that_ends_from_work_that_is_cancelled():
    executor, op = LocalExecutor(OPENERS["cpu"](), Limits()), ops.Lgamma(np.ones(1_000_000))
    endings = [stopping.measure(executor, op, seconds)[2] for seconds in (600, 0)]
    assert endings == ["", "deadline_exceeded"]


def test_a_childs_errors_and_its_death_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        isolated(operator.truediv, 1, 0)
    with pytest.raises(MemoryError):
        isolated(signal.raise_signal, signal.SIGKILL)
    assert isolated(operator.add, 1, 2) == 3


def test_a_child_ends_in_mid_call_with_a_parent_that_is_killed():
    program = (
        "import os, time; from opwire_kernels.isolation import isolated; "
        "print(isolated(os.getpid), flush=True); isolated(time.sleep, 120)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.1)
        parent.kill()
    with suppress(psutil.NoSuchProcess):
        until(lambda: child.status() == psutil.STATUS_ZOMBIE)
