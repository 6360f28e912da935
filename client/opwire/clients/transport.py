"""What a client needs from whatever runs its ops."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from opwire.declare.op import Op
from opwire.errors import OpwireError
from opwire.tensors.spec import Array

Outcome: TypeAlias = list[Array] | OpwireError
"""One op's outputs, or the reason why it has none."""


class Transport(Protocol):
    def execute(self, op: Op) -> list[Array]: ...
    def execute_many(self, ops: Sequence[Op]) -> list[Outcome]: ...
    def info(self) -> dict[str, Any]: ...
    def close(self) -> None: ...
