"""The op table. Every backend and every road to it runs these rows.

A family's module may have:

- `CASES`: ops with their expected outputs.
- `REFUSALS`: ops whose values the kernel must refuse.
- `MISTAKES`: (name, tensors, args, reason), which must be refused as the op is built.
- `FORMS`: (name, tensors, args, op), other ways in which ND4J spells an op.
- `GRADIENTS`: ops or `Sample`s, whose gradients are checked against differences.
- `NO_GRADIENT`: for a class from floats to floats that has no sample, the reason.
- `DIFFERENCES`: for the id of one of ND4J's cases that we fail on purpose, the reason.
"""

from importlib import import_module
from pkgutil import iter_modules

from tests.support.case import Sample

FAMILIES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]


def _rows(name):
    return [row for family in FAMILIES for row in getattr(family, name, [])]


def _reasons(name):
    return {key: why for family in FAMILIES for key, why in getattr(family, name, {}).items()}


CASES, REFUSALS, MISTAKES, FORMS = map(_rows, ("CASES", "REFUSALS", "MISTAKES", "FORMS"))
GRADIENTS = [row if isinstance(row, Sample) else Sample(row) for row in _rows("GRADIENTS")]
NO_GRADIENT, DIFFERENCES = map(_reasons, ("NO_GRADIENT", "DIFFERENCES"))
