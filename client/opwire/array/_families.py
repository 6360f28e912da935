"""Which modules of `opwire.functions` make up the namespace and its extensions."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import opwire.functions

EXTENSIONS = "fft", "linalg", "random", "special"
"""Each is the module of that name. Any other with an `__all__` is in the main namespace."""


@cache
def functions(extension: str) -> dict[str, Callable[..., Any]]:
    """By name, the functions on `Value`s of an extension, or for "" those of the main namespace."""
    present = [module.name for module in pkgutil.iter_modules(opwire.functions.__path__)]
    families = [name for name in present if (name if name in EXTENSIONS else "") == extension]
    return {name: f for family in families for name, f in _exported(family).items()}


def _exported(family: str) -> dict[str, Callable[..., Any]]:
    module = import_module(f"opwire.functions.{family}")
    return {name: getattr(module, name) for name in getattr(module, "__all__", ())}
