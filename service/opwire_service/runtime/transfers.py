"""Moves residents between any executor and this process, for the state folder."""

import sys
from collections.abc import Callable, Sequence

from opwire import GoneError, OpwireError, UnavailableError
from opwire.core.spec import Array
from opwire_service.compiler.program import Program
from opwire_service.runtime.jobs import Executor, Job, Outputs, Resident
from opwire_service.runtime.reservation import Reservation
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import Dispatcher


class Transfers:
    """A transfer's memory is held until its context exits, so give each its own context."""

    def __init__(
        self,
        executor: Executor,
        dispatcher: Dispatcher,
        reservation: Callable[[RequestContext], Reservation],
    ) -> None:
        self._executor, self._dispatcher, self._reservation = executor, dispatcher, reservation

    async def download(self, residents: Sequence[Resident], context: RequestContext) -> list[Array]:
        if all(resident.is_on_host for resident in residents):
            return [resident.array for resident in residents]
        job = Job(
            Program.identity(residents, [""] * len(residents)), residents, range(len(residents)), []
        )
        try:
            return (await self._run(job, context, may_wait=False)).fetched
        except GoneError:
            raise UnavailableError("the cluster lost a result before it could be stored") from None

    async def upload(self, arrays: Sequence[Array], context: RequestContext) -> list[Resident]:
        job = Job(Program.identity(arrays, [""] * len(arrays)), arrays, [], range(len(arrays)))
        return (await self._run(job, context, may_wait=True)).kept

    async def _run(self, job: Job, context: RequestContext, may_wait: bool) -> Outputs:
        reservation = self._reservation(context)
        # Any value that a request could create must be movable, even if moving copies it.
        reservation.max_bytes = reservation.max_host_bytes = sys.maxsize
        reservation.may_wait = may_wait
        report = await self._executor.submit([job], self._dispatcher, reservation)
        context.check()
        if isinstance(outcome := report.outcomes[0], OpwireError):
            raise outcome.copy()
        return outcome
