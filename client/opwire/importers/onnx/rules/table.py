"""By ONNX's name, what builds each op's outputs from its inputs and attributes."""

from collections.abc import Callable
from typing import Any, TypeVar

from opwire.core.errors import excerpt
from opwire.importers.assembly import Built, UnsupportedError

F = TypeVar("F", bound=Callable[..., Built])

RULES: dict[str, Callable[..., Built]] = {}


def rule(name: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES[name] = function
        return function

    return register


def choice(attribute: str, given: str, /, **choices: Any) -> Any:
    if given not in choices:
        raise UnsupportedError(f"{attribute} {excerpt(given)}")
    return choices[given]
