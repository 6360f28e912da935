"""Accounts for the memory that a request's jobs need, before any of it is allocated."""

from opwire import OpwireError, TooLargeError
from opwire_service.compiler.program import Program
from opwire_service.config.limits import Limits
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.memory_limiter import MemoryLimiter

# Acquiring from a limiter takes a lock, so a batch does it once for many small jobs.
_MIN_ACQUIRE_BYTES = 1 << 14


class WorkMemory:
    """The limiters for all requests' work: the device's memory and, with a GPU, the host's."""

    def __init__(self, limits: Limits, is_shared: bool) -> None:
        self.device = MemoryLimiter(limits, "max_total_memory_bytes", is_shared)
        self.host = MemoryLimiter(limits, "max_total_host_bytes", is_shared)

    def set_shared(self, is_shared: bool) -> None:
        self.device.is_shared = self.host.is_shared = is_shared

    @property
    def used(self) -> int:
        return self.device.used + self.host.used

    def used_by(self, tenant: str) -> int:
        return self.device.used_by(tenant) + self.host.used_by(tenant)


class Reservation:
    """One request's memory. `add` checks each job's need, and `acquire` claims the total."""

    def __init__(
        self, limits: Limits, shared: WorkMemory, context: RequestContext, reply_bytes: int
    ) -> None:
        self._limits, self._shared, self.context = limits, shared, context
        self.reply_bytes = reply_bytes
        """The memory that encoding the reply takes for each fetched element."""
        self.max_bytes = int(limits.max_memory_bytes)
        self.max_host_bytes = limits.max_total_host_bytes // (2 if shared.host.is_shared else 1)
        self.may_wait = True
        self.reply_size = 0
        """The bytes that the reply still needs once the work has ended."""
        self._on_device = self._on_host = 0
        self._acquired: dict[MemoryLimiter, int] = {}

    def add(self, size: int, by: Program, on_host: int = 0) -> None:
        """Add a job's need, or raise. `on_host` is the host memory that GPU work also needs."""
        op = by.title and f"{by.title}: "
        if (needed := self._on_device + size) > self.max_bytes:
            self._limits.check("max_memory_bytes", needed, op + "the request needs {} bytes")
        if (on_host := self._on_host + on_host) > self.max_host_bytes:
            limit = self._limits.cite("max_total_host_bytes")
            share = "half of " * (self.max_host_bytes < self._limits.max_total_host_bytes)
            raise TooLargeError(
                f"{op}the request needs {on_host} bytes of the host's memory, past {share}{limit}"
            )
        self._on_device, self._on_host = needed, on_host

    def check_flops(self, flops: int, label: str) -> None:
        if flops > self._limits.max_gpu_flops:
            limit = self._limits.cite("max_gpu_flops")
            raise TooLargeError(f"{label}: the op takes about {flops} flops, past {limit}")

    def acquire(self) -> None:
        """Claim what has been added from the shared limiters, just before it is allocated."""
        device, host = self._shared.device, self._shared.host
        if self._on_host:
            # Waiting while holding device memory could deadlock two requests.
            self._acquire(host, self._on_host, self.may_wait and device.holds_little(self.context))
        self._acquire(device, self._on_device, self.may_wait)

    def acquire_reply(self, size: int) -> None:
        """Claim memory for a reply that a cluster's worker computed."""
        self._shared.device.grow(self.context, size)

    def release_work(self) -> None:
        """Release everything except the reply's memory, which is on the host."""
        self._shared.device.shrink(self.context, 0 if self._on_host else self.reply_size)
        if self._on_host:
            self._shared.host.shrink(self.context, self.reply_size)

    def _acquire(self, limiter: MemoryLimiter, size: int, may_wait: bool) -> None:
        if (more := size - self._acquired.get(limiter, 0)) > _MIN_ACQUIRE_BYTES:
            try:
                limiter.grow(self.context, more, may_wait=may_wait)
            except OpwireError as error:  # Fail the whole request, so that it can be retried.
                self.context.error = self.context.error or error.copy()
                raise
            self._acquired[limiter] = size
