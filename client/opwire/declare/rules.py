"""Shape and value rules that ops share. An unknown dimension passes any check that it might."""

from collections.abc import Sequence

from opwire.declare.fields import Axes, Count
from opwire.errors import InvalidArgumentError, excerpt
from opwire.tensors.dtypes import NAMES, DType, is_float
from opwire.tensors.literals import holds
from opwire.tensors.spec import Shape, Tensor


def broadcast(**tensors: Tensor) -> Shape:
    """The shape to which the tensors broadcast, by NumPy's rule."""
    shapes: set[Shape] = {tensor.shape for tensor in tensors.values()}
    if len(shapes) == 1:
        return shapes.pop()
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*[(1,) * (rank - len(shape)) + shape for shape in shapes], strict=True):
        stretched_to = set(sizes) - {1, None}
        if len(stretched_to) > 1:
            got = ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in tensors.items())
            raise InvalidArgumentError(f"expected shapes that broadcast together, got {got}")
        result.append(stretched_to.pop() if stretched_to else None if None in sizes else 1)
    return tuple(result)


def agree(first: Sequence[int | None], second: Sequence[int | None]) -> bool:
    return first == second or (
        len(first) == len(second)
        and all(m == n or None in (m, n) for m, n in zip(first, second, strict=True))
    )


def match_shape(name: str, tensor: Tensor, expected: Shape, whose: str) -> Shape:
    """Check that a tensor has a shape, and give that shape with all that either one knows."""
    if not agree(tensor.shape, expected):
        raise InvalidArgumentError(
            f"{name}: expected the shape of {whose}, {list(expected)}, got {list(tensor.shape)}"
        )
    return tuple([n if m is None else m for m, n in zip(tensor.shape, expected, strict=True)])


def dimension(count: Count) -> int | None:
    return count if isinstance(count, int) else None


def check_axes(axes: Axes, shape: Shape) -> None:
    if not isinstance(axes, tuple) or not axes:
        return
    rank = len(shape)
    if not -rank <= min(axes) <= max(axes) < rank:
        expected = f"axes from {-rank} to {rank - 1}" if rank else "no axis"
        raise InvalidArgumentError(
            f"axis: expected {expected} for shape {list(shape)}, got {excerpt(list(axes))}"
        )
    if len({axis % rank for axis in axes}) < len(axes):
        raise InvalidArgumentError(f"axis: expected each axis once, got {excerpt(list(axes))}")


def check_scalar(name: str, number: int | float, dtype: DType) -> None:
    """A scalar arg never changes the result's dtype, so an integer dtype must hold it."""
    if not is_float(dtype) and not holds(dtype, number):
        raise InvalidArgumentError(
            f"{name}: expected a value that {NAMES[dtype]} holds exactly, got {number!r}; "
            "cast the tensor to a dtype that holds it"
        )
