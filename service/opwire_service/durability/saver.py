"""Turns a tenant's tensors, graphs and receipts into records for one commit."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from opwire.wire.tensors import write_spec
from opwire_service.disk.folder import StateFolder
from opwire_service.disk.records import Address, Blob, Changes, Record
from opwire_service.durability import answers, graphs
from opwire_service.durability.blobs import Blobs
from opwire_service.handlers.graphs import CheckedGraph
from opwire_service.runtime.jobs import Resident
from opwire_service.scheduling.context import RequestContext
from opwire_service.workspaces.entries import EntryKind, Key, StoredGraph, StoredTensor, title
from opwire_service.workspaces.idempotency import Answer, Receipt
from opwire_service.workspaces.workspace import Lease

RECEIPT, ANSWER, TOMBSTONES = "receipt", "answer", "tombstones"
"""The kinds of record, besides tensors and graphs."""

_INLINE_RECORDS = 256  # With more records than this, they are built off the event loop.


class Saver:
    """Writes blobs and builds records. Nothing takes effect until `changes` is committed."""

    def __init__(
        self, folder: StateFolder, blobs: Blobs, context: RequestContext, is_scratch: bool
    ) -> None:
        self._folder, self._blobs, self._context = folder, blobs, context
        self._is_scratch, self.changes = is_scratch, Changes()
        self.entries: dict[Key, StoredTensor | StoredGraph] = {}
        """What to bind each saved name to."""
        self.records: dict[Key, Record] = {}

    async def add_entries(
        self, workspace: str, entries: Mapping[Key, Any], owners: Mapping[Key, Lease]
    ) -> None:
        """An entry of None removes its name. `owners` has the lease of each `~` name."""
        tensors = {key: entry for key, entry in entries.items() if isinstance(entry, Resident)}
        blobs = await self._blobs.store(list(tensors.values()), self.changes, self._context)

        def record(key: Key, details: dict[str, Any], blobs: Sequence[Blob]) -> Record:
            lease = {"lease": owners[key].name} if key in owners else {}
            self.records[key] = made = self.add_record(workspace, *key, details | lease, blobs)
            return made

        def record_the_rest() -> None:
            for (key, resident), blob in zip(tensors.items(), blobs, strict=True):
                record(key, write_spec(resident), [blob])
                self.entries[key] = StoredTensor(title(key), resident, blob, resident)
            removed = [key for key, entry in entries.items() if entry is None]
            self.changes.removed += [Address(self._context.tenant, workspace, *k) for k in removed]

        for key, entry in entries.items():
            if key[0] is EntryKind.GRAPHS and entry is not None:
                details = {"nbytes": entry.nbytes, "serving": entry.serving}
                made = record(key, details, await self._store_graph(key, entry))
                self.entries[key] = StoredGraph(made, entry)
        if len(entries) <= _INLINE_RECORDS:
            record_the_rest()
        else:
            await self._blobs.offload(record_the_rest, self._context)

    async def add_receipts(
        self, receipts: Sequence[tuple[tuple[str, str], Receipt, Answer | None]]
    ) -> None:
        def add() -> None:
            for key, receipt, answer in receipts:
                made = time.time() - (time.monotonic() - receipt.made)
                details = {"fingerprint": receipt.fingerprint, "made": made}
                receipt.record = self.add_record(key[0], RECEIPT, key[1], details)
                if answer:
                    blobs = [self._write(answers.pack(answer.value))]
                    details = {"size": answer.size, "receipt": receipt.record.id}
                    answer.record = self.add_record(key[0], ANSWER, key[1], details, blobs)

        await self._blobs.offload(add, self._context)

    def add_record(
        self,
        workspace: str,
        kind: str,
        name: str,
        details: dict[str, Any],
        blobs: Sequence[Blob] = (),
    ) -> Record:
        address = Address(self._context.tenant, workspace, kind, name)
        self.changes.records.append(record := Record(address, details, blobs, self._is_scratch))
        return record

    def abandon(self) -> None:
        self._folder.discard_blobs(self.changes.new_blobs)

    async def _store_graph(self, key: Key, graph: CheckedGraph) -> list[Blob]:
        constants, context = graph.constants(), self._context
        blobs = await self._blobs.store(list(constants.values()), self.changes, context)

        def define() -> Blob:
            definition = self._write(graphs.define(graph))
            for (variable, resident), blob in zip(constants.items(), blobs, strict=True):
                graph.values[variable] = StoredTensor(title(key), resident, blob, resident)
            return definition

        return [await self._blobs.offload(define, context), *blobs]

    def _write(self, data: bytes) -> Blob:
        return self._folder.write([memoryview(data)], self.changes, self._context.check)[0]
