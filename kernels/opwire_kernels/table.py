"""Kernels by op name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

# NumPy and CuPy share no type that a checker could use.
Array: TypeAlias = Any
Namespace: TypeAlias = Any
Scratch: TypeAlias = int | Callable[..., int]

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Kernel:
    """`run(xp, *inputs, **args)` gives an array or a tuple of them, and changes no input.

    Shapes and args arrive checked. Operands share one dtype, which is never a half type; indices
    arrive as the caller sent them, and of a shape-only input only `shape` and `dtype` may be used.
    An output may be wider than the op's dtype, but never a view of an input.
    """

    run: Callable[..., Any]
    scratch: Scratch
    """The most working memory that it takes, in bytes.

    A number is per element that the op ranges over. A function takes the kernel's inputs and args.
    """

    def scratch_bytes(self, extent: int, inputs: Sequence[Array], args: Mapping[str, Any]) -> int:
        return self.scratch(*inputs, **args) if callable(self.scratch) else self.scratch * extent


class KernelTable(dict[str, Kernel]):
    def __call__(self, op_name: str, *, scratch: Scratch = 0) -> Callable[[F], F]:
        """Register the decorated function as the op's kernel."""

        def register(function: F) -> F:
            self[op_name] = Kernel(function, scratch)
            return function

        return register
