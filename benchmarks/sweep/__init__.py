"""Every op beside its plain spelling. Each module, named after a family, yields `pairs(draw)`."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from benchmarks.sweep.pair import Draw, Pair


def pairs(side: int, dtype: str) -> Iterator[Pair]:
    for module in iter_modules(__path__):
        if module.name != "pair":
            yield from import_module(f"{__name__}.{module.name}").pairs(Draw(side, dtype))
