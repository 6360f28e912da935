"""Each way to run the kernels, as pytest parameters."""

import os
import sys

import pytest

import opwire
from opwire_kernels.backend import Backend
from opwire_kernels.cuda import TUNED, emitter
from opwire_kernels.cuda.backend import CudaBackend
from opwire_kernels.cuda.generated import Generated
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import NoDeviceError
from opwire_service.config.limits import Limits
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.transports.in_process import InProcess

GPU_CHECK = os.environ.get("GPU_CHECK")
"""The kind of part of `make gpu-check` that is running, if one is."""


def without_a_gpu(tuned=TUNED, seed=0):
    """The CUDA backend on the stand-in for CuPy, which runs .cu kernels through the shim.

    Scalar programs are interpreted, since a run of g++ for each would be too slow.
    `tests/cuda/test_generated.py` compiles them in batches instead.
    """
    if sys.platform != "linux":
        pytest.skip("the stand-in needs CuPy, which the tests install only on Linux")
    from tests.cuda.stand_in import StandIn

    backend = CudaBackend(StandIn(seed), 0, tuned)
    backend.generates_kernels = False
    return backend


def generating(variants):
    """`without_a_gpu`, but it runs these variants as generated kernels, all built at once."""
    backend, variants = without_a_gpu(), list(dict.fromkeys(variants))
    module = backend.xp._compile(emitter.source(variants), (), prepend_cupy_headers=False)
    kernels = {v: module.get_function(emitter.kernel_name(n)) for n, v in enumerate(variants)}
    backend.generates_kernels, backend.compiled = True, kernels.__getitem__
    return backend


def collecting(variants):
    """`without_a_gpu`, and it adds to a list the kernels that it would have generated."""
    backend = without_a_gpu()
    interpret = backend._bind

    def bind(call):
        if call.kernel.program:
            variants.extend(Generated(backend.xp, call, load=None).variants)
        return interpret(call)

    backend._bind = bind
    return backend


def on_a_gpu():
    try:
        backend = open_backend("cuda")
    except NoDeviceError as reason:
        if GPU_CHECK:  # The GPU worked when the check began, so an earlier test has broken it.
            raise
        pytest.skip(str(reason))
    if GPU_CHECK == "sanitizer":  # It cannot see the bounds of an array inside a pool's block.
        backend.xp.cuda.set_allocator(None)
        backend.memory.allocate = backend.xp.cuda.get_allocator()
    return backend


OPENERS = {
    "portable": Backend,
    "cpu": lambda: open_backend("cpu"),
    "stand-in": lambda: without_a_gpu(tuned={}),
    "shim": without_a_gpu,
    "gpu": on_a_gpu,
}

CUDA_KERNELS = [
    pytest.param("shim", marks=pytest.mark.cuda),
    pytest.param("gpu", marks=pytest.mark.gpu),
]

# "stand-in" is left out: "shim" is the same backend, with our .cu kernels where a GPU has them.
BACKENDS = [pytest.param("portable"), pytest.param("cpu"), *CUDA_KERNELS]


def client_on(backend):
    return opwire.Client(transport=InProcess(LocalExecutor(backend, Limits())))
