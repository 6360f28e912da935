"""Plain array code over `xp`, for NumPy and CuPy alike. Tuned kernels must agree with these."""

from opwire_kernels.portable import (
    beta_density,
    beta_derivative,
    broadcast,
    scalar,
    scan,
    segment,
    special,
)
from opwire_kernels.portable.table import kernel as PORTABLE  # noqa: N812

__all__ = [
    "PORTABLE",
    "beta_density",
    "beta_derivative",
    "broadcast",
    "scalar",
    "scan",
    "segment",
    "special",
]
