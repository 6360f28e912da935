"""Decides how many workers hold each resident, and which. Dask makes the transfers."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from distributed import Scheduler
from distributed.active_memory_manager import ActiveMemoryManagerPolicy, Suggestion
from distributed.scheduler import TaskState, WorkerState

from opwire_service.cluster import dask_internals

# A copy that was fetched for a task stays this long after its last use, in case it is needed again.
EXTRA_COPY_SECONDS = 10
# A worker sends no heartbeats during a transfer, so a long one would make it seem frozen.
_MAX_COPIES_AT_ONCE = 1000


@dataclass(slots=True)
class _Replication:
    copies: int
    last_used: float = field(default_factory=monotonic)


class ReplicationPolicy(ActiveMemoryManagerPolicy):  # type: ignore[misc]
    """Replaces Dask's default policy, which would drop every replica."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._tracked: dict[TaskState, _Replication] = {}

    async def make(self, keys: Sequence[str], source: WorkerState, copies: int) -> bool:
        """Copy new residents from the worker that made them. Returns whether enough hold them.

        A retiring worker does not count, since it may already have handed its data over.
        """
        scheduler, running = self._scheduler, self._scheduler.running
        residents = [scheduler.tasks[key] for key in keys]
        targets = sorted(running - {source}, key=fullness)[: copies - (source in running)]
        for start in range(0, len(keys), _MAX_COPIES_AT_ONCE):
            some = slice(start, start + _MAX_COPIES_AT_ONCE)
            await asyncio.gather(
                *[
                    dask_internals.copy(scheduler, keys[some], source.address, w.address)
                    for w in targets
                ]
            )
            if any(len(running.intersection(r.who_has or ())) < copies for r in residents[some]):
                return False
        self._tracked.update({resident: _Replication(copies) for resident in residents})
        return True

    def note_use(self, task: TaskState) -> None:
        for resident in task.dependencies:
            if tracked := self._tracked.get(resident):
                tracked.last_used = monotonic()

    def run(self) -> Any:
        """Restore lost copies, drop extra ones, and move residents off overfull workers."""
        running, stale = self._scheduler.running, monotonic() - EXTRA_COPY_SECONDS
        room = {worker: capacity_of(worker) - worker.nbytes for worker in running}
        for freed in [resident for resident in self._tracked if not resident.who_has]:
            del self._tracked[freed]
        all_have_room = all(
            room.get(worker, -1) >= 0 for worker in self._scheduler.workers.values()
        )
        moves = 0
        for resident, tracked in self._tracked.items():
            if moves == _MAX_COPIES_AT_ONCE:
                break
            wanted = min(tracked.copies, len(running))
            # The common case must be quick, since this loop blocks the scheduler.
            if all_have_room and len(resident.who_has) == wanted:
                continue
            holders, size = resident.who_has & running, resident.nbytes
            crowded = {worker for worker in holders if room[worker] < 0}
            if len(holders) < wanted:
                moves += 1
                for _ in range(wanted - len(holders)):
                    yield Suggestion("replicate", resident)
            elif len(holders) > wanted:
                can_drop = crowded or tracked.last_used < stale
                if can_drop and (
                    dropped_from := (yield Suggestion("drop", resident, crowded or holders))
                ):
                    room[dropped_from] += size
            elif crowded:
                roomy = {worker for worker in running if room[worker] >= size}
                if roomy and (target := (yield Suggestion("replicate", resident, roomy))):
                    moves += 1
                    room[target] -= size
                    room[crowded.pop()] += size  # The next round drops this worker's copy.


def capacity_of(worker: WorkerState) -> int:
    return int(worker.extra["opwire"]["max_resident_bytes"])


def fullness(worker: WorkerState) -> float:
    return float(worker.nbytes / capacity_of(worker))
