"""Runs a scheduler and workers on this machine's loopback, and restarts any that exits."""

import asyncio
import json
import logging
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict

from opwire import UnavailableError
from opwire_kernels.devices import one_each
from opwire_kernels.errors import NoDeviceError
from opwire_service.cluster.keys import ClusterKeys
from opwire_service.cluster.process import CANNOT_START
from opwire_service.config import capacity
from opwire_service.config.settings import ServerSettings

logger = logging.getLogger("opwire")

_PASSED_ON = ("max_memory_bytes", "max_total_memory_bytes", "max_total_host_bytes")
_SECONDS_TO_END = _PAUSE_AFTER_A_FAILED_START = 2


class LocalCluster:
    def __init__(self, settings: ServerSettings, keys: ClusterKeys) -> None:
        self.size, self._keys = int(settings.cluster or 0), keys
        try:
            self._devices = one_each(settings.device, self.size)
        except NoDeviceError as reason:
            raise UnavailableError(f"cannot use device {settings.device}: {reason}") from None
        # The gateway takes a share of the memory too.
        memory = settings.worker_memory_bytes or capacity.host_bytes() // (self.size + 1)
        given = {n: getattr(settings, n) for n in _PASSED_ON if n in settings.model_fields_set}
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("OPWIRE_")} | {
            f"OPWIRE_{name.upper()}": str(int(value))
            for name, value in (given | {"worker_memory_bytes": memory}).items()
        }
        self.has_worked = False
        """Whether the cluster was ever ready. Before that, a failed start means bad settings."""
        self._address = ""
        self._has_scheduler = asyncio.Event()
        self._workers: dict[int, Process] = {}

    async def address(self) -> str:
        await self._has_scheduler.wait()
        return self._address

    async def supervise(self) -> None:
        while True:
            async with self._running("scheduler", "--port", "0") as scheduler:
                assert scheduler.stdout
                if address := (await scheduler.stdout.readline()).decode().strip():
                    await self._serve(scheduler, address)
                await self._ended(scheduler, "scheduler")

    def end(self, pid: int) -> None:
        """Kill a worker that the scheduler has removed. A frozen one would never exit."""
        for process in self._workers.values():
            if process.pid == pid:
                with suppress(ProcessLookupError):
                    process.kill()

    async def _serve(self, scheduler: Process, address: str) -> None:
        self._address = address
        self._has_scheduler.set()
        tasks = [asyncio.create_task(self._keep_worker(index)) for index in range(self.size)]
        tasks.append(asyncio.create_task(scheduler.wait()))
        try:
            await next(iter(asyncio.as_completed(tasks)))
        finally:
            self._has_scheduler.clear()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _keep_worker(self, index: int) -> int:
        args = "worker", self._address, "--device", self._devices[index]
        while True:
            async with self._running(*args) as self._workers[index]:
                self._pin(self._workers[index], index)
                await self._ended(self._workers[index], "worker")

    def _pin(self, worker: Process, index: int) -> None:
        """Pin a worker to its cores. Equal counts make BLAS give the same bits on every worker."""
        if hasattr(os, "sched_setaffinity"):
            cores = sorted(os.sched_getaffinity(0))
            each = max(len(cores) // self.size, 1)
            start = index * each % len(cores)
            os.sched_setaffinity(worker.pid, cores[start : start + each])

    async def _ended(self, process: Process, role: str) -> None:
        status = await process.wait()
        if status == CANNOT_START and not self.has_worked:
            raise UnavailableError(f"a local {role} cannot start; its reason is in the log")
        logger.warning("The %s %d ended with %d; starting another", role, process.pid, status)
        await asyncio.sleep(_PAUSE_AFTER_A_FAILED_START if status == CANNOT_START else 0)

    @asynccontextmanager
    async def _running(self, *args: str) -> AsyncIterator[Process]:
        """Run a child in its own session, so that Ctrl-C lets the gateway finish its work first."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "opwire_service", *args, "--child"),
            stdin=PIPE,
            stdout=PIPE if args[0] == "scheduler" else None,
            env=self._environment,
            start_new_session=True,
        )
        assert process.stdin
        try:
            process.stdin.write(json.dumps(asdict(self._keys)).encode() + b"\n")
            yield process
        finally:
            process.stdin.close()
            with suppress(TimeoutError):
                # Python 3.11's `wait_for` drops a cancellation that comes as the process ends.
                async with asyncio.timeout(_SECONDS_TO_END):
                    await process.wait()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
