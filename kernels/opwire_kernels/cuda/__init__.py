"""Kernels for NVIDIA GPUs, launched through CuPy. Importing them does not need CuPy."""

from importlib import import_module

from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel as TUNED  # noqa: N812

_FAMILIES = "betainc checks ctc formulas gamma gather matmul power random reduce scalar scan"
_FAMILIES += " segment windows"

MODULES = tuple(
    module
    for family in _FAMILIES.split()  # Importing one registers its kernels.
    for module in vars(import_module(f"{__name__}.{family}")).values()
    if isinstance(module, Module)
)

__all__ = ["MODULES", "TUNED"]
