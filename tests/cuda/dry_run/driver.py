"""A CUDA driver that runs no kernel, and whose memory is only addresses.

CuPy's compiled modules call its `runtime` and `driver` modules through a table of C function
pointers, which `install` rewrites. That ties this file to the version of CuPy that the tests pin.
"""

import ctypes
import itertools
import math
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np

GPU_BYTES = 80 << 30
_DEVICE_TO_HOST = 2
_PROPERTIES = {"name": b"a dry run", "totalGlobalMem": GPU_BYTES, "warpSize": 32, "major": 9}
_ATTRIBUTES = {1: 1024, 8: 48 << 10, 10: 32, 16: 132, 75: 9, 76: 0}  # By cudaDeviceAttr, an H100's.

opened = set()
"""The devices that have been given a context."""
loaded = set()
"""The modules that are on a device."""
launches = []
"""Each kernel's name and its number of blocks. A call of cuBLAS has None."""
events = Counter()
"""How many "compilations" there were, and how many "reads" made the host wait for a value."""
on_launch = None
"""If set, it is called with the address of each launch's array of pointers to its arguments."""
integer_read = 0
"""What the host gets when it reads an integer from the device. A bool is always False."""

_addresses = itertools.count(1 << 40, 1 << 40)
_thread = threading.local()
_RESULTS = {"R": "float32", "D": "float64", "C": "complex64", "Z": "complex128"}
_in_use = []
_names = {}


# CuPy frees its last objects after the interpreter has set this module's names to None. So the
# functions that it then calls hold what they need as defaults.
def _device(thread=_thread):
    return thread.__dict__.get("device", 0)


def _set_device(index):
    _thread.device = index
    opened.add(index)


def _new_object(*args):
    opened.add(_device())
    return next(_addresses)


def _load(*args):
    loaded.add(module := _new_object())
    return module


def _function(module, name):
    _names[function := _new_object()] = name
    return function


def _launch(*args):
    launches.append((_names[args[0]], math.prod(args[1:4])))
    if on_launch:
        on_launch(args[9])
    return 1


def _pinned(size, flags):
    _in_use.append(memory := np.empty(size, np.uint8))
    return memory.ctypes.data


def _copy(target, source, size, kind, *stream):
    events["reads"] += kind == _DEVICE_TO_HOST
    if kind == _DEVICE_TO_HOST and size <= 8:
        ctypes.memmove(target, (integer_read * (size > 1)).to_bytes(8, "little"), size)


def _constant(value):
    return lambda *args: value


_RUNTIME = {
    "getDevice": _device,
    "setDevice": _set_device,
    "getDeviceCount": _constant(2),
    "getDeviceProperties": _constant(_PROPERTIES),
    "deviceGetAttribute": lambda attribute, device: _ATTRIBUTES.get(attribute, 1),
    "memGetInfo": _constant((GPU_BYTES, GPU_BYTES)),
    "hostAlloc": _pinned,
    **dict.fromkeys(["memcpy", "memcpyAsync"], _copy),
    **dict.fromkeys(["driverGetVersion", "runtimeGetVersion"], _constant(13000)),
    **dict.fromkeys(["malloc", "streamCreateWithPriority", "eventCreateWithFlags"], _new_object),
    **dict.fromkeys(["_ensure_context", "free", "freeHost", "memset", "memsetAsync"], _constant(0)),
    **dict.fromkeys(["eventDestroy", "eventQuery", "eventRecord"], _constant(0)),
    **dict.fromkeys(["eventSynchronize", "streamSynchronize", "streamDestroy"], _constant(0)),
    **dict.fromkeys(["streamIsCapturing", "pointerGetMemoryType"], _constant(0)),
}
_DRIVER = {
    "ctxGetDevice": _device,
    "funcGetAttribute": _constant(1024),
    "ctxGetCurrent": _constant(1),
    "launchKernel": _launch,
    "moduleLoadData": _load,
    "moduleGetFunction": _function,
    "moduleUnload": lambda module, loaded=loaded: loaded.remove(module) or 1,
}


