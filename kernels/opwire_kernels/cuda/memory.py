"""The GPU's allocator: freed blocks are cached for reuse, and released when memory runs short.

CuPy's pool splits any larger free block to make a small array, and cannot release a block that has
been split. So a few small resident tensors could pin all of the GPU's memory. Here each size class
has a pool of its own, whose blocks are never split.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from opwire_kernels.table import Namespace

T = TypeVar("T")

_MIN_BLOCK = 512
# The rest of the GPU's memory is for the context, compiled kernels, cuBLAS and cuSOLVER.
_MAX_CACHED_SHARE = 0.9
_ALLOCATION_FAILURES = (
    "cudaErrorMemoryAllocation",
    "CUDA_ERROR_OUT_OF_MEMORY",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "CUSOLVER_STATUS_ALLOC_FAILED",
)


def is_out_of_memory(error: Exception) -> bool:
    """The runtime, the driver and the libraries also allocate, outside any pool."""
    return isinstance(error, MemoryError) or str(error).startswith(_ALLOCATION_FAILURES)


class DeviceMemory:
    """Allocates on one GPU, which must be the calling thread's current device."""

    def __init__(self, xp: Namespace, capacity: int) -> None:
        self._xp, self._capacity = xp, capacity
        self._pools: dict[int, Any] = {}
        # CuPy's default pool supplies the blocks, so that CUPY_GPU_MEMORY_LIMIT covers them all.
        self._source = xp.get_default_memory_pool()
        self._lock = threading.RLock()

    def run(self, work: Callable[..., T], *args: Any) -> T:
        """`work(*args)` on these pools. It may be run twice, so it must not change its args."""
        with self._xp.cuda.using_allocator(self.allocate):
            return self._retrying(work, *args)

    def allocate(self, size: int) -> Any:
        size += -size % max(_MIN_BLOCK, 1 << size.bit_length() >> 5)  # Adds at most 1/16.
        if (pool := self._pools.get(size)) is None:
            pool = self._xp.cuda.MemoryPool(self._new_block)
            pool.set_limit(size=0)
            pool = self._pools.setdefault(size, pool)
        return pool.malloc(size)

    def cached_bytes(self) -> int:
        return sum([pool.free_bytes() for pool in list(self._pools.values())])

    def release(self) -> None:
        """Give every stream's cached blocks back to the driver, which waits for their last use."""
        with self._lock:
            for pool in [*self._pools.values(), self._source]:
                pool.free_all_blocks()

    def _new_block(self, size: int) -> Any:
        with self._lock:
            self._source.free_all_blocks()  # Or it would cut up a block that other code freed.
            if self._source.total_bytes() + size > _MAX_CACHED_SHARE * self._capacity:
                self.release()
            return self._retrying(self._source.malloc, size)

    def _retrying(self, work: Callable[..., T], *args: Any) -> T:
        try:
            return work(*args)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Retry outside the handler, where the traceback would hold the failed attempt's arrays.
        self.release()
        return work(*args)
