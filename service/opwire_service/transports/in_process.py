"""The transport behind `embedded()`. It passes requests to the service without serializing them."""

from typing import Self

from opwire.clients.transport import Reply, Request
from opwire.core.spec import Array
from opwire_service.answers import Output, render
from opwire_service.config.settings import ExecutorSettings
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import BlockingDispatcher
from opwire_service.service import Service


class InProcess:
    def __init__(self, executor: LocalExecutor) -> None:
        self._service = Service(executor, BlockingDispatcher())
        self._backend = executor.backend
        self.address = self._service.workspace_store.epoch

    @classmethod
    def open(cls, device: str | None, max_memory_bytes: int | str | None) -> Self:
        settings = ExecutorSettings.load(device=device, max_memory_bytes=max_memory_bytes)
        return cls(LocalExecutor.open(settings))

    async def send(self, request: Request) -> Reply:
        service = self._service
        with (
            RequestContext() as context,
            service.receive(context, request.workspace, request.free) as call,
        ):
            call.name, call.query = request.name, request.query or {}
            call.document = request.document
            answer = await getattr(service, request.route.name.lower())(call)
        return Reply(
            render(answer, self._writeable, lambda error: error.problem), None, self.address
        )

    async def close(self) -> None:
        await self._service.executor.stop()

    def _writeable(self, output: Output) -> Array:
        array = output.array
        return array if array.flags.writeable else self._backend.copy_on_host(array)
