"""Defaults for the limits on memory, from what the container and the GPU have."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeVar

from opwire_kernels import pool, prepacked
from opwire_service.config.limits import Limits

L = TypeVar("L", bound=Limits)

_PROCESS_BYTES = 512 << 20  # Python, the compiler and the libraries.
_JSON_GROWTH = 16  # Numbers take up to this many times their text once they are parsed.
_BYTES_PER_NODE = 8192  # A node's JSON, and what is built from it.


def fit(limits: L, gpu_bytes: int, tenants: int, memory: int | None = None) -> L:
    """Fill in the unset limits as shares of the memory. No total is less than one of its parts."""
    given = {name: getattr(limits, name) for name in limits.model_fields_set}
    memory = memory or host_bytes()
    host = max(memory - _PROCESS_BYTES, memory // 4)
    work, residents = (0.5 * gpu_bytes, 0.4 * gpu_bytes) if gpu_bytes else (0.35 * host, 0.3 * host)
    pool.max_idle_bytes = min(1 << 30, host // 20)

    def total(name: str, share: float, part: str) -> int:
        return int(given.setdefault(name, max(int(share), given.get(part, 0))))

    bodies = total("max_total_body_bytes", 0.25 * host, "max_body_bytes")
    work = total("max_total_memory_bytes", work, "max_memory_bytes")
    residents = total("max_total_resident_bytes", residents, "max_resident_bytes")
    prepacked.copies.max_bytes = residents
    entries = max(limits.max_graph_nodes, limits.max_batch_entries)
    defaults = {
        "max_json_members": max(limits.max_json_members, 2 * entries),
        "max_json_items": max(limits.max_json_items, 32 * entries),
        "max_body_bytes": min(limits.max_body_bytes, bodies // 2),
        "max_json_bytes": min(limits.max_json_bytes, bodies // 2 // _JSON_GROWTH),
        "max_graph_nodes": min(limits.max_graph_nodes, bodies // _BYTES_PER_NODE),
        "max_memory_bytes": work // 2,
        "max_resident_bytes": residents // tenants,
        "max_total_host_bytes": host // 2,
    }
    return limits.model_copy(update=defaults | given)


def refit(fitted: Limits, given: Limits, work: int, residents: int, tenants: int) -> None:
    """Update the unset limits in `fitted` to match the memory of a cluster's workers."""
    if "max_total_resident_bytes" in given.model_fields_set:
        residents = given.max_total_resident_bytes
    quota = given.max_resident_bytes * ("max_resident_bytes" in given.model_fields_set)
    defaults = {
        "max_memory_bytes": work,
        "max_resident_bytes": residents // tenants,
        "max_total_resident_bytes": max(residents, quota),
    }
    for name in defaults.keys() - given.model_fields_set:
        setattr(fitted, name, defaults[name])


def host_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a control group above this process has a limit."""
    limits = []
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _limit_files(root):
        with suppress(OSError, ValueError):  # There is no such file, or the limit is "max".
            limits.append(int(path.read_text()))
    return min(limits, default=16 << 30)


def _limit_files(root: Path) -> Iterator[Path]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
                own = PurePosixPath(group.lstrip("/"))
                for folder in (own, *own.parents):
                    yield root / "sys/fs/cgroup" / controller / folder / name
