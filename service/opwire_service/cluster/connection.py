"""Connects to the Dask scheduler, and tracks the workers that it reports."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias

from distributed import Client, Security

import opwire
from opwire import UnavailableError
from opwire_service.cluster import dask_internals
from opwire_service.cluster.placement import PlacementPlugin, version_mismatch

logger = logging.getLogger("opwire")

WorkerInfo: TypeAlias = dict[str, Any]

_TIMEOUT_SECONDS = 5
_POLL_SECONDS = 0.25


@asynccontextmanager
async def connect(
    find: Callable[[], Awaitable[str]], security: Security, who: str
) -> AsyncIterator[Client]:
    """A Dask client. Keeps trying until a scheduler answers at the address that `find` returns."""
    last_error = ""
    while True:
        address = await find()
        client = Client(
            address,
            security=security,
            asynchronous=True,
            set_as_default=False,
            timeout=_TIMEOUT_SECONDS,
        )
        try:
            await _handshake(client, who)
        except OSError as error:
            if isinstance(error.__cause__, ssl.SSLCertVerificationError):
                raise UnavailableError(
                    f"the scheduler at {address} does not match this {who}'s --cluster-keys: "
                    f"{error.__cause__.verify_message}"
                ) from None
            if last_error != (last_error := str(error.__cause__ or error)):
                logger.warning("Waiting for the scheduler at %s: %s", address, last_error)
            await asyncio.sleep(_POLL_SECONDS)
        else:
            yield client
            return
        finally:
            with suppress(OSError):
                await client.close(timeout=1)


async def _handshake(client: Client, who: str) -> None:
    try:
        await client
        await client.register_plugin(PlacementPlugin())
    except ImportError as error:
        raise UnavailableError(
            f"the scheduler needs opwire's cluster extra installed beside it ({error})"
        ) from None
    theirs = (await client.scheduler.opwire_members(client=client.id))["version"]
    if mismatch := version_mismatch(who, opwire.__version__, theirs):
        raise UnavailableError(mismatch)


class SchedulerConnection:
    """The gateway's connection to the Dask scheduler. Reconnects when it drops."""

    def __init__(self, on_change: Callable[[list[WorkerInfo], list[WorkerInfo]], None]) -> None:
        self._on_change = on_change
        """Called with the current workers, and with those that have just left."""
        self.client: Client | None = None
        """None while no scheduler answers."""
        self.members: list[WorkerInfo] = []
        self._polling = asyncio.Lock()  # Keeps an older answer from overwriting a newer one.

    @property
    def running(self) -> int:
        """How many workers take new tasks. One that is retiring does not."""
        return sum(member["takes_work"] for member in self.members)

    async def maintain(self, find: Callable[[], Awaitable[str]], security: Security) -> None:
        while True:
            async with connect(find, security, "gateway") as client:
                dask_internals.disable_batching(stream := dask_internals.stream_of(client))
                while dask_internals.is_open(stream):
                    async with self._polling:
                        await self._poll(client)
                    await asyncio.sleep(_POLL_SECONDS)
                async with self._polling:
                    self.client = None
                    self._update(client, [])
            logger.error("The scheduler is lost, and every resident tensor with it")

    async def refresh(self) -> None:
        async with self._polling:
            if self.client:
                await self._poll(self.client)

    async def _poll(self, client: Client) -> None:
        """Refresh the workers. On a timeout they are kept, since the scheduler may only be slow."""
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                answer = await client.scheduler.opwire_members(client=client.id)
        except OSError:
            answer = None
        self.client = client if answer else None
        if answer:
            self._update(client, list(answer["workers"]))

    def _update(self, client: Client, members: list[WorkerInfo]) -> None:
        before = {member["address"]: member for member in self.members}
        gone = before.keys() - {member["address"] for member in members}
        for address in gone:  # A transfer to a frozen worker would otherwise never end.
            dask_internals.abort_calls(client, address)
        self.members = members
        if gone or len(members) != len(before):
            self._on_change(members, [before[address] for address in gone])
