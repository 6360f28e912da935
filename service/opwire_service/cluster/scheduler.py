"""`opwire scheduler`: Dask's scheduler, on one address, with mutual TLS and no HTTP server."""

import asyncio
import signal

from distributed import Scheduler, Security

from opwire import UnavailableError
from opwire_service.cluster import dask_internals, process
from opwire_service.cluster.placement import PlacementPlugin


class _Scheduler(dask_internals.WithoutHttp, Scheduler):  # type: ignore[misc]
    pass


async def serve(host: str, port: int, security: Security) -> None:
    scheduler = _Scheduler(host=host, port=port, protocol="tls", security=security, dashboard=False)
    try:
        await scheduler
    except RuntimeError as error:
        raise UnavailableError(f"cannot listen at {host}:{port}: {error.__cause__}") from None
    await PlacementPlugin().start(scheduler)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, process.end, 0)
    print(scheduler.address, flush=True)
    await scheduler.finished()
