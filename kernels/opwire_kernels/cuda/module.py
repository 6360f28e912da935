"""A .cu file, and the instances of its kernel templates that we launch."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.table import Namespace

Constant: TypeAlias = int | float | tuple[float, ...]
RawFunction: TypeAlias = Callable[[tuple[int, ...], tuple[int, ...], tuple[Any, ...]], None]
"""Called with the grid, the block and the args. A Python int is a `long long`, and None is null."""

C_TYPES = {
    "bool": "bool",
    "float16": "__half",
    "bfloat16": "BFloat16",
    "float32": "float",
    "float64": "double",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
}


class Module:
    """`constants` are declared before the source, so that Python and C++ share their values."""

    def __init__(
        self,
        filename: str,
        instances: Mapping[str, Iterable[Sequence[Any]]],
        options: tuple[str, ...] = (),
        **constants: Constant,
    ) -> None:
        self.filename, self.options = filename, options
        self.name_expressions = tuple(
            dict.fromkeys(
                _name_expression(template, *dtypes)
                for template, choices in instances.items()
                for dtypes in choices
            )
        )
        self._constants = constants
        self._loaded: dict[Any, dict[str, RawFunction]] = {}

    @cached_property
    def source(self) -> str:
        declarations = "".join(_declaration(*item) for item in self._constants.items())
        return declarations + read_source(self.filename)

    def load(self, xp: Namespace) -> dict[str, RawFunction]:
        """Every instance by its name, for any GPU. The first call compiles them."""
        if (key := xp.RawModule) not in self._loaded:  # Several `xp` objects may wrap one library.
            module = xp.RawModule(
                code=self.source, options=self.options, name_expressions=self.name_expressions
            )
            self._loaded[key] = {name: module.get_function(name) for name in self.name_expressions}
        return self._loaded[key]

    def function(self, xp: Namespace, template: str, *dtypes: Any) -> RawFunction:
        return self.load(xp)[_name_expression(template, *dtypes)]


@cache
def _name_expression(template: str, *dtypes: Any) -> str:
    return f"{template}<{', '.join(C_TYPES[np.dtype(dtype).name] for dtype in dtypes)}>"


def _declaration(name: str, value: Constant) -> str:
    if isinstance(value, tuple):
        return f"__device__ constexpr double {name}[] = {{{', '.join(map(repr, value))}}};\n"
    return f"[[maybe_unused]] constexpr auto {name} = {value!r};\n"


@cache
def read_source(filename: str) -> str:
    """A file with its includes pasted in, since CuPy's disk cache would miss a change in those."""
    text = files("opwire_kernels.cuda").joinpath(filename).read_text("utf-8")
    return re.sub(r'#include "(.+)"', lambda found: read_source(found[1]), text)
