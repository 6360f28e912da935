"""The array namespace, `xp`, that kernels are given."""

from functools import cached_property
from importlib import import_module
from typing import Any

from opwire_kernels.table import Namespace


class Library:
    """NumPy or CuPy, plus its version of `scipy.special` and `scipy.linalg`, imported lazily."""

    def __init__(
        self, arrays: Namespace, special_module: str, linalg_module: str = "scipy.linalg"
    ) -> None:
        self._arrays = arrays
        self._special_module, self._linalg_module = special_module, linalg_module

    @cached_property
    def special(self) -> Namespace:
        return import_module(self._special_module)

    @cached_property
    def scipy_linalg(self) -> Namespace:
        return import_module(self._linalg_module)

    def __getattr__(self, name: str) -> Any:
        found = self.__dict__[name] = getattr(self._arrays, name)
        return found
