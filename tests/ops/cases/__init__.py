"""The op table. Every backend runs these rows, through every kind of client.

Each module is named after a family of ops. A large family has several, as FAMILY_PART.
A module may have:

- `CASES`: ops with their expected outputs.
- `REFUSALS`: ops whose values the kernel must refuse.
- `MISTAKES`: (name, tensors, args, reason), which must be refused as the op is built.
- `FORMS`: (name, tensors, args, op), other ways in which ND4J spells an op.
- `GRADIENTS`: ops or `Sample`s, whose gradients are checked against differences. A class that has
  none is checked at its first case from float64 to float64.
- `NO_GRADIENT`: for a class from floats to floats that has no sample, the reason.
- `DIFFERENCES`: for the id of one of ND4J's cases that we fail on purpose, the reason.
"""

from importlib import import_module
from pkgutil import iter_modules

from tests.support.case import Sample, reads_operands

FAMILIES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]


def _rows(name):
    return [row for family in FAMILIES for row in getattr(family, name, [])]


def _reasons(name):
    return {key: why for family in FAMILIES for key, why in getattr(family, name, {}).items()}


CASES, REFUSALS, MISTAKES, FORMS = map(_rows, ("CASES", "REFUSALS", "MISTAKES", "FORMS"))
GRADIENTS = [row if isinstance(row, Sample) else Sample(row) for row in _rows("GRADIENTS")]
NO_GRADIENT, DIFFERENCES = map(_reasons, ("NO_GRADIENT", "DIFFERENCES"))


def _default_samples():
    covered = {type(sample.op) for sample in GRADIENTS} | NO_GRADIENT.keys()
    for op in [case.op for case in CASES]:
        is_float64 = {x.dtype.name for x in (*op.inputs, *op.specs)} == {"float64"}
        if type(op) not in covered and is_float64 and reads_operands(type(op)):
            covered.add(type(op))
            yield Sample(op)


GRADIENTS += _default_samples()
