"""The transport behind `embedded()`."""

from collections.abc import Sequence
from typing import Any, Self

from opwire import Op, OpwireError
from opwire.clients.transport import Outcome
from opwire.tensors.spec import Array
from opwire_service.executor import Executor
from opwire_service.settings import ExecutorSettings


class InProcess:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    @classmethod
    def open(cls, device: str | None, max_memory_bytes: int | str | None) -> Self:
        settings = ExecutorSettings.load(device=device, max_memory_bytes=max_memory_bytes)
        return cls(Executor.open(settings))

    def execute(self, op: Op) -> list[Array]:
        (outcome,) = self._executor.run([op])
        if isinstance(outcome, OpwireError):
            raise outcome
        return outcome

    def execute_many(self, ops: Sequence[Op]) -> list[Outcome]:
        return self._executor.run(ops)

    def info(self) -> dict[str, Any]:
        return self._executor.info()

    def close(self) -> None:
        self._executor.close()
