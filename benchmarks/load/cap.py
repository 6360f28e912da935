"""A memory cap: a control group below this process's own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def capped(size: int) -> Iterator[list[object]]:
    """Gives a command that runs another under the cap."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    controller = "memory" if "memory" in groups else ""
    group = Path("/sys/fs/cgroup", controller, groups[controller][1:], f"opwire-{os.getpid()}")
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if controller else "memory.max")).write_text(str(size))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        group.rmdir()
