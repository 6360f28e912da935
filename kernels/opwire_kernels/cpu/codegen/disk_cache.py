"""Keeps machine code on disk, so that a new process need not compile it again.

The cache is only a shortcut: if it cannot be read or written, the code is compiled.
"""

import hashlib
import os
import secrets
from contextlib import suppress
from itertools import count
from pathlib import Path

from numba import config
from platformdirs import user_cache_path

FOLDER = Path(config.CACHE_DIR or user_cache_path("opwire"), "generated")
MAX_FILES = 8192  # At about 5 KB each.
_WRITES_PER_EVICTION = 256
_CHECKSUM_BYTES = 16

_writes = count()


def read(key: str) -> bytes | None:
    path = _path(key)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    code = stored[_CHECKSUM_BYTES:]
    # A power cut can leave a file torn, and LLVM would crash on it.
    return code if stored[:_CHECKSUM_BYTES] == _checksum(code) else None


def write(key: str, code: bytes) -> None:
    with suppress(OSError):
        FOLDER.mkdir(0o700, parents=True, exist_ok=True)
        if not next(_writes) % _WRITES_PER_EVICTION:
            _evict()
        draft = FOLDER / secrets.token_hex(8)
        draft.write_bytes(_checksum(code) + code)
        draft.replace(_path(key))


def _evict() -> None:
    """Delete the files that were used least recently, until the next writes have room."""
    files, kept = list(FOLDER.iterdir()), max(MAX_FILES - _WRITES_PER_EVICTION, 0)
    if len(files) > kept:
        for path in sorted(files, key=os.path.getmtime, reverse=True)[kept:]:
            path.unlink()


def _path(key: str) -> Path:
    return FOLDER / hashlib.sha256(key.encode()).hexdigest()


def _checksum(code: bytes) -> bytes:
    return hashlib.blake2b(code, digest_size=_CHECKSUM_BYTES).digest()
