"""Runs a request that writes: one at a time in each workspace, at most once, and atomically."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from time import perf_counter
from typing import Any

from opwire import OpwireError
from opwire_service.disk.committer import Commit
from opwire_service.disk.records import Changes
from opwire_service.durability.storage import Storage
from opwire_service.handlers.call import Call
from opwire_service.workspaces.idempotency import Idempotency
from opwire_service.workspaces.transaction import Transaction

Act = Callable[[], Awaitable[Any]]


async def write(call: Call, act: Act, storage: Storage | None) -> Any:
    """`act` records its changes in `call.transaction`, and returns the answer."""
    async with call.workspace.lock.turn(call.context):
        transaction = call.transaction = Transaction(call.workspace, call.lease)
        repeated = call.idempotency if call.is_repeat else None
        try:
            if repeated:
                answer, changes = await _replay(call, repeated, storage), None
            else:
                answer, changes = await _run(call, transaction, act, storage)
        except BaseException:
            transaction.release()
            raise
        if storage is None or not (changes or transaction.after):
            transaction.apply()
            return answer
        commit = storage.commit(transaction, changes or Changes())

    def free_the_key(commit: Commit) -> None:
        if commit.result() and call.idempotency and not repeated:
            call.tenant.idempotency.forget(call.idempotency.key)

    # A callback, so that no retry can arrive between a failed commit and freeing its key.
    commit.add_done_callback(free_the_key)
    started = perf_counter()
    error = await asyncio.shield(commit)
    call.context.add_time("store", perf_counter() - started)
    if error:
        raise error.copy()
    return answer


async def _run(
    call: Call, transaction: Transaction, act: Act, storage: Storage | None
) -> tuple[Any, Changes | None]:
    cache, keyed = call.tenant.idempotency, call.idempotency
    with cache.claim(keyed) if keyed else nullcontext():
        answer = await act()
        receipt = cache.draft(keyed.fingerprint, answer) if keyed else None
        changes = await storage.prepare(call, transaction, receipt) if storage else None
    if keyed and receipt:
        cache.add(keyed.key, *receipt)
    return answer, changes


async def _replay(call: Call, idempotency: Idempotency, storage: Storage | None) -> Any:
    first = call.tenant.idempotency.replay(idempotency)
    if storage and first.record and not first.is_in_memory:
        return await storage.answer(call, first.record)
    if isinstance(first.value, OpwireError):
        raise first.value.copy()
    return first.value
