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

    Shapes and args arrive checked. Operands share one dtype, conditions are bool, and indices
    arrive as the caller sent them. Of a shape-only input only `shape` and `dtype` may be used.
    An output may be wider than the op's dtype. Lists of inputs arrive spread out, and optional
    ones that are absent are left out.
    """

    run: Callable[..., Any]
    scratch: Scratch = 0
    """The most working memory that it takes, in bytes.

    A number is per element that the op ranges over. A function takes the kernel's inputs and args.
    """
    cost: int = 1
    """Roughly how many times as long as a plain one it may take over a small input."""
    flops: Callable[..., int] | None = None
    """From its inputs and args, if its work grows faster than they do: roughly how many operations
    a matrix product would do in the same time. On the host, long work runs in a child process.
    """
    splits: bool = False
    """On the host it reaches checkpoints however many its flops are, and so needs no child."""
    elementwise: bool = False
    """Each output element follows from the same place in the broadcast inputs."""
    ufunc: str | None = None
    """NumPy's function that does the same, wherever it gives the output's dtype."""
    views: bool = False
    """Its output may share an input's memory. No other kernel's does."""
    forwards: bool = False
    """With `views`: its output is either the whole of its first input, or a new array."""
    takes_views: bool = False
    """It reads inputs of any strides where they are, and never copies one first."""
    moves: bool = False
    """It only moves elements, so its output is never wider than the op's dtype."""
    takes: Callable[..., bool] | None = None
    """For a composite's kernel: whether it suits these inputs and args better than the formula."""
    program: Any = None
    """If it interprets a `ScalarProgram`: that, from which a backend may generate a kernel."""
    on_host: bool = False
    """CuPy lacks what it needs, so it always gets NumPy's arrays."""

    def scratch_bytes(self, extent: int, inputs: Sequence[Array], args: Mapping[str, Any]) -> int:
        return self.scratch(*inputs, **args) if callable(self.scratch) else self.scratch * extent


class KernelTable(dict[str, Kernel]):
    def __call__(self, *op_names: str, **traits: Any) -> Callable[[F], F]:
        """Register the decorated function as these ops' kernel, with `Kernel`'s other fields."""

        def register(function: F) -> F:
            self.update(dict.fromkeys(op_names, Kernel(function, **traits)))
            return function

        return register
