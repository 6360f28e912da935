"""The service's interface to the state folder: durable writes, and loading stored values."""

from collections.abc import Iterable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from opwire import OpwireError
from opwire.core.errors import Naming
from opwire.core.names import PRIVATE
from opwire_service.config.limits import Limits
from opwire_service.disk.committer import Commit, Committer
from opwire_service.disk.folder import StateFolder
from opwire_service.disk.records import Changes, Record
from opwire_service.durability import answers, graphs
from opwire_service.durability.blobs import Blobs
from opwire_service.durability.saver import Saver
from opwire_service.handlers.call import Call
from opwire_service.handlers.graphs import CheckedGraph
from opwire_service.runtime.jobs import Job, Resident
from opwire_service.runtime.transfers import Transfers
from opwire_service.scheduling.context import RequestContext
from opwire_service.workspaces.entries import EntryKind, StoredGraph, StoredTensor, title
from opwire_service.workspaces.idempotency import Answer, Receipt
from opwire_service.workspaces.tenant import Tenant
from opwire_service.workspaces.transaction import Transaction


class Storage:
    """Use it only from the event loop."""

    def __init__(self, folder: StateFolder, transfers: Transfers, limits: Limits) -> None:
        self.folder, self.committer, self._limits = folder, Committer(folder), limits
        self.blobs = Blobs(folder, self.committer, transfers)

    async def prepare(
        self, call: Call, transaction: Transaction, receipt: tuple[Receipt, Answer | None] | None
    ) -> Changes | None:
        """Write the blobs of a transaction's durable names. Returns None if it has none."""
        workspace = call.workspace.name
        if workspace.startswith(PRIVATE):
            return None
        changes = transaction.changes.items()
        if not (durable := {k: entry for k, entry in changes if not k[1].startswith(PRIVATE)}):
            return None
        started, saver = perf_counter(), Saver(self.folder, self.blobs, call.context, False)
        try:
            await saver.add_entries(workspace, durable, {})
            if receipt and call.idempotency:
                await saver.add_receipts([(call.idempotency.key, *receipt)])
            call.context.check()
        except BaseException:
            saver.abandon()
            raise
        transaction.changes |= saver.entries
        transaction.records = saver.records
        call.context.add_time("store", perf_counter() - started)
        return saver.changes

    def commit(self, transaction: Transaction, changes: Changes) -> Commit:
        """Apply the transaction once the changes are on disk, even if its caller has left."""
        pending = transaction.workspace.pending

        def end(commit: Commit) -> None:
            pending.remove(transaction)
            if commit.result():
                self.folder.discard_blobs(changes.new_blobs)
                transaction.release()
            else:
                transaction.apply()

        transaction.commit = commit = self.committer.submit(changes, transaction.after)
        pending.append(transaction)
        commit.add_done_callback(end)
        return commit

    def collect_garbage(self) -> None:
        if self.folder.has_garbage:
            self.committer.submit(Changes())

    async def with_residents(
        self, call: Call, jobs: Sequence[Job | OpwireError]
    ) -> Sequence[Job | OpwireError]:
        """Load the jobs' stored inputs. A job whose input cannot be read becomes an error."""
        absent = {
            given: stored
            for given, stored in call.stored.items()
            if given is stored or given.is_lost
        }
        if not absent:
            return jobs
        found = await self.load(call.tenant, call.context, absent.values())
        loaded = {id(given): found[stored] for given, stored in absent.items()}
        for given, stored in absent.items():
            del call.stored[given]
            if isinstance(found[stored], Resident):
                call.stored[found[stored]] = stored
        return await self.blobs.offload(
            lambda: [_replace_inputs(loaded, job) for job in jobs], call.context
        )

    async def load(
        self, owner: Tenant, context: RequestContext, tensors: Iterable[StoredTensor]
    ) -> dict[StoredTensor, Any]:
        """Each tensor's resident, or the error that reading it gave."""
        async with owner.loading.turn(context):
            found: dict[StoredTensor, Any] = {stored: stored.resident for stored in tensors}
            return found | await self.blobs.load([s for s in found if found[s] is None], context)

    async def graph(
        self, owner: Tenant, context: RequestContext, stored: StoredGraph
    ) -> CheckedGraph:
        graph: CheckedGraph | None = stored.loaded
        if graph is None:
            name = title((EntryKind.GRAPHS, stored.record.address.name))
            rebuild = partial(graphs.rebuild, self.folder, stored.record, name, self._limits)
            async with owner.loading.turn(context):
                with Naming(name):
                    graph = stored.loaded or await self.blobs.offload(rebuild, context)
                stored.loaded = graph
        return graph

    async def answer(self, call: Call, record: Record) -> Any:
        def read() -> Any:
            return answers.unpack(self.folder.read(record.blobs[0]))

        with Naming("this request has run already, but its reply cannot be read"):
            return await self.blobs.offload(read, call.context)


def _replace_inputs(loaded: dict[int, Any], job: Job | OpwireError) -> Job | OpwireError:
    if isinstance(job, OpwireError):
        return job
    inputs = [loaded.get(id(given), given) for given in job.inputs]
    errors = (given for given in inputs if isinstance(given, OpwireError))
    return next(errors, None) or job._replace(inputs=inputs)
