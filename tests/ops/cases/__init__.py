"""The op table. Every backend and every road to it runs these rows."""

from importlib import import_module
from pkgutil import iter_modules

FAMILIES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
CASES = [case for family in FAMILIES for case in family.CASES]
REFUSALS = [refusal for family in FAMILIES for refusal in getattr(family, "REFUSALS", [])]
