"""Says what to write instead of a name that the namespace lacks."""

import sys
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from opwire.core.errors import suggest

_NO_GLOBAL_SEED = "there is no global seed, so use the methods of xp.random.default_rng(seed)"


def explainer(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""
    extension = module.removeprefix("opwire.array")

    def explain(name: str) -> NoReturn:
        advice = "" if name.startswith("_") else _advice(module, extension, name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}{advice}")

    return explain


def _advice(module: str, extension: str, name: str) -> str:
    if extension == ".random" and hasattr(np.random, name):
        return f"; {_NO_GLOBAL_SEED}, or upload NumPy's numbers with xp.asarray"
    library = "scipy.special" if extension == ".special" else f"numpy{extension}"
    if name in dir(sys.modules.get(library)):
        return (
            f"; use {library}.{name}, which runs on this machine: np.asarray(x) downloads an "
            "array, and xp.asarray(y) uploads one"
        )
    return suggest(name, sys.modules[module].__all__, None)
