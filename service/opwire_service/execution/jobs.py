"""What the executor takes and gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opwire.tensors.spec import Array, Opaque, Spec
from opwire_service.execution.program import Program


class Resident(Opaque):
    """A value on the device, which never changes. Only the executor looks inside."""

    __slots__ = ("array", "dtype", "nbytes", "shape", "size")

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape, self.dtype, self.size = array.shape, array.dtype, array.size
        self.nbytes: int = array.nbytes


class Job(NamedTuple):
    program: Program
    inputs: Sequence[Array | Resident | Spec]
    """One for each of the program's sources."""
    fetch: Sequence[int]
    keep: Sequence[int]
    """Slots whose values come back on the host, and slots whose values stay on the device."""


class Outputs(NamedTuple):
    fetched: list[Array]
    """Any that shares its memory with something else is read-only."""
    kept: list[Resident]
