"""opwire's plugin in the Dask scheduler. The first gateway or worker to connect installs it."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any

from distributed import Scheduler, SchedulerPlugin
from distributed.active_memory_manager import ActiveMemoryManagerExtension
from distributed.scheduler import TaskState, WorkerState
from tornado.ioloop import PeriodicCallback

import opwire
from opwire_service.cluster import dask_internals
from opwire_service.cluster.replication import ReplicationPolicy, fullness

logger = logging.getLogger("opwire")

LIGHT, HEAVY = "light", "heavy"
"""Prefixes of task keys. Dask learns the typical duration of each prefix."""
SILENT_SECONDS = 10
"""A worker that sends no heartbeat for this long is removed, unless `worker-ttl` is set."""
_DASK_DEFAULT_TTL = 300
_TICK_SECONDS = 1
_DEATHS_PER_TASK = 2  # A task that crashes its worker must not crash them all.


class PlacementPlugin(SchedulerPlugin):  # type: ignore[misc]
    name, idempotent = "opwire", True

    async def start(self, scheduler: Scheduler) -> None:
        if "opwire_members" in scheduler.handlers:  # Another copy of the plugin got here first.
            return
        self._scheduler, self._copies = scheduler, ReplicationPolicy(scheduler)
        ttl = scheduler.worker_ttl or math.inf
        self._ttl = SILENT_SECONDS if ttl == _DASK_DEFAULT_TTL else ttl
        self._last_tick = self._awake_since = time.time()
        for handler in (self.members, self.pick_worker, self.finish_task):
            scheduler.handlers[f"opwire_{handler.__name__}"] = handler
        scheduler.add_plugin(self)
        scheduler.allowed_failures = _DEATHS_PER_TASK
        dask_internals.stop_http(scheduler)
        dask_internals.forget_old_keys(scheduler)
        dask_internals.yield_while_freeing(scheduler)
        dask_internals.filter_workers(scheduler, _rejection)
        dask_internals.set_placement(scheduler, self._choose)
        ActiveMemoryManagerExtension(
            scheduler, {self._copies}, measure="managed", register=False, start=True, interval=1
        )
        watch = PeriodicCallback(self._remove_silent_workers, 1000 * _TICK_SECONDS)
        scheduler.periodic_callbacks[self.name] = watch
        watch.start()
        await dask_internals.stop_extensions(scheduler)
        for worker in list(scheduler.workers.values()):
            if message := _rejection(worker.extra):
                await self._remove(worker, message)

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        dask_internals.disable_batching(dask_internals.stream_to(scheduler, worker))

    def members(self, client: str) -> dict[str, Any]:
        dask_internals.disable_batching(dask_internals.stream_to(self._scheduler, client))
        workers = [
            {"address": worker.address, "pid": worker.pid, "resident_bytes": worker.nbytes}
            | {"memory": worker.metrics["opwire_memory"]}
            | {"takes_work": worker in self._scheduler.running}
            | worker.extra["opwire"]
            for worker in self._scheduler.workers.values()
            if not _rejection(worker.extra)
        ]
        return {"version": opwire.__version__, "workers": workers}

    def pick_worker(self, keys: Sequence[str], turn: int) -> str | None:
        """The worker to send a payload to, when it is too large to go through the scheduler.

        A batch asks for all its payloads before any occupies a worker, so `turn` spreads them out.
        """
        tasks, running = self._scheduler.tasks, self._scheduler.running
        workers = self._soonest_first([tasks[key] for key in keys if key in tasks], running)
        return str(workers[turn % len(workers)].address) if workers else None

    async def finish_task(self, key: str, copies: int, client: str) -> dict[str, Any] | None:
        """Turn a finished task's kept outputs into residents. None if a worker died meanwhile.

        They become plain data, as if the client had scattered them, so Dask keeps no history of
        them.
        """
        scheduler = self._scheduler
        if (task := scheduler.tasks.get(key)) is None or not task.who_has:
            return None
        self._copies.note_use(task)
        worker = next(iter(task.who_has))
        if not copies:
            return {"address": worker.address, "reply_bytes": task.nbytes, "keys": ()}
        try:
            split = await scheduler.rpc(worker.address).opwire_split_result(key=key)
        except OSError:
            return None
        if split is None or worker.address not in scheduler.workers:
            return None
        dask_internals.adopt(scheduler, worker.address, split["sizes"], client)
        keys = list(split["sizes"])
        is_held = not keys or await self._copies.make(keys, worker, copies)
        if not is_held or dask_internals.stream_to(scheduler, client) is None:
            dask_internals.disown(scheduler, keys, client)
            return None
        return {"address": worker.address, "reply_bytes": split["reply_bytes"], "keys": keys}

    def _choose(self, task: TaskState) -> WorkerState | None:
        """Light work stays with its inputs, since it can run beside heavy work."""
        running = self._scheduler.running
        holders = {worker for needed in task.dependencies for worker in needed.who_has} & running
        is_light = holders and task.key.startswith(LIGHT)
        workers = self._soonest_first(list(task.dependencies), holders if is_light else running)
        return workers[0] if workers else None

    def _soonest_first(
        self, inputs: Sequence[TaskState], among: set[WorkerState]
    ) -> list[WorkerState]:
        """Sort workers by when they could start. A task uses all of a worker's cores."""

        def start_time(worker: WorkerState) -> tuple[float, float]:
            missing = sum([given.nbytes for given in inputs if given not in worker.has_what])
            return worker.occupancy + missing / self._scheduler.bandwidth, fullness(worker)

        return sorted([w for w in among if not _rejection(w.extra)], key=start_time)

    async def _remove_silent_workers(self) -> None:
        """Runs every second. Dask's own check runs only once in each `worker-ttl`."""
        now = time.time()
        if now - self._last_tick > 2 * _TICK_SECONDS:  # The scheduler itself was stalled.
            self._awake_since = now
        self._last_tick = now
        for worker in list(self._scheduler.workers.values()):
            if now - max(worker.last_seen, self._awake_since) > self._ttl:
                await self._remove(worker, f"it has been silent for {self._ttl:g} seconds")

    async def _remove(self, worker: WorkerState, reason: str) -> None:
        logger.warning("Removing the worker at %s: %s", worker.address, reason)
        await dask_internals.remove_worker(self._scheduler, worker.address, reason)


def _rejection(extra: dict[str, Any]) -> str | None:
    if "opwire" not in extra:
        return "this scheduler takes only workers that `opwire worker` has started"
    return version_mismatch("worker", extra["opwire"]["version"], opwire.__version__)


def version_mismatch(who: str, own: str, theirs: str) -> str | None:
    if own == theirs:
        return None
    return f"the {who} has opwire {own}, and the scheduler {theirs}; they must be the same"
