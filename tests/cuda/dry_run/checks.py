import ctypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import cupy
import numpy as np
import pytest

from opwire import ops
from opwire_kernels.backend import Backend, Call
from opwire_kernels.cuda import backend as cuda_backend
from opwire_kernels.cuda import generated
from opwire_kernels.cuda.backend import CudaBackend
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import NoDeviceError
from opwire_kernels.library import Library
from opwire_kernels.table import Kernel
from tests.cuda import programs
from tests.cuda.dry_run import driver, scratch
from tests.cuda.dry_run.in_step import InStep
from tests.cuda.stand_in import StandIn, namespace
from tests.cuda.stand_in.cublas import Cublas
from tests.support.backends import client_on

GIB = 1 << 30
NO_MEMORY = 2
CUPY = Library(cupy, "cupyx.scipy.special", "cupyx.scipy.linalg")
POOL = cupy.get_default_memory_pool()


@pytest.fixture
def backend():
    backend = CudaBackend(CUPY, 0)
    yield backend
    backend.memory.release()
    POOL.set_limit(size=0)


@pytest.fixture
def allocators(backend):
    """Three functions that make an array of so many bytes, each on a worker with its own stream."""

    def on(worker):
        return lambda size: worker.submit(backend.memory.run, cupy.empty, size, "u1").result()

    with ExitStack() as stack:
        workers = [ThreadPoolExecutor(1, initializer=backend.attach_thread) for _ in range(3)]
        yield [on(stack.enter_context(worker)) for worker in workers]


def test_no_other_gpu_gets_a_context():
    driver.opened.clear()
    with pytest.raises(NoDeviceError, match="probe kernel on cuda:1 gave"):  # No kernel runs here.
        open_backend("cuda:1")
    with client_on(CudaBackend(CUPY, 1)) as client:
        client.execute(ops.Abs(client.put(np.ones(3))))
    assert driver.opened == {1}


@pytest.mark.parametrize("limit", [0, 40 * GIB])
def test_small_arrays_do_not_hold_the_blocks_that_other_streams_have_freed(allocators, limit):
    POOL.set_limit(size=limit)
    small = []
    for allocate in allocators * 3:
        allocate(30 * GIB)
        small.append(allocate(1024))
        assert POOL.total_bytes() <= (limit or driver.GPU_BYTES)


def test_blocks_are_reused_for_near_sizes(backend, allocators):
    first = allocators[0](GIB + 1).data.ptr
    assert backend.memory.cached_bytes() == GIB + GIB // 16
    assert allocators[0](GIB + 10**6).data.ptr == first


def test_cupys_limit_covers_all_sizes_together(allocators):
    POOL.set_limit(size=3 * GIB)
    held = allocators[0](2 * GIB)
    with pytest.raises(MemoryError):
        allocators[1](GIB + 1)
    del held
    assert allocators[1](GIB + 1).size == GIB + 1


def test_a_kernel_that_fails_to_allocate_outside_the_pools_is_run_again(backend, allocators):
    def load_only_with_room(xp, x):
        if POOL.total_bytes() > GIB:
            raise cupy.cuda.runtime.CUDARuntimeError(NO_MEMORY)
        return cupy.absolute(x)

    allocators[0](60 * GIB)
    backend.attach_thread()
    x = backend.upload(np.ones(3))
    call = Call(Kernel(load_only_with_room), {}, [x], [x], x.size)
    assert backend.bind(call)[0](x)[0].shape == (3,)


def bind_with_values(bind, call):
    """Nothing is launched, so the host computes a generated kernel's values for the stand-in.

    A later step may take a size from them.
    """
    function, needed = bind(call)
    if not call.kernel.program:
        return function, needed
    on_host, _ = Backend().bind(call._replace(donated=None))

    def with_values(*arrays):
        outputs = function(*arrays)
        for output, values in zip(outputs, on_host(*[x.get() for x in arrays]), strict=True):
            output.model.memory[...] = values
        return outputs

    return with_values, needed


def test_no_kernel_takes_more_memory_than_was_admitted(monkeypatch):
    monkeypatch.setattr(namespace.Kernel, "__init__", lambda *args: None)
    monkeypatch.setattr(namespace.Kernel, "launch", lambda *args: None)
    monkeypatch.setattr(Cublas, "_multiply", lambda *args: None)
    backend = CudaBackend(CUPY, 0)
    backend.attach_thread()
    backend.xp = xp = InStep(StandIn(), CUPY)
    backend.compiled = partial(generated.compiled, xp)
    backend.bind = partial(bind_with_values, backend.bind)
    backend.upload, backend.download = xp.asarray, lambda array: array.get()
    assert not list(scratch.excesses(backend, 128, slack=4096))


def run(backend, program, inputs, constants):
    shape = np.broadcast_shapes(*[x.shape for x in inputs])
    return programs.bind(backend, program, inputs, constants, shape)[0](*inputs)[0]


@pytest.mark.parametrize("dtype", programs.DTYPES, ids=str)
def test_a_program_is_one_launch_with_its_views_and_constants_as_arguments(
    backend, monkeypatch, dtype
):
    def note(address):
        *_, view, _, constant = (ctypes.c_void_p * 7).from_address(address)
        launches.append([ctypes.string_at(view, 8), ctypes.string_at(constant, dtype.itemsize)])

    builder, constant, launches = programs.Builder([dtype], [dtype]), dtype.type(3), []
    builder.cast(1, dtype)
    backend.attach_thread()
    x = cupy.empty((4, 6), dtype)[::-1, 1::2]
    monkeypatch.setattr(driver, "on_launch", note)
    monkeypatch.setattr(backend.memory, "allocate", POOL.malloc)
    with scratch.Meter() as meter:
        out = run(backend, builder.program, [x], [constant])
    assert launches == [[x.data.ptr.to_bytes(8, "little"), constant.tobytes()]]
    assert meter.peak == out.nbytes


def test_the_least_recently_used_kernel_is_unloaded_once_its_stream_is_done(monkeypatch):
    monkeypatch.setattr(cuda_backend, "_MAX_GENERATED_KERNELS", 2)
    backend, before = CudaBackend(CUPY, 0), set(driver.loaded)
    backend.attach_thread()

    def modules_after(dtype, size):
        x = cupy.empty(size, dtype)
        run(backend, programs.multiply_add(x.dtype), [x, x], [x.dtype.type(size)])
        return driver.loaded - before

    first, both = modules_after("int8", 1), modules_after("int16", 2)
    assert modules_after("int8", 3) == both  # A new size and constant compile nothing.
    all_three = modules_after("int32", 4)
    assert len(all_three) == 3
    backend.finish()
    assert driver.loaded - before == all_three - (both - first)


@pytest.mark.parametrize("dtype", programs.DTYPES, ids=str)
def test_cupy_can_interpret_every_operation_and_cast(dtype):
    backend = CudaBackend(CUPY, 0, tuned={})
    backend.attach_thread()
    backend.xp = xp = InStep(StandIn(), CUPY)
    choices = [programs.choice_of_casts] + [programs.choice_of_ops] * (dtype not in programs.HALVES)
    for program in (choice(dtype) for choice in choices):
        inputs = [xp.asarray(np.resize(programs.edge_values(t), 80)) for t in program.inputs]
        for views in ([x[::-1] for x in inputs], [x[3] for x in inputs]):
            out = run(backend, program, views, [np.True_] * len(program.constants))
            assert out.on_cupy.dtype == dtype
