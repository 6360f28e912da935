"""How many workers hold each resident, and which. Dask makes the transfers."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from distributed import Scheduler
from distributed.active_memory_manager import ActiveMemoryManagerPolicy, Suggestion
from distributed.scheduler import TaskState, WorkerState

# A copy that a task brought along stays this long after its last use, in case more such follow.
SPARE_COPY_SECONDS = 10


@dataclass(slots=True)
class _Wish:
    copies: int
    last_used: float = field(default_factory=monotonic)


class Copies(ActiveMemoryManagerPolicy):  # type: ignore[misc]
    """In place of Dask's own policy, which would drop every second copy."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._wishes: dict[TaskState, _Wish] = {}

    async def make(self, residents: Sequence[TaskState], copies: int) -> bool:
        """Copy new residents, which are all on one worker. False if the cluster is too small."""
        scheduler = self._scheduler
        holders = set(residents[0].who_has)
        sources = {resident.key: [holder.address for holder in holders] for resident in residents}
        others = sorted(scheduler.running - holders, key=fullness)[: copies - 1]
        await asyncio.gather(*[scheduler.gather_on_worker(w.address, sources) for w in others])
        if any(len(resident.who_has or ()) < copies for resident in residents):
            return False
        self._wishes.update({resident: _Wish(copies) for resident in residents})
        return True

    def note_use(self, task: TaskState) -> None:
        for resident in task.dependencies:
            if wish := self._wishes.get(resident):
                wish.last_used = monotonic()

    def run(self) -> Any:
        """Restore lost copies, drop spare ones, and move residents off crowded workers."""
        running, stale = self._scheduler.running, monotonic() - SPARE_COPY_SECONDS
        room = {worker: share_of(worker) - worker.nbytes for worker in running}
        self._wishes = {key: wish for key, wish in self._wishes.items() if key.who_has}
        for resident, wish in self._wishes.items():
            holders, size = resident.who_has & running, resident.nbytes
            crowded = {worker for worker in holders if room[worker] < 0}
            if len(holders) < wish.copies:
                for _ in range(wish.copies - len(holders)):
                    yield Suggestion("replicate", resident)
            elif len(holders) > wish.copies:
                is_spare = crowded or wish.last_used < stale
                if is_spare and (left := (yield Suggestion("drop", resident, crowded or holders))):
                    room[left] += size
            elif crowded:
                roomy = {worker for worker in running if room[worker] >= size}
                if taker := (yield Suggestion("replicate", resident, roomy)):
                    room[taker] -= size
                    room[crowded.pop()] += size  # Its copy is a spare one by the next round.


def share_of(worker: WorkerState) -> int:
    return int(worker.extra["opwire"]["max_resident_bytes"])


def fullness(worker: WorkerState) -> float:
    return float(worker.nbytes / share_of(worker))
