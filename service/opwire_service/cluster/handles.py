"""A resident tensor as the gateway holds it."""

from distributed import Future

from opwire import Spec
from opwire_service.compiler.schedule import size_in_bytes
from opwire_service.runtime.jobs import Resident


class RemoteResident(Resident):
    """A resident on the workers. They free their copies when this handle is dropped."""

    __slots__ = ("future", "is_missing")
    download_limit = "max_total_memory_bytes"

    def __init__(self, future: Future, spec: Spec) -> None:
        self.future, self.nbytes = future, size_in_bytes(spec)
        self.shape, self.dtype, self.size = spec.shape, spec.dtype, spec.size
        self.is_missing = False

    @property
    def is_on_host(self) -> bool:
        return False

    @property
    def is_lost(self) -> bool:
        is_reported = self.future.status in ("lost", "cancelled")
        return self.is_missing or is_reported or self.future.client.status != "running"
