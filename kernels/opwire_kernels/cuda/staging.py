"""Copies between host and GPU, through a fixed amount of pinned memory."""

from collections import deque
from itertools import cycle
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opwire_kernels import pool
from opwire_kernels.table import Array, Namespace

HostArray: TypeAlias = np.ndarray[Any, Any]

BUFFERS = 4
BUFFER_BYTES = 4 << 20


class _Buffer(NamedTuple):
    memory: HostArray
    copied: Any
    """An event that follows the GPU's latest use of the memory."""


class Staging:
    """One thread's pinned buffers. The host fills or drains one while the GPU copies another."""

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp
        self._buffers = cycle([self._new_buffer() for _ in range(BUFFERS)])

    def upload(self, array: HostArray) -> Array:
        """The transfer may still be running on return, but the caller may change `array`."""
        result = self._xp.empty(array.shape, array.dtype)
        for source, target in zip(_parts(np.ascontiguousarray(array)), _parts(result), strict=True):
            buffer = next(self._buffers)
            buffer.copied.synchronize()
            staged = buffer.memory[: source.size]
            staged[:] = source
            target.set(staged)
            buffer.copied.record()
        return result

    def download(self, array: Array) -> HostArray:
        result: HostArray = pool.empty(array.shape, array.dtype)
        in_flight: deque[tuple[_Buffer, HostArray]] = deque()

        def collect() -> None:
            buffer, target = in_flight.popleft()
            buffer.copied.synchronize()
            target[:] = buffer.memory[: target.size]

        dense = self._xp.ascontiguousarray(array)
        for source, target in zip(_parts(dense), _parts(result), strict=True):
            if len(in_flight) == BUFFERS:
                collect()
            buffer = next(self._buffers)
            source.get(out=buffer.memory[: source.size], blocking=False)
            buffer.copied.record()
            in_flight.append((buffer, target))
        while in_flight:
            collect()
        return result

    def _new_buffer(self) -> _Buffer:
        cuda = self._xp.cuda
        memory = np.frombuffer(cuda.alloc_pinned_memory(BUFFER_BYTES), np.uint8, BUFFER_BYTES)
        return _Buffer(memory, cuda.Event(disable_timing=True))


def _parts(array: Array) -> list[Array]:
    """The bytes of a contiguous array, on host or GPU, as views that each fit a buffer."""
    flat = array.reshape(array.size).view(np.uint8)
    return [flat[start : start + BUFFER_BYTES] for start in range(0, flat.size, BUFFER_BYTES)]
