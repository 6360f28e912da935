import sys

import pytest

from tests.support.backends import CUDA_KERNELS, OPENERS, client_on

# CuPy and NVRTC are installed for the tests only on Linux.
collect_ignore_glob = [] if sys.platform == "linux" else ["*.py"]


@pytest.fixture(params=CUDA_KERNELS)
def backend(request):
    """A fresh CUDA backend: on the shim, and on a GPU where there is one."""
    return OPENERS[request.param]()


@pytest.fixture
def cuda(backend):
    with client_on(backend) as client:
        yield client
