"""A .cu file, and the instances of its kernel templates that we launch."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from importlib.resources import files
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from opwire_kernels.table import Namespace

Constant: TypeAlias = int | float | tuple[float, ...]
Function: TypeAlias = Callable[[tuple[int, ...], tuple[int, ...], tuple[Any, ...]], None]
"""Called with the grid, the block and the args. A Python int is a `long long`, and None is null."""

_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
}


class Module:
    """The constants are declared ahead of the source, so that Python and C++ share one value."""

    def __init__(
        self,
        filename: str,
        instances: Mapping[str, Iterable[Sequence[DTypeLike]]],
        **constants: Constant,
    ) -> None:
        self.filename = filename
        self.name_expressions = tuple(
            dict.fromkeys(
                _name_expression(template, dtypes)
                for template, choices in instances.items()
                for dtypes in choices
            )
        )
        self._constants = constants
        self._functions: dict[tuple[Any, ...], Function] = {}

    @cached_property
    def source(self) -> str:
        # CuPy's disk cache knows a module by its text, and would miss a change in an included file.
        text = re.sub(r'#include "(.+)"', lambda found: _read(found[1]), _read(self.filename))
        return "".join(_declaration(*item) for item in self._constants.items()) + text

    def function(self, xp: Namespace, template: str, *dtypes: DTypeLike) -> Function:
        """One instance of a template, for any card. The first call compiles them all."""
        key = (xp.RawModule, template, *dtypes)  # Several `xp` objects may wrap one library.
        if key not in self._functions:
            module = xp.RawModule(code=self.source, name_expressions=self.name_expressions)
            self._functions[key] = module.get_function(_name_expression(template, dtypes))
        return self._functions[key]


def _name_expression(template: str, dtypes: Sequence[DTypeLike]) -> str:
    return f"{template}<{', '.join(_C_TYPES[np.dtype(dtype).name] for dtype in dtypes)}>"


def _declaration(name: str, value: Constant) -> str:
    if isinstance(value, tuple):
        return f"__device__ constexpr double {name}[] = {{{', '.join(map(repr, value))}}};\n"
    return f"constexpr auto {name} = {value!r};\n"


def _read(filename: str) -> str:
    return files("opwire_kernels.cuda").joinpath(filename).read_text("utf-8")
