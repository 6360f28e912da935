"""The gateway's executor, which sends each job to a worker."""

import asyncio
import logging
from collections.abc import Coroutine, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from opwire import OpwireError, UnavailableError
from opwire_kernels import pool
from opwire_service.cluster import process
from opwire_service.cluster.connection import SchedulerConnection, WorkerInfo
from opwire_service.cluster.delivery import deliver
from opwire_service.cluster.keys import ClusterKeys
from opwire_service.cluster.local import LocalCluster
from opwire_service.cluster.request import ClusterRequest
from opwire_service.config import capacity
from opwire_service.config.limits import Limits
from opwire_service.config.settings import ServerSettings
from opwire_service.runtime.jobs import Job, Memory, Report
from opwire_service.runtime.reservation import Reservation
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import WORKERS, AsyncDispatcher, Dispatcher

logger = logging.getLogger("opwire")

T = TypeVar("T")

_PAUSE_SECONDS = 0.05
# An attempt fails only when a worker or a connection does, so this many mean a lasting fault.
_ATTEMPTS = 10
_ADVICE = "Check that the gateway and the workers can all reach each other."
_SHOWN = ("address", "pid", "device", "backend", "resident_bytes", "max_resident_bytes")
# Dask reports a dead worker's lost data separately from its death, within about this long.
_SECONDS_TO_LEARN_OF_LOSSES = 1


