"""What the executor takes and gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from opwire import OpwireError
from opwire.core.spec import Array, Opaque, Spec
from opwire_service.compiler.program import Program
from opwire_service.config.limits import Limits
from opwire_service.runtime.reservation import Reservation
from opwire_service.scheduling.dispatcher import Dispatcher


class Resident(Opaque):
    """A value on the device, which never changes. Only the executor looks inside."""

    __slots__ = ("array", "dtype", "nbytes", "shape", "size")
    download_limit = "max_total_host_bytes"
    """The limit that it must fit in to be brought to this process, if it is elsewhere."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape, self.dtype, self.size = array.shape, array.dtype, array.size
        self.nbytes: int = array.nbytes

    @property
    def is_on_host(self) -> bool:
        """Whether `array` is NumPy's, in this process."""
        return type(self.array) is np.ndarray

    @property
    def is_lost(self) -> bool:
        """Only a cluster can lose one."""
        return False


class Job(NamedTuple):
    program: Program
    inputs: Sequence[Array | Resident | Spec]
    """One for each of the program's sources."""
    fetch: Sequence[int]
    keep: Sequence[int]
    """The places of the program's outputs that come back to the host, and that stay resident."""
    is_profiled: bool = False


class Outputs(NamedTuple):
    fetched: list[Array]
    """Any that shares its memory with something else is read-only."""
    kept: list[Resident]
    device: str
    profile: dict[str, Any] | None = None


class Report(NamedTuple):
    outcomes: list[Outputs | OpwireError]
    """They end early if the request's context has an error."""
    compute_seconds: float


class Memory(NamedTuple):
    pooled: int
    """Kept only to save time: free buffers, and packed copies of weights."""
    live_elsewhere: int = 0
    """Claimed by work in other processes."""


class Executor(Protocol):
    """An executor as the service sees it: on this process's device, or in front of a cluster."""

    limits: Limits
    failure: OpwireError | None
    """Set when it has failed for good."""
    concurrency: int
    """How many requests it runs at once."""
    losses: int
    """It grows when residents may have been lost."""

    @property
    def not_ready_reason(self) -> str | None:
        """Why it is not ready, if it is not."""

    def memory(self) -> Memory:
        """What the service cannot count for itself."""

    async def start(self) -> None:
        """It returns once it is ready."""

    async def stop(self) -> None: ...

    async def describe(self) -> dict[str, Any]:
        """Its part of /v1/info."""

    async def submit(
        self, jobs: Sequence[Job | OpwireError], dispatcher: Dispatcher, reservation: Reservation
    ) -> Report:
        """Jobs are independent: each gets outputs or an error, and an error stays as it is."""
