"""By ONNX's name, what builds each op's outputs from its inputs and attributes."""

from collections.abc import Callable
from typing import Any, TypeVar

from opwire.errors import excerpt
from opwire.graph.variable import Variable
from opwire.importers.assembly import Built, UnsupportedError
from opwire.tensors.dtypes import FLOAT32

F = TypeVar("F", bound=Callable[..., Built])

RULES: dict[str, Callable[..., Built]] = {}


def rule(name: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES[name] = function
        return function

    return register


def widened(x: Variable) -> Variable:
    """For a formula of several steps, so that half types are rounded only at its end."""
    return x.astype(FLOAT32) if x.dtype.itemsize == 2 else x


def choice(attribute: str, given: str, /, **choices: Any) -> Any:
    if given not in choices:
        raise UnsupportedError(f"{attribute} {excerpt(given)}")
    return choices[given]
