"""Our own kernels for NVIDIA GPUs, launched through CuPy. Importing them needs no CuPy."""

from opwire_kernels.cuda import broadcast, reduce, scalar, scan, segment, special
from opwire_kernels.cuda.table import kernel as TUNED  # noqa: N812

MODULES = (
    *(family.MODULE for family in (broadcast, reduce, scalar, scan, segment, special)),
    scan.PRODUCT_MODULE,
)

__all__ = ["MODULES", "TUNED"]