def install():
    """Call it before CuPy is imported: each module copies the pointers as it loads."""
    from cupy_backends.cuda.api import driver

    _redirect(driver, _DRIVER)
    from cupy_backends.cuda import libs
    from cupy_backends.cuda.api import runtime

    _redirect(runtime, _RUNTIME)
    for name in ("cublas", "cusolver"):
        setattr(libs, name, library := _Library())
        sys.modules[f"{libs.__name__}.{name}"] = library

    sys.modules["cupyx.cusolver"] = None  # It is linked against the real library.
    import cupy

    def compile_nothing(*source, name_expressions=None, **options):
        events["compilations"] += 1
        module = cupy.cuda.function.Module()
        module.load(b"-")
        module._set_mapping({name: name for name in name_expressions or ()})
        return module

    def sorting(bytes_of_index):
        """Thrust's stable sorts take a second copy of all that they move."""

        def sort(dtype, *pointers_and_shape):
            shape = pointers_and_shape[-1]
            width = np.dtype(dtype).itemsize + bytes_of_index + 8 * (len(shape) > 1)
            cupy.cuda.alloc(math.prod(shape) * width)

        return sort

    cupy.cuda.cufft = sys.modules["cupy.cuda.cufft"] = _cufft(cupy)
    cupy.fft._fft.get_plan_cache = dict
    cupy.cuda.compiler._compile_module_with_cache = compile_nothing
    # These are compiled into CuPy with the real runtime. On None, it takes its own kernels.
    cupy.cuda.cub.cub_reduction = cupy.cuda.cub.cub_scan = lambda *args, **options: None
    cupy.cuda.cub.cub_histogram = lambda x, counts, bins: counts
    cupy.cuda.thrust.sort, cupy.cuda.thrust.argsort = sorting(0), sorting(8)


def _cufft(cupy):
    """A plan takes a work area as large as its transform, and runs nothing."""

    class Plan1d:
        def __init__(self, n, kind, batch, devices):
            self.width, self.dtype = n // 2 + 1 if kind in ("R2C", "D2Z") else n, _RESULTS[kind[-1]]
            self.work_area = cupy.cuda.alloc(n * batch * np.result_type(self.dtype, 1j).itemsize)

        def get_output_array(self, x):
            return cupy.empty((*x.shape[:-1], self.width), self.dtype)

        def fft(self, *args):
            launches.append(("cufft", None))

    names = "C2C", "R2C", "C2R", "Z2Z", "D2Z", "Z2D", "FORWARD", "INVERSE"
    constants = {f"CUFFT_{name}": name for name in names}
    return SimpleNamespace(Plan1d=Plan1d, get_current_plan=_constant(None), **constants)


class _Library:
    """cuBLAS or cuSOLVER. Every call succeeds, and asks for no workspace."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        if name.endswith("getrsBatched"):  # The last argument but one is a status on the host.
            return lambda *args: ctypes.memset(args[-2], 0, 4)
        if "gemm" in name:
            return lambda *args: launches.append((name, None))
        return 0 if name.isupper() else _constant(1)


def _redirect(module, functions):
    signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    for name, function in functions.items():
        capsule = module.__pyx_capi__[name]
        result, _, parameters = signature_of(capsule).decode().rstrip(")").partition("(")
        # Cython adds a parameter of its own, after which come only optional ones.
        declared = parameters.partition("int __pyx_skip_dispatch")[0].removeprefix("void")
        types = [_c_type(text) for text in (result, *declared.split(",")) if text.strip()]
        pointer = ctypes.PYFUNCTYPE(*types)(function)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pointer))  # It must outlive the interpreter.
        ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(capsule), pointer)
        setattr(module, name, function)


def _c_type(text):
    known = {"PyObject *": ctypes.py_object, "int": ctypes.c_int, "unsigned int": ctypes.c_uint}
    return known.get(text.strip(), ctypes.c_ssize_t)
