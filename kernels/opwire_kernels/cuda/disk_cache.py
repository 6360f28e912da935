"""Bounds CuPy's folder of compiled kernels, to which every new fused program adds a file."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path

MAX_BYTES = 2 << 30
_COMPILES_PER_EVICTION = 256

_compiles = count()


def make_room() -> None:
    """Call it before each compilation. Now and then it deletes the oldest files past the limit."""
    if next(_compiles) % _COMPILES_PER_EVICTION:
        return
    folder = Path(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")).expanduser()
    with suppress(OSError):  # Another process may be deleting them too.
        files, total = [(path.stat(), path) for path in folder.glob("*.cubin")], 0
        for status, path in sorted(files, key=lambda pair: -pair[0].st_mtime):
            if (total := total + status.st_size) > MAX_BYTES:
                path.unlink()
