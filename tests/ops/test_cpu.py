"""What only large inputs reach: threads, strips, streamed stores and pooled memory."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from benchmarks.sweep import scan, scatter, segment
from benchmarks.sweep.pair import Draw
from opwire import InvalidArgumentError, ops
from opwire_kernels import pool, prepacked
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.backend import CpuBackend
from opwire_kernels.cpu.codegen import jit
from opwire_service import embedded
from tests.support.case import as_tuple, assert_close
from tests.support.work import float_work


@pytest.fixture(scope="module")
def cpu():
    with embedded("cpu") as client:
        yield client


def outputs(client, op):
    return as_tuple(client.execute(op))


def test_large_work_agrees_with_the_portable_kernels(cpu, portable):
    for op in float_work():
        for got, want in zip(outputs(cpu, op), outputs(portable, op), strict=True):
            assert_close(got, want, 1e-11 if got.dtype == "float64" else 1.2e-7, atol=1e-11)


def test_the_number_of_cores_does_not_change_the_bits(cpu, monkeypatch):
    cpu.execute(ops.CumSum(np.ones((2000, 2000)), axis=1))  # The helpers start at the real count.
    for op in float_work():
        results = set()
        for cores in (1, 7):
            monkeypatch.setattr(threads, "CORES", cores)
            results.add(b"".join(output.tobytes() for output in outputs(cpu, op)))
        assert len(results) == 1, op


def test_pow_gives_the_same_bits_for_any_strides(cpu):
    x, y = np.random.default_rng(5).uniform(0, 3, (2, 1000))
    backwards = x[::-1].copy()[::-1]
    assert cpu.execute(ops.Pow(backwards, y)).tobytes() == cpu.execute(ops.Pow(x, y)).tobytes()


def test_callers_on_many_threads_share_the_cores(cpu):
    x = np.arange(2_500_000, dtype=np.float32)

    def work(num):
        return np.array_equal(cpu.execute(ops.ScalarReverseSubtraction(x, num)), num - x)

    with ThreadPoolExecutor(6) as callers:
        assert all(callers.map(work, range(60)))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64"])
def test_large_integer_work_is_exact(cpu, dtype):
    rng = np.random.default_rng(4)
    x, ids = (rng.integers(0, 2**62, (60_000, 40)) | 1).astype(dtype), rng.integers(9, size=60_000)
    products = np.ones((9, 40), dtype)
    np.multiply.at(products, ids, x)
    assert_close(cpu.execute(ops.UnsortedSegmentProd(x, ids, 9)), products, 0)
    assert_close(cpu.execute(ops.CumSum(x, axis=0)), x.cumsum(0, dtype), 0)
    assert_close(cpu.execute(ops.ScalarReverseSubtraction(x, 3)), 3 - x, 0)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize(
    ("shape", "count"),
    [((300_000,), 50), ((90_000, 3), 50), ((9000, 37), 50), ((900, 530), 800), ((6000, 113), 400)],
    ids=str,
)
def test_every_way_to_fold_agrees_with_numpy(cpu, dtype, shape, count):
    rng = np.random.default_rng(8)
    x, ids = rng.uniform(0.99, 1.01, shape), rng.integers(count, size=shape[0])
    x = (x if dtype != "int16" else (x * 1e9).astype(int) | 1).astype(dtype)
    ref, wide = x[:count], "float64" if dtype != "int16" else dtype

    def check(op, ufunc, start, ids=ids, divisors=None):
        ufunc(want := np.array(start, wide), ids, x.astype(wide))
        want = want if divisors is None else (want.T / divisors.clip(1)).T
        assert_close(cpu.execute(op), want.astype(dtype), 1.2e-7 if dtype == "float32" else 1e-12)

    check(ops.ScatterSub(-ref, ids, x), np.subtract.at, -ref)
    check(ops.ScatterMul(ref, ids, x), np.multiply.at, ref)
    check(ops.ScatterMax(ref, ids, x), np.maximum.at, ref)
    check(ops.ScatterUpd(ref, ids, x), np.ndarray.__setitem__, ref)
    check(ops.ScatterMin(ref, in_order := np.sort(ids), x), np.minimum.at, ref, in_order)
    if dtype != "int16":
        check(ops.ScatterDiv(ref, ids, x), np.divide.at, ref)
        for order in (ids, in_order):
            sizes = np.bincount(ids, minlength=count)
            check(ops.UnsortedSegmentMean(x, order, count), np.add.at, 0 * ref, order, sizes)


def test_a_warm_backend_has_nothing_left_to_compile(cpu):
    def compiled():
        modules = [m for name, m in sys.modules.items() if name.startswith("opwire_kernels.cpu.")]
        found = [f for m in modules for f in vars(m).values() if isinstance(f, Dispatcher)]
        return {(f.__qualname__, types) for f in found for types in f.signatures}

    CpuBackend().warm_up()
    before, draw = compiled(), Draw(side=32, dtype="float32")
    for family in (scan, scatter, segment):
        for pair in family.pairs(draw):
            cpu.execute(pair.op)
    cpu.execute(ops.ScatterUpd(draw.floats(1), [0, 0], draw.floats(2)))
    for op_class in (ops.Erf, ops.SoftMax, ops.Mean):
        cpu.execute(op_class(draw.floats()))
    assert compiled() == before


@pytest.mark.parametrize(
    ("first", "last", "product"),
    [(0, 2.0**600, 0), (2.0**-1000, 2.0**600, 2.0**200), (2.0**1000, 2.0**-600, 2.0**-200)],
)
def test_a_product_survives_a_strip_that_leaves_the_range(cpu, first, last, product):
    data = np.ones(1_000_000)
    data[0], data[-2:] = first, last
    assert cpu.execute(ops.UnsortedSegmentProd(data, np.zeros(len(data), int), 1)) == [product]


def test_a_bad_id_in_the_last_strip_is_refused(cpu):
    ids = np.zeros(1_000_000, int)
    ids[-1] = 2**40
    with pytest.raises(InvalidArgumentError, match=f"got {2**40}"):
        cpu.execute(ops.UnsortedSegmentProd(np.ones(len(ids)), ids, 1))


@pytest.mark.parametrize(
    "keep", [lambda a: a[5:], memoryview, np.from_dlpack, lambda a: a.T.view("i8")]
)
def test_pooled_memory_is_reused_only_once_nothing_refers_to_it(keep):
    array = pool.empty((123_456,), np.float64)
    address, held = array.ctypes.data, keep(array)
    del array
    other = pool.empty((123_456,), np.float64)
    assert other.ctypes.data != address
    del held
    assert pool.empty((123_456,), np.float64).ctypes.data == address


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_still_spread_work(cpu):
    op = ops.CumSum(np.ones((2000, 2000)), axis=1)
    cpu.execute(op)
    if not (child := os.fork()):
        os._exit(int(cpu.execute(op)[-1, -1] != 2000))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("lock", [jit._lock, prepacked.copies._lock], ids=["compiling", "packing"])
def test_a_fork_waits_for_a_lock_that_another_thread_holds(lock):
    is_held = threading.Event()

    def hold():
        with lock:
            is_held.set()
            time.sleep(0.05)

    threading.Thread(target=hold).start()
    is_held.wait()
    if not (child := os.fork()):
        os._exit(int(not lock.acquire(timeout=1)))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(sys.platform != "linux" or threads.CORES < 2, reason="needs Linux and 2 cores")
def test_a_thread_that_leaves_a_core_is_not_pinned():
    allowed = os.sched_getaffinity(0)
    threads.leave_core(min(allowed))
    assert os.sched_getaffinity(0) == allowed
