"""Each way to run the kernels, as pytest parameters."""

import os
import sys

import pytest

import opwire
from opwire_kernels.backend import Backend
from opwire_kernels.cuda import TUNED
from opwire_kernels.cuda.backend import CudaBackend
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import NoDeviceError
from opwire_service.config.limits import Limits
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.transports.in_process import InProcess

GPU_CHECK = os.environ.get("GPU_CHECK")
"""The kind of part of `make gpu-check` that is running, if one is."""


def without_a_card(tuned=TUNED, seed=0):
    """The CUDA backend on the stand-in for CuPy, which runs .cu kernels through the shim."""
    if sys.platform != "linux":
        pytest.skip("the stand-in needs CuPy, which the tests install only on Linux")
    from tests.cuda.stand_in import StandIn

    return CudaBackend(StandIn(seed), 0, tuned)


def on_a_card():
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
    "stand-in": lambda: without_a_card(tuned={}),
    "shim": without_a_card,
    "card": on_a_card,
}

CUDA_KERNELS = [
    pytest.param("shim", marks=pytest.mark.cuda),
    pytest.param("card", marks=pytest.mark.gpu),
]

BACKENDS = [
    pytest.param("portable"),
    pytest.param("cpu"),
    pytest.param("stand-in", marks=pytest.mark.cuda),
    *CUDA_KERNELS,
]


def client_on(backend):
    return opwire.Client(transport=InProcess(LocalExecutor(backend, Limits())))
