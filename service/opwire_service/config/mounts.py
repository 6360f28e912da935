"""Detects that a file mounted into a container was replaced outside it, leaving a stale copy."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Self

_MOUNTS = Path("/proc/self/mountinfo")


class MountedFile(NamedTuple):
    path: Path
    source: bytes
    """The file's name outside the container."""

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """Returns None if the file is not itself a mount point."""
        source = _source(path)
        return None if source is None else cls(path, source.removesuffix(b"//deleted"))

    def is_replaced(self) -> bool:
        """Linux shows a renamed source by its new name, and adds //deleted to a removed one."""
        return _source(self.path) != self.source


def _source(path: Path) -> bytes | None:
    try:
        mounts = [line.split(b" ") for line in _MOUNTS.read_bytes().split(b"\n")[:-1]]
    except OSError:
        return None
    target = re.sub(rb"[ \t\n\\]", lambda c: rb"\%03o" % ord(c[0]), os.fsencode(path.resolve()))
    return next((mount[3] for mount in reversed(mounts) if mount[4] == target), None)
