"""The ops, under ND4J's class names. `__init__.pyi`, which `make docs` writes, lists them."""

import sys
from importlib import import_module
from pkgutil import iter_modules

from pydantic.alias_generators import to_pascal

from opwire import composites, primitives
from opwire.ir.registry import DEFINITIONS
from opwire.ops import families
from opwire.ops.api import declare, registry


def _declare_all() -> None:
    for package in primitives, composites, families:
        for module in iter_modules(package.__path__):
            import_module(f"{package.__name__}.{module.name}")
    declared = {op_class.op_name for op_class in registry.all_ops()}
    for name, definition in DEFINITIONS.items():
        if not (definition.internal or name in declared):  # It needs only the defaults.
            module = definition.function.__module__
            family = f"{families.__name__}.{module.rpartition('.')[2]}"
            declare(to_pascal(name), definition, family=family if family in sys.modules else module)


_declare_all()
_classes = {op_class.__name__: op_class for op_class in registry.all_ops()}
globals().update(_classes)
__all__ = sorted(_classes)


def __getattr__(name: str) -> None:
    raise AttributeError(f"opwire.ops has no class {name}{registry.class_hint(name)}")
