"""Every use of Dask's private API. This is why its version is pinned, and each use has a test.

The other modules use only its public API, plugins and handlers, and read the scheduler's state.
"""

import asyncio
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dask.utils import key_split
from distributed import Client, Future, Scheduler, Worker
from distributed.comm import Comm, get_address_host
from distributed.comm.tcp import TLSBackend, TLSListener
from distributed.scheduler import TaskState, WorkerState
from distributed.utils_comm import gather_from_workers
from tornado.ioloop import PeriodicCallback

# Dask batches messages for up to 10 ms, which suits large task graphs but not single calls.
_BATCH_SECONDS = 0.0002
_MESSAGES_PER_TURN = 100
_MAX_HANDSHAKES = 256


# Turning off Dask's default behaviour


class WithoutHttp:
    """A mixin. Even with no dashboard, Dask would serve HTTP on every interface."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


def stop_http(scheduler: Scheduler) -> None:
    """`dask scheduler` serves its dashboard, logs and workers' addresses to anyone."""
    if server := scheduler.services.pop("dashboard", None):
        server.stop()


async def stop_extensions(scheduler: Scheduler) -> None:
    # The spans extension keeps a record of every task for ever. Our workers start without it.
    scheduler.extensions.pop("spans", None)
    scheduler.extensions["amm"].stop()  # The active memory manager would drop replicas.
    if stealing := scheduler.extensions.get("stealing"):
        await stealing.stop()  # Work stealing would move a task away from its inputs.


def forget_old_keys(node: Any) -> None:
    """Keep clearing Dask's cache of 100,000 parsed keys, since ours never repeat."""
    sweep = node.periodic_callbacks["opwire-keys"] = PeriodicCallback(key_split.cache_clear, 1000)
    sweep.start()


def filter_workers(scheduler: Scheduler, rejection: Callable[[dict[str, Any]], str | None]) -> None:
    """Refuse a worker before it joins, if `rejection` returns a reason for its startup info."""
    admit = scheduler.handlers["register-worker"]

    async def register(comm: Comm, **info: Any) -> None:
        if message := rejection(info["extra"]):
            await comm.write({"status": "error", "message": message, "time": time.time()})
        else:
            await admit(comm, **info)

    scheduler.handlers["register-worker"] = register


def set_placement(scheduler: Scheduler, choose: Callable[[TaskState], WorkerState | None]) -> None:
    """Replace Dask's choice of worker, which sees only the inputs' holders, or ignores inputs."""
    scheduler.rootish_tg_threshold = 0
    scheduler.decide_worker_non_rootish = choose


async def remove_worker(scheduler: Scheduler, address: str, reason: str) -> None:
    """Remove a worker and tell it why, which Dask's own method does not."""
    scheduler.worker_send(address, {"op": "close", "reason": reason})
    abort_calls(scheduler, address)
    await scheduler.remove_worker(address, stimulus_id=reason, close=False)


# Data that no task computed, and that Dask therefore never recomputes


def store(worker: Worker, values: dict[str, Any]) -> dict[str, int]:
    """Put values on a worker, and return their sizes. Call `adopt` to tell the scheduler."""
    return dict(worker.update_data(values)["nbytes"])


def adopt(scheduler: Scheduler, address: str, sizes: Mapping[str, int], client: str) -> None:
    """Register stored values with the scheduler, as if the client had scattered them."""
    scheduler.update_data(who_has={key: [address] for key in sizes}, nbytes=sizes, client=client)


def disown(scheduler: Scheduler, keys: Sequence[str], client: str) -> None:
    if client in scheduler.clients:
        scheduler.client_releases_keys(keys, client)


def handle_of(client: Client, key: str) -> Future:
    """A future for data that was adopted for this client."""
    return Future(key, client)


async def copy(scheduler: Scheduler, keys: Sequence[str], source: str, target: str) -> None:
    """Copy data between workers. Dask's `replicate` holds a global lock while a worker hangs."""
    await scheduler.gather_on_worker(target, {key: [source] for key in keys})
    # If they were lost or released on the way, the target has copies that nothing would free.
    if (forgotten := [k for k in keys if k not in scheduler.tasks]) and target in scheduler.workers:
        scheduler.worker_send(target, {"op": "free-keys", "keys": forgotten, "stimulus_id": "copy"})


async def fetch(client: Client, key: str, address: str) -> Any:
    """Fetch a result from one worker, or return None. `gather` would wait to recompute it."""
    fetched, *_ = await gather_from_workers({key: [address]}, client.rpc)
    return fetched.get(key)


# Connections


class _Listener(TLSListener):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._unfinished: dict[Any, None] = {}

    async def _prepare_stream(self, stream: Any, address: str) -> Any:
        if len(self._unfinished) >= _MAX_HANDSHAKES:
            oldest = next(iter(self._unfinished))
            del self._unfinished[oldest]
            oldest.close()
        self._unfinished[stream] = None
        try:
            return await super()._prepare_stream(stream, address)
        finally:
            self._unfinished.pop(stream, None)


def limit_handshakes() -> None:
    """Limit unfinished TLS handshakes, which never time out and could use every descriptor."""
    TLSBackend._listener_class = _Listener


def abort_calls(node: Client | Scheduler, address: str) -> None:
    """Abort every call to a worker. Dask would wait for a frozen one to read what was sent."""
    for comm in list(node.rpc.occupied.get(address, ())):
        comm.abort()
    node.rpc.remove(address)


def stream_of(node: Client | Worker) -> Any:
    """The stream to the scheduler. Only it reveals a reconnection, which loses every future."""
    return node.scheduler_comm if isinstance(node, Client) else node.batched_stream


def stream_to(scheduler: Scheduler, peer: str) -> Any:
    """The stream to a worker's address or a client's id, or None once that peer has left."""
    return scheduler.stream_comms.get(peer) or scheduler.client_comms.get(peer)


def disable_batching(stream: Any) -> None:
    if stream is not None:
        stream.interval = _BATCH_SECONDS


def yield_while_freeing(node: Scheduler | Worker) -> None:
    """Let heartbeats through while many keys are freed. Dask would handle all the keys first."""
    op = "client-releases-keys" if isinstance(node, Scheduler) else "free-keys"
    free, count = node.stream_handlers[op], itertools.count(1)

    async def in_turns(**message: Any) -> None:
        free(**message)
        if next(count) % _MESSAGES_PER_TURN == 0:
            await asyncio.sleep(0)

    node.stream_handlers[op] = in_turns


def is_open(stream: Any) -> bool:
    return stream is not None and not stream.comm.closed()


def own_host(client: Client) -> str:
    """The address by which this machine reaches the scheduler."""
    return str(get_address_host(stream_of(client).comm.local_address))
