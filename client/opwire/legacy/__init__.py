"""Ops in the old class style, until their families are rewritten. Each becomes a definition."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
import_module("opwire.legacy._adapter").define_all()
