"""A pool of host memory for large arrays.

Fresh memory takes a page fault on first touch, which can cost more than the arithmetic that fills
it. So a block is kept for reuse once the last array that uses it is gone.
"""

import ctypes
import math
import mmap
import sys
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from opwire_kernels.table import Array

max_idle_bytes = 1 << 30
POOLED_FROM = 1 << 18
_MAX_IDLE_BLOCKS = 512
"""A training step frees a few blocks for each weight, and needs them all again in the next."""
_PAGE = mmap.PAGESIZE
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None

# By size, and numbered from the oldest. A finalizer can run anywhere, even inside `_take`, so a
# lock could deadlock. Each operation on a deque is atomic, and a block belongs to whoever pops it.
_idle: dict[int, deque[tuple[int, Array]]] = {}
_next_number = count().__next__


def empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """Like `np.empty`. Memory that any array still refers to is never handed out."""
    length = math.prod(shape)
    size = length * np.dtype(dtype).itemsize
    if size < POOLED_FROM:
        return np.empty(shape, dtype)
    block = _take(_size_class(size))
    # NumPy makes every later view refer to `root`, since root's own base is not an array.
    root = np.frombuffer(block.data, dtype, length)
    weakref.finalize(root, _keep, block).atexit = False
    return root.reshape(shape)


def idle_bytes() -> int:
    return sum([size * len(blocks) for size, blocks in _idle.copy().items()])


def keep_temporaries() -> None:
    """Make malloc reuse the memory of NumPy's own temporaries too.

    Once glibc has seen a block of this size freed, it keeps smaller ones for reuse.
    """
    np.empty(30 << 20, np.uint8)


def _size_class(size: int) -> int:
    """Rounded up by at most a sixteenth, so that near sizes share blocks."""
    step = 1 << size.bit_length() - 5
    return size + -size % step


def _take(size: int) -> Array:
    try:
        return _popped(size, deque.pop)
    except LookupError:
        return _allocate(size)


def _popped(size: int, pop: Callable[[Any], tuple[int, Array]]) -> Array:
    _, block = pop(blocks := _idle[size])
    if not blocks:  # A block that another thread adds meanwhile is only freed.
        _idle.pop(size, None)
    return block


def _allocate(size: int) -> Array:
    try:
        raw = np.empty(size + _PAGE, np.uint8)
    except MemoryError:
        _idle.clear()
        raw = np.empty(size + _PAGE, np.uint8)
    start = -raw.ctypes.data % _PAGE
    return raw[start : start + size]


def _keep(block: Array) -> None:
    if block.size <= max_idle_bytes:
        _idle.setdefault(block.size, deque()).append((_next_number(), block))
    else:
        _release_pages(block)
    while sum(map(len, _idle.copy().values())) > _MAX_IDLE_BLOCKS or idle_bytes() > max_idle_bytes:
        with suppress(LookupError, ValueError):  # Another thread has taken the block.
            _, size = min([(blocks[0][0], n) for n, blocks in _idle.copy().items() if blocks])
            _release_pages(_popped(size, deque.popleft))


def _release_pages(block: Array) -> None:
    """Return a block's pages to the system. If it were only freed, glibc would keep them."""
    if _libc:
        start, size = ctypes.c_void_p(block.ctypes.data), block.size - block.size % _PAGE
        _libc.madvise(start, ctypes.c_size_t(size), mmap.MADV_DONTNEED)
