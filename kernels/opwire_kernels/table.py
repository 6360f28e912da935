"""What a kernel is, and the tables that hold kernels by op name."""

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

    Shapes and args are already checked. Operands share one dtype, conditions are bool, and indices
    are as the caller sent them. Of a shape-only input, only `shape` and `dtype` may be used. An
    output may be wider than the op's dtype. A list of inputs is passed as separate arguments, and
    absent optional inputs are left out.
    """

    run: Callable[..., Any]
    scratch: Scratch = 0
    """Its peak working memory, in bytes.

    A number is per element of the call's extent, and counts twice for complex ones. A function
    takes the kernel's inputs and args.
    """
    cost: int = 1
    """Roughly its time for each element of a small input, as a multiple of an addition."""
    flops: Callable[..., int] | None = None
    """Estimates its work from its inputs and args, if that grows faster than their size.

    The unit is an operation in a matrix product. On the host, long work runs in a child process.
    """
    splits: bool = False
    """On the host it splits its work between checkpoints, and so needs no child process."""
    elementwise: bool = False
    """Each output element depends only on the same position in the broadcast inputs."""
    views: bool = False
    """Its output may share an input's memory. No other kernel's does."""
    forwards: bool = False
    """With `views`: its output is either the whole of its first input, or a new array."""
    takes_views: bool = False
    """It reads inputs of any strides in place, and never copies one first."""
    moves: bool = False
    """It only moves elements, so its output is never wider than the op's dtype."""
    overwrites: Callable[..., bool] | None = None
    """Whether, with these args, its output is its first input with some parts replaced.

    If that input is donated, it gets the arg `in_place`, and need not copy it.
    """
    takes: Callable[..., bool] | None = None
    """For a kernel that replaces a composite: whether to use it for these inputs and args."""
    program: Any = None
    """The `ScalarProgram` that it interprets, if any. A backend may compile that instead."""
    on_host: bool = False
    """CuPy lacks what it needs, so it runs on the host even when the backend is a GPU."""

    def scratch_bytes(self, extent: int, inputs: Sequence[Array], args: Mapping[str, Any]) -> int:
        if callable(self.scratch):
            return self.scratch(*inputs, **args)
        return self.scratch * extent * (2 if inputs and inputs[0].dtype.kind == "c" else 1)


class KernelTable(dict[str, Kernel]):
    def __call__(self, *op_names: str, **traits: Any) -> Callable[[F], F]:
        """Register the decorated function as these ops' kernel, with `Kernel`'s other fields."""

        def register(function: F) -> F:
            self.update(dict.fromkeys(op_names, Kernel(function, **traits)))
            return function

        return register
