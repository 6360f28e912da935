"""Every use of Dask's internals. They are why its version is pinned, and each has a test."""

import time
from collections.abc import Callable
from typing import Any

from dask.utils import key_split
from distributed import Client, Scheduler
from distributed.comm import Comm, get_address_host
from distributed.scheduler import TaskState, WorkerState
from tornado.ioloop import PeriodicCallback

# Dask gathers messages for up to 10 ms, which suits graphs of many tasks, and not calls.
_GATHERING_SECONDS = 0.0002


class WithoutHttp:
    """Even with no dashboard, a scheduler and a worker serve HTTP, on every interface."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


def drop_spans(scheduler: Scheduler) -> None:
    """The extension keeps a record of each task for ever. Our workers start without theirs."""
    scheduler.extensions.pop("spans", None)


def forget_old_keys(node: Any) -> None:
    """Dask remembers how it split the last 100,000 keys, and none of ours comes twice."""
    sweep = node.periodic_callbacks["opwire-keys"] = PeriodicCallback(key_split.cache_clear, 1000)
    sweep.start()


def vet_workers(scheduler: Scheduler, objection: Callable[[dict[str, Any]], str | None]) -> None:
    """Turn a worker away, by what it says of itself, before it can be given work."""
    admit = scheduler.handlers["register-worker"]

    async def vet(comm: Comm, **introduction: Any) -> None:
        if message := objection(introduction["extra"]):
            await comm.write({"status": "error", "message": message, "time": time.time()})
        else:
            await admit(comm, **introduction)

    scheduler.handlers["register-worker"] = vet


def place_by(scheduler: Scheduler, choose: Callable[[TaskState], WorkerState | None]) -> None:
    """By itself, Dask looks only at workers that hold an input, or in a crowd of tasks at none."""
    scheduler.rootish_tg_threshold = 0
    scheduler.decide_worker_non_rootish = choose


def send_at_once(stream: Any) -> None:
    stream.interval = _GATHERING_SECONDS


def stream_of(client: Client) -> Any:
    """Dask reconnects in silence, though every future is then lost. Only this stream tells."""
    return client.scheduler_comm


def is_open(stream: Any) -> bool:
    return not stream.comm.closed()


def own_host(client: Client) -> str:
    """The address by which this machine reaches the scheduler."""
    return str(get_address_host(stream_of(client).comm.local_address))
