"""`opwire worker`: an executor on one device, inside a Dask worker."""

import asyncio
import gc
import logging
import signal
from pathlib import Path
from typing import Any

import dask
from distributed import Security, Worker, WorkerPlugin
from distributed.spill import SpillBuffer

import opwire
from opwire import UnavailableError
from opwire_service.cluster import dask_internals, process
from opwire_service.cluster.connection import connect
from opwire_service.cluster.tasks import BATCH_SLOTS, Result, WorkerRuntime
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.scheduling.dispatcher import MAX_THREADS, WORKERS

logger = logging.getLogger("opwire")

# Spill to disk only this far past the worker's share, so that rebalancing gets a chance first.
_SPILL_FROM = 1.2
_SECONDS_TO_JOIN = 60


class _Worker(dask_internals.WithoutHttp, Worker):  # type: ignore[misc]
    async def close(self, *args: Any, reason: str = "", **kwargs: Any) -> None:
        """Exit at once. Dask would first contact the scheduler, which may be unreachable."""
        if self.status.name == "init":
            return
        logger.warning("The worker at %s is ending: %s", self.address, reason)
        process.end(0 if reason == "retired" else process.DISCONNECTED)

    def opwire_split_result(self, key: str) -> dict[str, Any] | None:
        """Give each value that a finished task kept a key of its own."""
        if key not in self.data:  # It has been cancelled, or moved, since the scheduler asked.
            return None
        result: Result = self.data[key]
        name = key.partition("-")[2]
        kept, result.kept = {f"resident-{name}-{n}": held for n, held in enumerate(result.kept)}, []
        self.data[key] = result  # Makes Dask measure its size again.
        return {"sizes": dask_internals.store(self, kept), "reply_bytes": result.reply.nbytes}


class _TaskWatcher(WorkerPlugin):  # type: ignore[misc]
    def transition(self, key: str, start: str, finish: str, **_: Any) -> None:
        runtime = WorkerRuntime.current
        if failure := runtime.executor.failure:  # Exiting makes Dask run the task elsewhere.
            logger.error("Exiting: %s", failure)
            process.end(process.DISCONNECTED)
        if finish == "executing":
            runtime.expect(key)
        elif (start, finish) == ("executing", "released"):
            runtime.cancel(key)


async def serve(
    address: str, security: Security, host: str | None, executor: LocalExecutor, memory: int
) -> None:
    """Compile the kernels, join the cluster, and work until a signal comes."""
    WorkerRuntime(executor)
    await executor.start()
    gc.freeze()

    async def given() -> str:
        return address

    async with connect(given, security, "worker") as client:
        host = host or dask_internals.own_host(client)
    worker = _make_worker(address, security, host, executor, memory)
    process.folders.append(worker.local_directory)
    worker.handlers["opwire_split_result"] = worker.opwire_split_result
    dask_internals.yield_while_freeing(worker)
    dask_internals.disable_batching(dask_internals.stream_of(worker))
    try:
        await worker
    except TimeoutError:
        process.end(process.DISCONNECTED)
    except RuntimeError as error:
        raise UnavailableError(f"the worker cannot join {address}: {error.__cause__}") from None
    dask_internals.forget_old_keys(worker)
    backend = executor.backend
    logger.info(
        "Joined %s from %s, on %s: %s", address, worker.address, backend.name, backend.description
    )
    await _signalled()
    logger.info("Handing the residents over to other workers. A second signal ends at once.")
    retiring = asyncio.create_task(worker.close_gracefully(reason="retired"))
    await asyncio.wait([retiring, asyncio.create_task(_signalled())], return_when="FIRST_COMPLETED")
    process.end(0)


def _make_worker(
    address: str, security: Security, host: str, executor: LocalExecutor, memory: int
) -> _Worker:
    share = int(executor.limits.max_total_resident_bytes)
    startup_info = {
        "version": opwire.__version__,
        "device": executor.backend.name,
        "backend": executor.backend.description,
        "max_resident_bytes": share,
        "max_memory_bytes": int(executor.limits.max_memory_bytes),
    }

    def storage(worker_local_directory: str) -> SpillBuffer:
        return SpillBuffer(str(Path(worker_local_directory, "storage")), int(_SPILL_FROM * share))

    # The executor already makes work wait for memory, and knows beforehand how much it needs.
    dask.config.set({"distributed.worker.memory.pause": False})
    return _Worker(
        address,
        host=host,
        protocol="tls",
        security=security,
        nthreads=MAX_THREADS,  # Requests queue on the gateway, not here.
        resources={BATCH_SLOTS: WORKERS},
        memory_limit=memory,
        data=storage,
        death_timeout=_SECONDS_TO_JOIN,
        extensions={},
        plugins=(_TaskWatcher(),),
        startup_information={"opwire": lambda _: startup_info},
        metrics={
            "opwire_memory": lambda _: [executor.memory().pooled, WorkerRuntime.current.memory.used]
        },
    )


async def _signalled() -> None:
    event = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    await event.wait()
