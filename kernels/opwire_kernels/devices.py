"""Choosing a backend."""

import logging

from opwire_kernels.backend import Backend
from opwire_kernels.errors import NoDeviceError

logger = logging.getLogger("opwire")


def open_backend(device: str) -> Backend:
    """The backend for `auto`, `cpu`, `cuda` or `cuda:N`."""
    if device != "cpu":
        from opwire_kernels.cuda.backend import open_cuda

        try:
            return open_cuda(int(device.partition(":")[2] or 0))
        except NoDeviceError as reason:
            if device != "auto":
                raise
            logger.info("Using the CPU: %s", reason)

    from opwire_kernels.cpu.backend import CpuBackend

    return CpuBackend()
