"""Kernels for NVIDIA GPUs, launched through CuPy. Importing them does not need CuPy."""

from opwire_kernels.cuda import betainc, power, reduce, scalar, scan, segment
from opwire_kernels.cuda.table import kernel as TUNED  # noqa: N812

MODULES = (
    *(family.MODULE for family in (betainc, power, reduce, scalar, scan, segment)),
    scan.PRODUCT_MODULE,
)

__all__ = ["MODULES", "TUNED"]
