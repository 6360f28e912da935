"""Staging, streams, casts and warming up."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from cupy.cuda import memory

from opwire import OutOfMemoryError, ops
from opwire_kernels.cuda import MODULES, disk_cache, staging
from opwire_kernels.cuda.scalar import rsub_scalar
from opwire_kernels.cuda.scan import cumsum
from tests.cuda.dry_run import scratch
from tests.cuda.stand_in.streams import Event
from tests.support.backends import client_on, on_a_gpu, without_a_gpu


def on_a_worker(backend, work):
    with ThreadPoolExecutor(1, initializer=backend.attach_thread) as worker:
        return worker.submit(work).result()


def round_trip(backend, array):
    return on_a_worker(backend, lambda: backend.download(backend.upload(array)))


def noise(size):
    return np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)


ALL_BUFFERS = staging.BUFFERS * staging.BUFFER_BYTES


@pytest.mark.parametrize("size", [0, 1, staging.BUFFER_BYTES, ALL_BUFFERS + 1, 2 * ALL_BUFFERS - 1])
def test_any_size_survives_the_staging_buffers(backend, size):
    array = noise(size)
    assert np.array_equal(round_trip(backend, array), array)


@pytest.mark.parametrize("dtype", [bool, "int8", "float16", ml_dtypes.bfloat16, "uint64"])
def test_any_layout_survives_the_staging_buffers(backend, dtype):
    cube = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for array in (
        cube,
        cube.T,
        cube[:, ::-2],
        cube[1, 1, 1, ...],
        np.broadcast_to(cube[0], (2, 3, 4)),
    ):
        np.testing.assert_array_equal(round_trip(backend, array), array, strict=True)


def test_the_caller_may_change_an_array_once_it_is_uploaded(backend):
    def work():
        array = np.ones(5)
        on_gpu = backend.upload(array)
        array[:] = 2
        return backend.download(on_gpu)

    assert on_a_worker(backend, work).tolist() == [1] * 5


@pytest.mark.cuda
def test_staging_that_does_not_wait_for_its_copies_is_caught(monkeypatch):
    monkeypatch.setattr(Event, "synchronize", lambda self: None)
    array = noise(ALL_BUFFERS + 1)
    assert not np.array_equal(round_trip(without_a_gpu(), array), array)


def test_each_worker_has_a_stream_of_its_own(backend):
    current = backend.xp.cuda.get_current_stream
    streams = [current(), on_a_worker(backend, current), on_a_worker(backend, current)]
    assert len(set(map(id, streams))) == 3


def test_workers_do_not_disturb_each_other(cuda):
    def count_in(step):
        return cuda.execute(ops.CumSum(np.full(5000, step))).tolist()

    with ThreadPoolExecutor(8) as callers:
        results = list(callers.map(count_in, range(1, 25)))
    assert results == [list(range(step, 5001 * step, step)) for step in range(1, 25)]


def test_views_on_the_gpu_may_be_strided_or_misaligned(backend):
    def work():
        x = backend.upload(np.arange(12, dtype=np.float32))
        views = x[1:9], x[::-3]
        return [backend.download(rsub_scalar(backend.xp, view, num=0)).tolist() for view in views]

    assert on_a_worker(backend, work) == [[-1, -2, -3, -4, -5, -6, -7, -8], [-11, -8, -5, -2]]


@pytest.mark.parametrize(
    ("backend", "size"),
    [
        pytest.param("shim", 2**16 + 3, marks=pytest.mark.cuda),
        pytest.param("gpu", 2**32 + 3, marks=pytest.mark.gpu),  # past any 32-bit index
    ],
    indirect=["backend"],
)
def test_kernels_reach_the_end_of_a_long_tensor(backend, size):
    xp = backend.xp
    counts = cumsum(xp, xp.ones(size, np.uint8), exclusive=False, reverse=False, axis=())
    assert rsub_scalar(xp, counts, num=10)[-4:].get().tolist() == [10, 9, 8, 7]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_normal_half_is_widened_and_narrowed_exactly(cuda, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    size = np.abs(x.astype(np.float32))
    x = x[np.isfinite(size) & (size >= np.finfo(np.float32).tiny)]
    assert cuda.execute(ops.ScalarReverseSubtraction(x, 0)).tobytes() == (-x).tobytes()


def test_warming_up_leaves_the_backend_ready(backend):
    on_a_worker(backend, backend.warm_up)
    with client_on(backend) as client:
        assert client.execute(ops.CumSum([1, 2, 3])).tolist() == [1, 3, 6]
        assert client.info()["device"] == "cuda:0"


@pytest.mark.cuda
def test_warming_up_compiles_every_module(monkeypatch):
    backend, sources = without_a_gpu(), set()
    build = backend.xp.RawModule
    monkeypatch.setattr(backend.xp, "RawModule", lambda **x: sources.add(x["code"]) or build(**x))
    on_a_worker(backend, backend.warm_up)
    assert sources == {module.source for module in MODULES}


def test_the_oldest_compiled_kernels_are_deleted_once_they_pass_the_limit(monkeypatch, tmp_path):
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 25)
    monkeypatch.setattr(disk_cache, "_compiles", itertools.count())
    for age, name in enumerate(["b.cubin", "c.cubin", "a.cubin", "notes.txt"]):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (0, 100 - age))
    disk_cache.make_room()
    assert {path.name for path in tmp_path.iterdir()} == {"b.cubin", "c.cubin", "notes.txt"}


@pytest.mark.gpu
def test_no_kernel_takes_more_memory_than_was_admitted():
    """Unlike the dry run, this sees the workspace that Thrust, CUB and cuSOLVER ask for."""
    backend = on_a_gpu()
    assert not on_a_worker(backend, lambda: list(scratch.excesses(backend, 512, slack=1 << 20)))


@pytest.mark.cuda
def test_a_full_gpu_fails_only_that_request(monkeypatch):
    def refuse(shape, dtype):
        raise memory.OutOfMemoryError(8, 0)

    backend, op = without_a_gpu(), ops.CumSum([1, 2])
    with client_on(backend) as client:
        with monkeypatch.context() as patch:
            patch.setattr(backend.xp, "empty", refuse)
            with pytest.raises(OutOfMemoryError, match="cuda:0 has no room"):
                client.execute(op)
        assert client.execute(op).tolist() == [1, 3]
