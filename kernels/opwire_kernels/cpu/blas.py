"""Keeps NumPy's BLAS to one thread.

BLAS threads wait for each other inside every product. On a busy machine each wait lasts a whole
time slice, so a batch of small products takes many times as long.
"""

import threading
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread:
    """The thread count is global, so it is restored only when the last user has left."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                counts = [(library, library.get_num_threads()) for library in self._libraries]
                self._before = [(library, count) for library, count in counts if count != 1]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, count in self._before:
                    library.set_num_threads(count)


one_thread = _OneThread()
