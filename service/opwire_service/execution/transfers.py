"""Residents to the host and back, on any executor, outside the jobs that a request asks for."""

import sys
from collections.abc import Callable, Sequence

from opwire import GoneError, OpwireError, UnavailableError
from opwire.core.spec import Array
from opwire_service.execution.budget import Budget
from opwire_service.execution.jobs import Executes, Job, Outputs, Resident
from opwire_service.execution.program import Program
from opwire_service.sharing.pace import Pace
from opwire_service.sharing.ticket import Ticket


class Transfers:
    """The ticket holds a transfer's memory, so give each one a ticket of its own."""

    def __init__(self, executor: Executes, pace: Pace, budget: Callable[[Ticket], Budget]) -> None:
        self._executor, self._pace, self._budget = executor, pace, budget

    async def download(self, residents: Sequence[Resident], ticket: Ticket) -> list[Array]:
        if all(resident.is_on_host for resident in residents):
            return [resident.array for resident in residents]
        job = Job(Program([""] * len(residents)), residents, range(len(residents)), [])
        try:
            return (await self._run(job, ticket, may_wait=False)).fetched
        except GoneError:
            raise UnavailableError("the cluster lost a result before it could be stored") from None

    async def upload(self, arrays: Sequence[Array], ticket: Ticket) -> list[Resident]:
        job = Job(Program([""] * len(arrays)), arrays, [], range(len(arrays)))
        return (await self._run(job, ticket, may_wait=True)).kept

    async def _run(self, job: Job, ticket: Ticket, may_wait: bool) -> Outputs:
        budget = self._budget(ticket)
        # A value that one request could make must be able to move, and a move may copy it.
        budget.most = budget.most_on_host = sys.maxsize
        budget.may_wait = may_wait
        report = await self._executor.submit([job], self._pace, budget)
        ticket.check()
        if isinstance(outcome := report.outcomes[0], OpwireError):
            raise outcome.reworded(outcome.detail)
        return outcome
