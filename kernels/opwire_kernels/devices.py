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


def one_each(device: str, workers: int) -> list[str]:
    """A device for each of several workers on this machine. No two share a GPU."""
    from opwire_kernels.cuda.backend import count_gpus

    try:
        gpus = 0 if device == "cpu" else count_gpus()
    except NoDeviceError:
        if device != "auto":
            raise
        gpus = 0
    if not gpus and device in ("auto", "cpu"):
        return ["cpu"] * workers
    first = int(device.partition(":")[2] or 0)
    if first + workers > gpus:
        raise NoDeviceError(
            f"{workers} worker(s) need a GPU each, from cuda:{first} on, and there are {gpus}"
        )
    return [f"cuda:{first + index}" for index in range(workers)]
