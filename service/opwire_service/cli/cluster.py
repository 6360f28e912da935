"""The commands for a cluster's keys and processes. `opwire serve --cluster` is its gateway."""

import asyncio
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opwire import InvalidArgumentError
from opwire.core.errors import Naming
from opwire.core.extras import needs_extra
from opwire_service import logs
from opwire_service.config import capacity
from opwire_service.config.addresses import checked_interface, checked_scheduler
from opwire_service.config.settings import NEEDS_CLUSTER_KEYS, WorkerSettings

if TYPE_CHECKING:
    from distributed import Security

_Keys = Annotated[
    Path | None,
    typer.Option(
        "--cluster-keys",
        metavar="FOLDER",
        envvar="OPWIRE_CLUSTER_KEYS",
        help="The folder that `opwire cluster-keys` made. Required.",
    ),
]
# For a local cluster's processes: read the keys from standard input, and exit when it closes.
_Child = Annotated[bool, typer.Option("--child", hidden=True)]


def cluster_keys(folder: Annotated[Path, typer.Argument(metavar="FOLDER")]) -> None:
    """Make the keys for a cluster of several machines, unless the folder has them already.

    Whoever has them can run any code on the cluster, so copy them to its machines only.
    """
    with needs_extra("cluster"):
        from opwire_service.cluster.keys import FILES, ClusterKeys
    if any((folder / name).exists() for name in FILES.values()):
        ClusterKeys.read(folder)
        typer.echo(f"{folder} has cluster keys already, and they are unchanged.")
    else:
        ClusterKeys.make().write(folder)
        typer.echo(f"Made cluster keys. Give each process --cluster-keys {folder}, or a copy.")


def scheduler(
    host: Annotated[str, typer.Option(help="The one address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8786,
    keys: _Keys = None,
    is_child: _Child = False,
) -> None:
    """Start a cluster's scheduler, and print its address."""
    with Naming("--host"):
        checked_interface(host)
    security = _prepare(keys, is_child)
    from opwire_service.cluster.scheduler import serve

    asyncio.run(serve(host, port, security))


def worker(
    address: Annotated[str, typer.Argument(help="The scheduler's, such as tls://host:8786.")],
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    memory_bytes: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The host's memory that it may use. By default, all."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="Where to listen. By default, the address that faces the scheduler."),
    ] = None,
    keys: _Keys = None,
    is_child: _Child = False,
) -> None:
    """Start a worker on one device, and join a cluster with it."""
    settings = WorkerSettings.load(device=device, worker_memory_bytes=memory_bytes)
    with Naming("ADDRESS"):
        address = checked_scheduler(address)
    with Naming("--host"):
        host = host and checked_interface(host)
    security = _prepare(keys, is_child)
    from opwire_service.cluster.worker import serve
    from opwire_service.runtime.executor import LocalExecutor

    memory = settings.worker_memory_bytes or capacity.host_bytes()
    asyncio.run(serve(address, security, host, LocalExecutor.open(settings, memory=memory), memory))


def _prepare(folder: Path | None, is_child: bool) -> "Security":
    logs.start()
    with needs_extra("cluster"):
        from opwire_service.cluster import dask_internals, process
        from opwire_service.cluster.keys import ClusterKeys
    process.configure_dask()
    dask_internals.limit_handshakes()
    if is_child:
        keys = ClusterKeys(**json.loads(sys.stdin.readline()))
        process.end_with_stdin()
    elif folder:
        keys = ClusterKeys.read(folder)
    else:
        raise InvalidArgumentError(NEEDS_CLUSTER_KEYS)
    return keys.security()
