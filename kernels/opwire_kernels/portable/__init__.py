"""Plain array code over `xp`, for NumPy and CuPy alike. Tuned kernels must agree with these."""

from importlib import import_module
from pkgutil import iter_modules

from opwire_kernels.portable.table import kernel as PORTABLE  # noqa: N812

for _module in iter_modules(__path__):  # Each registers its kernels.
    import_module(f"{__name__}.{_module.name}")

__all__ = ["PORTABLE"]