class Cluster:
    """The `Executor` for a cluster."""

    def __init__(self, settings: ServerSettings, tenants: int, dispatcher: AsyncDispatcher) -> None:
        process.configure_dask()
        self._settings, self._tenants, self._queue = settings, tenants, dispatcher.compute_queue
        self.limits: Limits = capacity.fit(settings, 0, tenants)
        self.failure: OpwireError | None = None
        self.concurrency, self.losses = WORKERS, 0
        self._connection = SchedulerConnection(self._workers_changed)
        folder = settings.cluster_keys
        keys = ClusterKeys.read(folder) if folder else ClusterKeys.make()
        self._security = keys.security()
        self._local = LocalCluster(settings, keys) if isinstance(settings.cluster, int) else None
        self._has_workers = False
        self._room = self._room_on_one = 0
        """Bytes for residents: the highest total that the workers have had, and one worker's."""
        self._background: list[asyncio.Task[None]] = []

    @property
    def not_ready_reason(self) -> str | None:
        if self._connection.client is None:
            return "there is no connection to the scheduler"
        return None if self._has_workers else "the workers have not joined yet"

    def memory(self) -> Memory:
        """The workers' memory, as of their last heartbeats."""
        each = [member["memory"] for member in self._connection.members]
        pooled = pool.idle_bytes() + sum(pooled for pooled, _ in each)
        return Memory(pooled, sum(live for _, live in each))

    async def start(self) -> None:
        find = self._local.address if self._local else self._given_address
        loops = [self._connection.maintain(find, self._security)]
        for loop in [*loops, *([self._local.supervise()] if self._local else [])]:
            self._background.append(task := asyncio.create_task(loop))
            task.add_done_callback(self._fail)
        while self.not_ready_reason:
            await asyncio.sleep(_PAUSE_SECONDS)

    async def stop(self) -> None:
        for task in self._background:
            task.cancel()
            await asyncio.wait([task])

    async def describe(self) -> dict[str, Any]:
        await self._connection.refresh()
        members = self._connection.members
        devices = ", ".join(sorted({member["device"] for member in members}))
        return {
            "device": devices or "none",
            "backend": f"a cluster of {len(members)} worker(s)",
            "copies": self._settings.copies,
            "workers": [{field: member[field] for field in _SHOWN} for member in members],
        }

    async def submit(
        self, jobs: Sequence[Job | OpwireError], dispatcher: Dispatcher, reservation: Reservation
    ) -> Report:
        request = ClusterRequest(jobs, dispatcher, reservation)
        await self._wait_for_workers(request)
        await request.offload(partial(request.admit, self._room_on_one))
        for attempt in range(1, _ATTEMPTS + 1):
            if request.pending:
                async with self._queue.turn(reservation.context):
                    await self._attempt(request)
            if not request.pending:
                return Report(request.outcomes, request.compute_seconds)
            await asyncio.sleep(attempt * _PAUSE_SECONDS)
            await self._wait_for_workers(request)
        logger.error("Request %s was lost %d times. %s", reservation.context.id, _ATTEMPTS, _ADVICE)
        raise UnavailableError(f"the cluster has lost this request {_ATTEMPTS} times in a row")

    async def _attempt(self, request: ClusterRequest) -> None:
        limits = {
            "max_memory_bytes": request.reservation.max_bytes,
            "max_gpu_flops": self.limits.max_gpu_flops,
        }
        workers = max(len(self._connection.members), 1)
        payloads = await request.offload(partial(request.pack, limits, workers))
        if payloads and (client := self._connection.client):
            copies, admit = self._settings.copies, request.reservation.acquire_reply
            deliveries = (deliver(client, *payload, copies, admit) for payload in payloads.items())
            delivered = await _cancellable(
                request.reservation.context, _gather_or_cancel(deliveries)
            )
            await request.offload(
                partial(request.unpack, list(zip(payloads, delivered, strict=True)))
            )

    async def _wait_for_workers(self, request: ClusterRequest) -> None:
        needed = self._settings.copies if request.writes else 1
        connection = self._connection
        while connection.client is None or connection.running < needed:
            request.reservation.context.check()
            await request.offload(request.fail_lost_jobs)
            if not request.pending:
                return
            if connection.client is None:
                raise UnavailableError(self.not_ready_reason)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _given_address(self) -> str:
        return str(self._settings.cluster)

    def _workers_changed(self, members: list[WorkerInfo], gone: list[WorkerInfo]) -> None:
        logger.info("The cluster has %d worker(s)", len(members))
        expected = self._local.size if self._local else 1
        self._has_workers = len(members) >= (1 if self._has_workers else expected)
        self.concurrency = WORKERS * max(len(members), 1)
        self._queue.resize(self.concurrency)
        if members:
            self._fit_limits(members)
        if gone:
            asyncio.get_running_loop().call_later(_SECONDS_TO_LEARN_OF_LOSSES, self._count_loss)
        if self._local:
            self._local.has_worked |= self._has_workers
            for member in gone:
                self._local.end(member["pid"])

    def _fit_limits(self, members: list[WorkerInfo]) -> None:
        """The total never shrinks when a worker dies, or replacing a resident could be refused."""
        shares = [member["max_resident_bytes"] for member in members]
        self._room = max(self._room, sum(shares) // self._settings.copies)
        work = min(member["max_memory_bytes"] for member in members)
        capacity.refit(self.limits, self._settings, work, self._room, self._tenants)
        self._room_on_one = max(min(shares), self.limits.max_memory_bytes)

    def _count_loss(self) -> None:
        self.losses += 1

    def _fail(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            error = task.exception()
            bug = None if isinstance(error, OpwireError) else error
            logger.error("The cluster has failed: %s", error, exc_info=bug)
            # The probes show this to anyone, and the cause may hold the cluster's addresses.
            self.failure = UnavailableError("the cluster has failed; the server's log says why")


# These two functions drop their tasks before they raise. Otherwise the error's traceback would form
# a cycle, which keeps the request's data on the workers until the next garbage collection.


async def _gather_or_cancel(steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but the first error cancels the other steps."""
    tasks = list(map(asyncio.create_task, steps))
    try:
        return await asyncio.gather(*tasks)
    finally:
        while tasks:
            tasks.pop().cancel()


async def _cancellable(context: RequestContext, step: Coroutine[Any, Any, T]) -> T:
    task = asyncio.create_task(step)
    context.on_cancel = task.cancel
    if context.error:
        task.cancel()
    try:
        return await task
    except asyncio.CancelledError:
        context.check()
        raise
    finally:
        context.on_cancel = None
        del task
