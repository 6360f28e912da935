"""Sends one task from the gateway to a worker, and fetches its reply."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar

from dask.task_spec import Task, TaskRef
from distributed import Client, Future

from opwire_service.cluster import dask_internals, tasks
from opwire_service.cluster.packing import Packed
from opwire_service.cluster.payloads import Reply, TaskPayload
from opwire_service.cluster.placement import HEAVY, LIGHT
from opwire_service.cluster.splitting import JobGroup

T = TypeVar("T")

_MAX_SCHEDULER_BYTES = 1 << 20  # A larger payload goes straight to a worker.

_unfinished: set[asyncio.Task[Any]] = set()


class Delivered(NamedTuple):
    reply: Packed[Reply]
    kept: Sequence[Future]


async def deliver(
    client: Client,
    group: JobGroup,
    payload: Packed[TaskPayload],
    copies: int,
    admit: Callable[[int], None],
) -> Delivered | None:
    """Run one group of jobs. Returns None if a failure lost it, in which case it may be retried.

    `admit` is called with the reply's size before it is fetched. Cancelling this cancels the task.
    """
    try:
        return await _deliver(client, group, payload, copies, admit)
    except Exception as error:
        # A client that has lost its scheduler fails in many ways.
        if isinstance(error, OSError) or client.status != "running":
            return None
        raise


async def _deliver(
    client: Client,
    group: JobGroup,
    payload: Packed[TaskPayload],
    copies: int,
    admit: Callable[[int], None],
) -> Delivered | None:
    with ExitStack() as futures:
        key = f"{HEAVY if group.is_heavy else LIGHT}-{secrets.token_hex(16)}"
        needed, argument = [resident.future.key for resident in group.residents], payload
        if payload.nbytes > _MAX_SCHEDULER_BYTES:
            turn = group.number if payload.nbytes > group.resident_bytes else 0
            if (sent := await _shielded(_send(client, payload, needed, turn))) is None:
                return None
            futures.callback(sent.release)  # A traceback may keep this frame for a long time.
            argument = TaskRef(sent.key)

        task = Task(key, tasks.run, key, argument, *map(TaskRef, needed))
        resources = None if group.is_whole else {tasks.BATCH_SLOTS: 1}
        result = client.get({key: task}, key, sync=False, resources=resources)
        futures.callback(result.release)
        if error := await result.exception():
            raise RuntimeError("the task failed, or killed one worker after another") from error
        if result.cancelled():
            await _mark_lost(client, group)
            return None

        finishing = _finish_task(client, result, copies if group.writes else 0)
        if finished := await (_shielded(finishing) if group.writes else finishing):
            address, reply_bytes, kept = finished
            admit(reply_bytes)
            if fetched := await dask_internals.fetch(client, key, address):
                return Delivered(fetched.reply, kept)
    return None


async def _mark_lost(client: Client, group: JobGroup) -> None:
    """Ask which inputs are lost. Dask's report is missed if it comes before the handle exists."""
    holders = await client.scheduler.who_has(keys=[r.future.key for r in group.residents])
    for resident in group.residents:
        resident.is_missing = not holders[resident.future.key]


async def _send(
    client: Client, payload: Packed[TaskPayload], needed: list[str], turn: int
) -> Future | None:
    address = await client.scheduler.opwire_pick_worker(keys=needed, turn=turn)
    try:
        return address and await client.scatter(payload, [address], direct=True, hash=False)
    except KeyError:  # The scheduler has removed the worker meanwhile.
        return None


async def _finish_task(
    client: Client, result: Future, copies: int
) -> tuple[str, int, list[Future]] | None:
    found = await client.scheduler.opwire_finish_task(
        key=result.key, copies=copies, client=client.id
    )
    if found is None:
        return None
    kept = [dask_internals.handle_of(client, key) for key in found["keys"]]
    return found["address"], found["reply_bytes"], kept


async def _shielded(step: Coroutine[Any, Any, T]) -> T:
    """Finish a step even if cancelled, or it would leave data on a worker with no handle to it."""
    task = asyncio.create_task(step)
    _unfinished.add(task)
    task.add_done_callback(_unfinished.discard)
    return await asyncio.shield(task)
