"""Keeps copies of resident weights: in the layouts that kernels read fastest, or cast or scaled.

A copy only saves time, so a kernel must give the same bits without it. It is made when an array is
wanted in one layout for the second time, which spares weights that change at every step. Copies
use only the room that residents leave free, and each is dropped with its array.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from opwire_kernels.table import Array

_MIN_BYTES, _ALIGNMENT, _MAX_LAYOUTS = 1 << 12, 64, 64
# If copies in use made way for others, a model that does not fit would pack on every run.
_IDLE_SECONDS = 10


@dataclass(slots=True, eq=False)
class _Copy:
    used: float = 0
    array: Array = None


@dataclass(slots=True, eq=False)
class _Resident:
    address: int
    size: int
    copies: dict[Hashable, _Copy] = field(default_factory=dict)


class PackedCopies:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        """For the residents and their copies together."""
        self.resident_bytes = self.copied_bytes = 0
        self._residents: dict[int, _Resident] = {}
        self._by_base: dict[int, _Resident] = {}
        """By the id of each one's array, and by that of the `base` of its views."""
        self._sizes: dict[_Copy, int] = {}
        self._full_until = 0.0
        self._lock = threading.RLock()  # A finalizer may run while its thread holds this.

    def register(self, array: Array, *, is_copy: bool = False) -> None:
        """Takes a resident, which must never change. A copy's bytes are counted already."""
        if array.nbytes < _MIN_BYTES:
            return
        with self._lock:
            if id(array) not in self._residents:
                resident, base = _Resident(array.ctypes.data, array.nbytes), id(array[...].base)
                self._residents[id(array)] = self._by_base[base] = resident
                size = 0 if is_copy else array.nbytes
                weakref.finalize(array, self._forget, id(array), base, size).atexit = False
                self.resident_bytes += size
                self._make_room(0, idle_since=np.inf)

    def find_result(
        self,
        inputs: Sequence[Array],
        recipe: Hashable,
        size: int,
        fill: Callable[[Array, Array], None],
    ) -> Array | None:
        """Like `find`, for a result of residents and small arrays. It may have copies itself."""
        names = [
            (x.tobytes(), x.shape, x.dtype) if x.nbytes < _MIN_BYTES else self._locate(x)
            for x in inputs
        ]
        if None in names:
            return None
        largest = max(inputs, key=lambda x: x.nbytes)
        if (copy := self.find(largest, (recipe, *names), size, fill)) is not None:
            self.register(copy, is_copy=True)
        return copy

    def find(
        self, array: Array, layout: Hashable, size: int, fill: Callable[[Array, Array], None]
    ) -> Array | None:
        """The copy of a resident or its view, if it has one or gets one by `fill(copy, array)`."""
        if (place := self._locate(array)) is None:
            return None
        copies, layout = place[0].copies, (layout, place[1])
        if (copy := copies.get(layout)) is None:
            with self._lock:
                if len(copies) >= _MAX_LAYOUTS:  # What was wanted only once makes way.
                    for unused in [key for key, own in copies.items() if not own.used]:
                        del copies[unused]
                if len(copies) < _MAX_LAYOUTS:
                    copies.setdefault(layout, _Copy())
            return None
        copy.used = time.monotonic()
        if (packed := copy.array) is None and self._reserve(copy, size):
            try:
                raw = np.empty(size + _ALIGNMENT, np.uint8)
                fill(packed := raw[-raw.ctypes.data % _ALIGNMENT :][:size], array)
            except BaseException:
                self._drop(copy)
                raise
            with self._lock:
                copy.array = packed if copy in self._sizes else None
        return packed

    def _locate(self, array: Array) -> tuple[_Resident, Hashable] | None:
        """The resident that the array is, or that it shows and how."""
        if resident := self._residents.get(id(array)):
            return resident, None
        if (resident := self._by_base.get(id(array.base))) is None:
            return None
        if not 0 <= (offset := array.ctypes.data - resident.address) < resident.size:
            return None
        return resident, (offset, array.shape, array.strides, array.dtype)

    def _reserve(self, copy: _Copy, size: int) -> bool:
        with self._lock:
            if copy in self._sizes or copy.used < self._full_until:
                return False
            if not self._make_room(size, copy.used - _IDLE_SECONDS):
                self._full_until = copy.used + _IDLE_SECONDS / 10
                return False
            self._sizes[copy] = size
            self.copied_bytes += size
            return True

    def _make_room(self, size: int, idle_since: float) -> bool:
        def fits() -> bool:
            return self.resident_bytes + self.copied_bytes + size <= self.max_bytes

        for copy in [] if fits() else sorted(self._sizes.copy(), key=lambda copy: copy.used):
            if copy.used < idle_since and not fits():
                self._drop(copy)
        return fits()

    def _drop(self, copy: _Copy) -> None:
        with self._lock:
            size, copy.array = self._sizes.pop(copy, 0), None
            self.copied_bytes -= size

    def _forget(self, key: int, base: int, size: int) -> None:
        with self._lock:
            resident = self._residents.pop(key)
            self._by_base.pop(base, None)
            self.resident_bytes -= size
            for copy in resident.copies.values():
                self._drop(copy)
            resident.copies.clear()  # Their keys may refer to it.


copies = PackedCopies(max_bytes=1 << 32)
if hasattr(os, "register_at_fork"):  # A child has no other thread to release the lock.
    _lock = copies._lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
