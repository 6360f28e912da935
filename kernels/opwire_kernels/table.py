"""Kernels by op name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

# NumPy and CuPy share no type that a checker could use.
Array: TypeAlias = Any
Namespace: TypeAlias = Any

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Kernel:
    """`run(xp, *inputs, **args)` gives an array or a tuple of them, and changes no input.

    Shapes and args arrive checked. Operands share one dtype, which is never a half type; indices
    arrive as the caller sent them. An output may be wider than the op's dtype, but never a view
    of an input.
    """

    run: Callable[..., Any]
    scratch: int
    """At most this many bytes of working memory for each element that the op ranges over."""


class KernelTable(dict[str, Kernel]):
    def __call__(self, op_name: str, *, scratch: int = 0) -> Callable[[F], F]:
        """Register the decorated function as the op's kernel."""

        def register(function: F) -> F:
            self[op_name] = Kernel(function, scratch)
            return function

        return register
