"""The backend for one GPU, and the checks that the GPU works."""

import importlib
import itertools
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import numpy as np

from opwire_kernels.backend import Backend, Call, Function, T
from opwire_kernels.cuda import MODULES, TUNED, checks, generated, memory, scratch
from opwire_kernels.cuda.emitter import Variant
from opwire_kernels.cuda.launch import FLOATS
from opwire_kernels.cuda.library import GpuLibrary
from opwire_kernels.cuda.module import RawFunction
from opwire_kernels.cuda.scalar import rsub_scalar
from opwire_kernels.cuda.staging import Staging
from opwire_kernels.errors import NoDeviceError
from opwire_kernels.library import Library
from opwire_kernels.table import Array, Kernel, Namespace

# A launch cannot be cancelled, so a thread waits for its stream whenever it has queued this much
# work, counted in elements of a simple kernel. That is enough for the wait to cost next to nothing.
_MAX_QUEUED = 1 << 32
_FLOPS_PER_ELEMENT = 128
# A GPU speeds products up far more than it does factorizations.
_FACTORING_WEIGHT = 10
_MAX_GENERATED_KERNELS = 1024


class CudaBackend(Backend):
    """`xp` is CuPy. Each attached thread has a stream and staging buffers of its own."""

    is_host = False

    def __init__(self, xp: Namespace, index: int, tuned: Mapping[str, Kernel] = TUNED) -> None:
        super().__init__(xp, tuned)
        self.name = f"cuda:{index}"
        properties = xp.cuda.runtime.getDeviceProperties(index)
        self.description = f"CuPy {xp.__version__} on {properties['name'].decode()}"
        self.gpu_bytes = properties["totalGlobalMem"]
        self.memory = memory.DeviceMemory(xp, self.gpu_bytes)
        self.generates_kernels = bool(tuned)
        """If not, scalar programs are interpreted, with a launch for each instruction."""
        self.compiled = lru_cache(_MAX_GENERATED_KERNELS)(partial(generated.compiled, xp))
        if tuned:  # Tensor cores take bfloat16 from Ampere on.
            halves = ["float16", *["bfloat16"] * (properties["major"] >= 8)]
            self.multiplies_halves = frozenset(halves)
        self._index = index
        self._thread = threading.local()

    @property
    def fuses_from(self) -> int | None:
        """A launch takes longer than a small op does, so even the smallest are fused."""
        return 1 if self.tuned_names else None

    @property
    def library(self) -> Namespace:
        return GpuLibrary(self.xp, self._bind) if self.tuned_names else self.xp

    def attach_thread(self) -> None:
        self.xp.cuda.Device(self._index).use()
        self.memory.run(self._open_stream)

    def _open_stream(self) -> None:
        # CuPy pools memory by stream, so a stream must outlive requests for any to be reused.
        self._thread.stream = self.xp.cuda.Stream(non_blocking=True)
        self._thread.stream.use()
        self._thread.staging, self._thread.queued = Staging(self.xp), 0
        self._thread.kernels_in_use = set()

    def warm_up(self) -> None:
        """Compile every module, and CuPy's kernels that the core ops call. Load cuBLAS too."""
        if not self.tuned_names:
            return
        for module in MODULES:
            module.load(self.xp)
        self.checked(self._run_core_ops)
        self.finish()

    def _run_core_ops(self) -> None:
        scan = {"exclusive": False, "reverse": False, "axis": ()}
        every_ids = [self.upload(np.zeros(2, dtype)) for dtype in (np.int32, np.int64)]
        for dtype in map(np.dtype, FLOATS):
            x, y = self.upload(np.full(2, 0.5, dtype)), self.upload(np.ones(1, dtype))
            calls: list[tuple[str, list[Array], Mapping[str, Any], int]] = [
                ("rsub_scalar", [x], {"num": 1}, 1),
                ("cumsum", [x], scan, 1),
                ("Pow_bp", [x, y, x], {}, 2),
                ("betainc", [x, x, x], {}, 1),
                ("matmul", [x, x], {"transposes": (False,) * 3, "alpha": 1}, 1),
            ]
            # The number of segments decides the dtype of the keys that are sorted.
            for ids, count in itertools.product(every_ids, [1, 1 << 8, 1 << 16]):
                product = {"num_segments": count, "combine": "multiply"}
                calls.append(("segment_reduce", [x, ids], product, 1))
            for op_name, inputs, args, outputs in calls:
                self.run(self.kernel(op_name, inputs), inputs, args, [dtype] * outputs)

    def bind(self, call: Call) -> tuple[Function, int]:
        function, needed = self._bind(call)
        work = call.kernel.cost * call.extent + self.unstoppable_flops(call) // _FLOPS_PER_ELEMENT
        return partial(self._launch, function, work), needed

    def _bind(self, call: Call) -> tuple[Function, int]:
        if call.kernel.program and self.generates_kernels:
            kernels = generated.Generated(self.xp, call, self._generated_kernel)
            return kernels, kernels.scratch_bytes
        function, needed = super().bind(call)
        return function, needed + scratch.extra_bytes(call)

    def checked(self, work: Callable[[], T]) -> T:
        if not self.tuned_names:
            return work()
        return checks.deferred(checks.Flag(self.xp, self.memory.run), work)

    def _generated_kernel(self, variant: Variant) -> RawFunction:
        """The thread keeps a reference until its stream is done, so eviction cannot unload it."""
        kernel = self.compiled(variant)
        self._thread.kernels_in_use.add(kernel)
        return kernel

    def _launch(self, function: Function, work: int, *arrays: Array) -> list[Array]:
        outputs = self.memory.run(function, *arrays)
        if flag := checks.current():
            flag.settle(arrays)
        self._thread.queued += work
        if self._thread.queued >= _MAX_QUEUED:
            self.finish()
        return outputs

    def unstoppable_flops(self, call: Call) -> int:
        if call.kernel.on_host:
            return 0
        return call.flops if call.kernel.splits else _FACTORING_WEIGHT * call.flops

    def upload(self, array: np.ndarray[Any, Any]) -> Array:
        return self.memory.run(self._thread.staging.upload, array)

    def download(self, array: Array) -> np.ndarray[Any, Any]:
        if flag := checks.current():  # The host must not act on values that mean nothing.
            flag.verify()
        result: np.ndarray[Any, Any] = self.memory.run(self._thread.staging.download, array)
        return result

    def lasting(self, array: Array, is_borrowed: bool) -> Array:
        if is_borrowed or not array.flags.c_contiguous:
            return self.memory.run(array.copy)
        return array

    def finish(self) -> None:
        self._thread.stream.synchronize()
        self._thread.kernels_in_use.clear()
        self._thread.queued, self.pooled_gpu_bytes = 0, self.memory.cached_bytes()

    def is_out_of_memory(self, error: Exception) -> bool:
        return memory.is_out_of_memory(error)

    def is_broken(self) -> bool:
        """After a fatal error, such as an illegal address, every CUDA call fails."""
        try:
            self._thread.stream.synchronize()
        except Exception:
            return True
        return False


