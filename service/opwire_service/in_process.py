"""The transport behind `embedded()`. Requests reach the service as they are, arrays and all."""

from typing import Self

from opwire.clients.transport import Reply, Request
from opwire.tensors.spec import Array
from opwire_service.answers import Output, render
from opwire_service.execution.executor import Executor
from opwire_service.pace import OnCallersThread
from opwire_service.service import Call, Service
from opwire_service.settings import ExecutorSettings


class InProcess:
    def __init__(self, executor: Executor) -> None:
        self._service = Service(executor, OnCallersThread())
        self.address = self._service.epoch

    @classmethod
    def open(cls, device: str | None, max_memory_bytes: int | str | None) -> Self:
        settings = ExecutorSettings.load(device=device, max_memory_bytes=max_memory_bytes)
        return cls(Executor.open(settings))

    async def send(self, request: Request) -> Reply:
        service = self._service
        with service.visit(request.workspace, request.free) as workspace:
            call = Call(workspace, request.name, request.query or {}, request.document)
            answer = await getattr(service, request.route.name.lower())(call)
        return Reply(render(answer, _callers_own, lambda error: error.problem), None, service.epoch)

    async def close(self) -> None:
        self._service.executor.close()


def _callers_own(output: Output) -> Array:
    return output.array if output.array.flags.writeable else output.array.copy()
