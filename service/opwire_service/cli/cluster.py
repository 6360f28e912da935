"""The commands that start a cluster's other processes. `opwire serve --cluster` is its gateway."""

import asyncio
from typing import Annotated

import typer

from opwire.errors import Naming
from opwire.extras import needs_extra
from opwire_service import logs
from opwire_service.config import capacity
from opwire_service.config.addresses import checked_interface, checked_scheduler
from opwire_service.config.settings import WorkerSettings

_Child = Annotated[bool, typer.Option("--end-with-stdin", hidden=True)]


def scheduler(
    host: Annotated[str, typer.Option(help="The one address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8786,
    is_child: _Child = False,
) -> None:
    """Start a cluster's scheduler, and print its address.

    Whoever can reach it can run any code on the cluster, so keep it on a private network.
    """
    with Naming("--host"):
        checked_interface(host)
    _prepare(is_child)
    from opwire_service.cluster.scheduler import serve

    asyncio.run(serve(host, port))


def worker(
    address: Annotated[str, typer.Argument(help="The scheduler's, such as tcp://host:8786.")],
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    memory_bytes: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The host's memory that it may use. By default, all."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="Where to listen. By default, the address that faces the scheduler."),
    ] = None,
    is_child: _Child = False,
) -> None:
    """Start a worker on one device, and join a cluster with it."""
    settings = WorkerSettings.load(device=device, worker_memory_bytes=memory_bytes)
    with Naming("ADDRESS"):
        address = checked_scheduler(address)
    with Naming("--host"):
        host = host and checked_interface(host)
    _prepare(is_child)
    from opwire_service.cluster.worker import serve
    from opwire_service.execution.executor import Executor

    memory = settings.worker_memory_bytes or capacity.host_bytes()
    asyncio.run(serve(address, host, Executor.open(settings, memory=memory), memory))


def _prepare(is_child: bool) -> None:
    logs.start()
    with needs_extra("cluster"):
        from opwire_service.cluster import lifetime
    lifetime.quieten_dask()
    if is_child:
        lifetime.end_with_stdin()
