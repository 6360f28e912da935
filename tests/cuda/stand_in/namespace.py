"""The `cupy` module itself."""

import inspect
import itertools
import math
import re
from contextlib import nullcontext
from functools import cache, partial
from types import SimpleNamespace

import cupy
import cupyx.scipy.special
import numpy as np
import scipy.special

from tests.cuda.shim.launch import Kernel, Pointer
from tests.cuda.stand_in import cublas, linalg, streams
from tests.cuda.stand_in.arrays import DeviceArray, check_operands, on_device

# The parameters of CuPy's functions that must be arrays already.
_ARRAY_PARAMETERS = {"a", "x", "y", "condition"}
# NaN in any float, and -1 or the largest value in an integer.
_UNWRITTEN = 0xFF
_ALIGNMENT = 256


class StandIn:
    """Raw kernels run on the shim, each launch in another order that the seed decides."""

    __version__ = cupy.__version__

    def __init__(self, seed=0, gpus=1):
        self._seeds = itertools.count(seed << 20)
        self.launches = []
        """The name and grid of each raw launch."""
        self.special, self.fft = _Special(), _Fft()
        self._core = SimpleNamespace(core=SimpleNamespace(compile_with_cache=self._compile))
        self.linalg, self.scipy_linalg = linalg.LINALG, linalg.SCIPY_LINALG
        self.cublas = cublas.Cublas()
        self.cuda = SimpleNamespace(
            cublas=self.cublas,
            get_cublas_handle=lambda: cublas.HANDLE,
            Device=_Device,
            Event=streams.Event,
            Stream=streams.Stream,
            using_allocator=nullcontext,
            alloc_pinned_memory=bytearray,
            get_current_stream=streams.get_current_stream,
            get_elapsed_time=streams.get_elapsed_time,
            runtime=SimpleNamespace(
                getDeviceCount=lambda: gpus,
                getDeviceProperties=lambda index: {
                    "name": b"a stand-in",
                    "totalGlobalMem": 16 << 30,
                    "major": 9,
                },
                **{name: getattr(cupy.cuda.runtime, name) for name in cublas.DATA_TYPES},
            ),
        )

    def __getattr__(self, name):
        real = getattr(cupy, name)
        if isinstance(real, cupy.ufunc):
            return _Ufunc(getattr(np, name))
        if isinstance(real, type) or not callable(real):
            return getattr(np, name)
        return partial(_call, name)

    def empty(self, shape, dtype=float):
        size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        memory = np.full(size + _ALIGNMENT, _UNWRITTEN, np.uint8)
        return DeviceArray(np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT))

    def asarray(self, a, dtype=None):
        if isinstance(a, DeviceArray):
            return on_device(np.asarray, a, dtype)
        return DeviceArray(np.array(a, dtype))

    def get_default_memory_pool(self):
        return SimpleNamespace(free_all_blocks=lambda: None)

    def from_dlpack(self, array):
        return DeviceArray(array.memory)

    def RawModule(self, *, code, name_expressions, options=()):  # noqa: N802
        return self._module(code, name_expressions, optimizes=True)

    def _compile(self, source, options, *, prepend_cupy_headers):
        names = tuple(re.findall(r'extern "C" __global__ void (\w+)', source))
        # Generated kernels are many and run on few elements, so optimizing would not pay.
        return self._module(source, names, optimizes=False)

    def _module(self, source, names, optimizes):
        def get_function(name):
            return partial(self._launch, name, Kernel(source, names, name, optimizes))

        return SimpleNamespace(get_function=get_function)

    def _launch(self, name, kernel, grid, block, args):
        self.launches.append((name, grid))
        streams.get_current_stream().synchronize()
        args = [Pointer(arg.memory) if isinstance(arg, DeviceArray) else arg for arg in args]
        kernel.launch(grid, block, args, next(self._seeds))


class _Ufunc:
    """It has none of the methods, such as `at` and `reduce`: CuPy has each for only a few."""

    def __init__(self, ufunc):
        self._ufunc = ufunc

    def __call__(self, *operands, out=None, dtype=None):
        check_operands(*operands)
        return on_device(
            self._ufunc, *operands, dtype=dtype, **({} if out is None else {"out": out})
        )


class _Special:
    def __getattr__(self, name):
        assert isinstance(getattr(cupyx.scipy.special, name), cupy.ufunc)
        return lambda *operands: (
            check_operands(*operands) or on_device(getattr(scipy.special, name), *operands)
        )


class _Fft:
    config = SimpleNamespace(clear_plan_cache=lambda: None)

    def __getattr__(self, name):
        def transform(a, *args):
            inspect.signature(getattr(cupy.fft, name)).bind(a, *args)
            check_operands(a)
            return on_device(getattr(np.fft, name), a, *args)

        return transform


class _Device:
    def __init__(self, index):
        self.id = index

    def use(self):
        pass


def _call(name, *args, **kwargs):
    given = _signature(name).bind(*args, **kwargs).arguments
    check_operands(*(given[parameter] for parameter in given.keys() & _ARRAY_PARAMETERS))
    return on_device(getattr(np, name), *args, **kwargs)


@cache
def _signature(name):
    return inspect.signature(getattr(cupy, name))