def count_gpus() -> int:
    cupy = _import_cupy()
    try:
        return int(cupy.cuda.runtime.getDeviceCount())
    except Exception as error:
        raise NoDeviceError(f"found no NVIDIA driver with a GPU ({_summary(error)})") from None


def open_cuda(index: int) -> Backend:
    """The backend for a GPU that has just run a kernel, or the reason why there is none."""
    count, cupy = count_gpus(), _import_cupy()
    if not 0 <= index < count:
        raise NoDeviceError(f"there is no cuda:{index}; the driver reports {count} GPU(s)")
    try:
        backend = CudaBackend(Library(cupy, "cupyx.scipy.special", "cupyx.scipy.linalg"), index)
        # In a new thread: restoring this thread's device afterwards would open a context there.
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(_probe, backend).result()
    except Exception as error:
        raise NoDeviceError(
            f"the probe kernel failed on cuda:{index} ({_summary(error)})"
        ) from None
    if answer != [2, 1]:
        raise NoDeviceError(f"the probe kernel on cuda:{index} gave {answer} for 3 - [1, 2]")
    return backend


def _probe(backend: Backend) -> Any:
    backend.attach_thread()
    x = backend.upload(np.array([1.0, 2.0]))
    return backend.download(rsub_scalar(backend.xp, x, num=3)).tolist()


def _import_cupy() -> Namespace:
    try:
        return importlib.import_module("cupy")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            reason = (
                'CuPy is not installed. In a clone of opwire, run: pip install ".[cuda13]" '
                '(or ".[cuda12]" for a driver older than 580)'
            )
        elif isinstance(error, OSError) and error.filename:
            reason = (
                f"CuPy cannot create its kernel cache ({_summary(error)}); "
                "point CUPY_CACHE_DIR at a writable folder"
            )
        else:
            reason = f"CuPy failed to load ({_summary(error)})"
        raise NoDeviceError(reason) from None


def _summary(error: Exception) -> str:
    """The error in one line. CuPy's messages can be banners, or a compiler's whole log."""
    words = [word for word in str(error).split() if word.strip("=-")]
    return f"{type(error).__name__}: {' '.join(words):.300}"
