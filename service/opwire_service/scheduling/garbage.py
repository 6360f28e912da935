"""Frees millions of objects without stalling the other requests.

Python holds the GIL while it frees a structure, and while a full garbage collection walks the heap.
For the largest requests, either takes longer than a probe may wait.
"""

import gc
import sys
import weakref
from typing import Any

_LEAVES = frozenset({str, int, float, bool, type(None)})
_OBJECTS_PER_COLLECTION, _NEVER = 50_000, 2**31 - 1
_BLOCKS_PER_COLLECTION = 250_000
_BYTES_PER_BLOCK = 32  # An underestimate, so that reserved memory accounts for all its blocks.

_expected_bytes: dict[int, int] = {}


def free_in_steps(pending: list[Any]) -> None:
    """Empty the list. Each object's members are listed first, so that they are freed one by one."""
    while pending:
        last = pending.pop()
        if sys.getrefcount(last) == 2:  # This variable, and the argument.
            pending += [part for part in gc.get_referents(last) if type(part) not in _LEAVES]


def expect(owner: object, size: int) -> None:
    """While `owner` lives, `size` bytes of heap growth do not trigger a full collection."""
    _expected_bytes[id(owner)] = size
    weakref.finalize(owner, _expected_bytes.pop, id(owner)).atexit = False


class Collector:
    """Runs a full collection only when the heap has grown by more than live work explains.

    Python would run one whenever the heap grows by a quarter, as each large request makes it do.
    """

    def __init__(self) -> None:
        gc.set_threshold(_OBJECTS_PER_COLLECTION, 1, _NEVER)
        self._frozen = self._survivors = 0
        """In allocator blocks. Survivors are those left unexplained by the last collection."""

    def freeze(self) -> None:
        """Exempt what exists now, such as the compiler's objects, from all collections."""
        gc.freeze()
        self._frozen, self._survivors = sys.getallocatedblocks(), 0

    def collect_if_due(self, body_bytes: int) -> None:
        if not gc.get_count()[2]:  # Nothing has reached the oldest generation.
            return
        if self._unexplained(body_bytes) > 1.25 * self._survivors + _BLOCKS_PER_COLLECTION:
            gc.collect()
            self._survivors = max(self._unexplained(body_bytes), 0)

    def _unexplained(self, body_bytes: int) -> int:
        expected = body_bytes + sum(_expected_bytes.copy().values())
        return sys.getallocatedblocks() - self._frozen - expected // _BYTES_PER_BLOCK
