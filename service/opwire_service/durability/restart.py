"""Restores workspaces from the state folder at start-up, and saves scratch at shutdown."""

import logging
import time
from collections.abc import Iterable
from itertools import groupby

from opwire import OpwireError, Spec, TooLargeError
from opwire_service.disk.records import Record
from opwire_service.durability.saver import ANSWER, RECEIPT, TOMBSTONES, Saver
from opwire_service.durability.storage import Storage
from opwire_service.scheduling.context import RequestContext
from opwire_service.workspaces.entries import EntryKind, StoredGraph, StoredTensor, title
from opwire_service.workspaces.idempotency import Answer, Receipt
from opwire_service.workspaces.tenant import Tenant, Tenants
from opwire_service.workspaces.workspace import Workspace

logger = logging.getLogger("opwire")


def restore(storage: Storage, records: Iterable[Record], tenants: Tenants) -> None:
    """Bind every name without reading its value. Leases and idle times start afresh."""
    by_kind: dict[str, list[Record]] = {RECEIPT: [], ANSWER: [], TOMBSTONES: []}
    entries: list[Record] = []
    for record in records:
        by_kind.get(record.address.kind, entries).append(record)

    for (tenant, workspace, lease_name), run in groupby(entries, _place):
        own = {(EntryKind(record.address.kind), record.address.name): record for record in run}
        with tenants[tenant].use(workspace, lease_name) as (opened, lease):
            opened.replace(
                {key: _entry(record, title(key)) for key, record in own.items()}, lease, own
            )

    answers = {record.details["receipt"]: record for record in by_kind[ANSWER]}
    for record in sorted(by_kind[RECEIPT], key=lambda record: record.details["made"]):
        tenant, workspace, _, key = record.address
        age = max(time.time() - record.details["made"], 0)
        receipt = Receipt(record.details["fingerprint"], time.monotonic() - age, record)
        found = answers.pop(record.id, None)
        answer = Answer(None, found.details["size"], found, is_in_memory=False) if found else None
        tenants[tenant].idempotency.add((workspace, key), receipt, answer)

    for record in by_kind[TOMBSTONES]:
        for workspace, kind, name, reason in record.details["names"]:
            tenants[record.address.tenant].store.tombstones[workspace, (EntryKind(kind), name)] = (
                reason
            )
    for record in [*answers.values(), *by_kind[TOMBSTONES]]:
        storage.folder.discard(record)


async def write_out(storage: Storage, tenants: Tenants) -> None:
    """Save scratch, and close the folder. No request may be running."""
    await storage.committer.drain()
    is_complete = False
    try:
        for tenant in tenants.values():
            tenant.drop_lost()
            for workspace in list(tenant.workspaces.values()):
                await _write_workspace(storage, tenant, workspace)
            await _write_receipts_and_tombstones(storage, tenant)
        is_complete = True
    finally:
        storage.folder.close(is_complete=is_complete)


async def _write_workspace(storage: Storage, tenant: Tenant, workspace: Workspace) -> None:
    parts = [[key for key in workspace.contents if key not in workspace.records]]
    while parts:
        keys, saver = parts.pop(), _saver(storage, tenant)
        try:
            scratch = {key: workspace.contents[key] for key in keys}
            await saver.add_entries(workspace.name, scratch, workspace.owners)
            await _commit(storage, saver)
        except OpwireError as error:
            saver.abandon()
            # A GPU worker may lack the host memory to send one value. Bisect to save the others.
            if isinstance(error, TooLargeError) and (half := len(keys) // 2):
                parts += [keys[:half], keys[half:]]
            else:
                logger.error("%d private name(s) of %s are lost: %s", len(keys), tenant.name, error)
                tenant.remove(workspace, keys, "restarted")


async def _write_receipts_and_tombstones(storage: Storage, tenant: Tenant) -> None:
    saver, receipts = _saver(storage, tenant), tenant.idempotency
    await saver.add_receipts(
        [
            (key, receipt, receipts.answers.get(key))
            for key, receipt in receipts.by_key.items()
            if receipt.record is None
        ]
    )
    if gone := tenant.store.tombstones:
        names = [[workspace, *key, reason] for (workspace, key), reason in gone.items()]
        saver.add_record("", TOMBSTONES, "", {"names": names})
    await _commit(storage, saver)


def _saver(storage: Storage, tenant: Tenant) -> Saver:
    return Saver(storage.folder, storage.blobs, RequestContext(tenant.name), is_scratch=True)


async def _commit(storage: Storage, saver: Saver) -> None:
    if saver.changes and (error := await storage.committer.submit(saver.changes)):
        raise error


def _place(record: Record) -> tuple[str, str, str]:
    return record.address.tenant, record.address.workspace, record.details.get("lease", "")


def _entry(record: Record, name: str) -> StoredTensor | StoredGraph:
    if record.address.kind == EntryKind.GRAPHS:
        return StoredGraph(record)
    spec = Spec(record.details["shape"], record.details["dtype"])
    return StoredTensor(name, spec, record.blobs[0])
