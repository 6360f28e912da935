"""The backend for one card."""

import importlib

from opwire_kernels.backend import Backend
from opwire_kernels.errors import NoDeviceError


def open_cuda(index: int) -> Backend:
    """The backend for a card, or the reason why there is none."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        raise NoDeviceError(
            'CuPy is not installed. In a clone of opwire, run: pip install ".[cuda13]" '
            '(or ".[cuda12]" for a driver older than 580)'
        ) from None
    except OSError as error:
        raise NoDeviceError(f"CuPy cannot write its cache ({error}); set CUPY_CACHE_DIR") from None
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise NoDeviceError(f"no NVIDIA driver with a card behind it ({error})") from None
    raise NoDeviceError(f"this build has no kernels for cuda:{index}")
