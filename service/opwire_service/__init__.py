"""The opwire server, and `embedded()`, which runs its executor in the calling process."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Import lazily: `__main__` sets NumPy's environment before NumPy loads.
    from opwire import Client

__all__ = ["embedded"]


def embedded(device: str | None = None, *, max_memory_bytes: int | str | None = None) -> "Client":
    """A `Client` that runs ops in this process, with no socket and no serialization.

    `device` is auto, cpu, cuda or cuda:N. Arguments that are left out come from `OPWIRE_*`, as the
    server's settings do. Kernels compile on first use, and are cached on disk.
    """
    from opwire import Client
    from opwire.core.extras import needs_extra

    with needs_extra("server"):
        from opwire_service.transports.in_process import InProcess

        return Client(transport=InProcess.open(device, max_memory_bytes))
