"""The table of rules, by the name of the ONNX op."""

from collections.abc import Callable
from typing import Any, TypeVar

from opwire.core.errors import excerpt
from opwire.importers.base import RuleResult, UnsupportedError

F = TypeVar("F", bound=Callable[..., RuleResult])

RULES: dict[str, Callable[..., RuleResult]] = {}
EXTENSIONS: dict[tuple[str, str], Callable[..., RuleResult]] = {}
"""By domain and name."""


def rule(name: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES[name] = function
        return function

    return register


def extension(name: str, domain: str = "com.microsoft") -> Callable[[F], F]:
    """Registers a rule for an op of onnxruntime's. Its annotations are the op's schema."""

    def register(function: F) -> F:
        EXTENSIONS[domain, name] = function
        return function

    return register


def choice(attribute: str, given: str, /, **choices: Any) -> Any:
    """The choice that a string attribute names."""
    if given not in choices:
        raise UnsupportedError(f"{attribute} {excerpt(given)}")
    return choices[given]
