"""Shape and value rules that ops share. An unknown dimension passes any check that it might."""

import math
from collections.abc import Sequence

from opwire.core.dtypes import NAMES, DType, is_inexact
from opwire.core.errors import InvalidArgumentError, excerpt, mismatch
from opwire.core.literals import holds
from opwire.core.spec import Opaque, Shape, Tensor, describe


def broadcast(**tensors: Tensor) -> Shape:
    """The shape to which the tensors broadcast, by NumPy's rule."""
    return broadcast_shapes(**{name: tensor.shape for name, tensor in tensors.items()})


def broadcast_arrays(arrays: Sequence[Tensor]) -> Shape:
    """`broadcast` for an input that is a list, which errors call `arrays`."""
    return broadcast(**{f"arrays[{k}]": x for k, x in enumerate(arrays)})


def broadcast_shapes(**named: Shape) -> Shape:
    shapes = [*named.values()]
    if all(shape is shapes[0] for shape in shapes):
        return shapes[0]
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*[(1,) * (rank - len(shape)) + shape for shape in shapes], strict=True):
        longer = [n for n in sizes if n is not None and n != 1]
        if any(n != longer[0] for n in longer):
            got = ", ".join(f"{name} {list(shape)}" for name, shape in named.items())
            raise InvalidArgumentError(f"expected shapes that broadcast together, got {got}")
        result.append(longer[0] if longer else None if None in sizes else 1)
    return tuple(result)


def check_broadcasts(name: str, shape: Shape, to: Shape) -> None:
    """Check that broadcasting alone takes one shape to the other."""
    trailing = to[max(len(to) - len(shape), 0) :]
    if not agree([None if n == 1 else n for n in shape], trailing):
        raise InvalidArgumentError(
            f"{name}: expected a shape that broadcasts to {list(to)}, got {list(shape)}"
        )


def agree(first: Sequence[int | None], second: Sequence[int | None]) -> bool:
    return first == second or (
        len(first) == len(second)
        and all(m == n or None in (m, n) for m, n in zip(first, second, strict=True))
    )


def agree_loosely(given: Shape, shape: Shape) -> bool:
    """Whether a gradient is for this shape, though axes of length 1 come and go, or it is flat."""
    first, second = ([n for n in sizes if n != 1] for sizes in (given, shape))
    is_flat = None not in second and first == [math.prod(n or 0 for n in second)]
    return is_flat or agree(first, second)


def check_like(tensor: Tensor, expected: Tensor) -> None:
    if tensor.dtype != expected.dtype or not agree(tensor.shape, expected.shape):
        raise InvalidArgumentError(f"expected {describe(expected)}, got {describe(tensor)}")


def match_shape(name: str, tensor: Tensor, expected: Shape, whose: str) -> Shape:
    """Check that a tensor has a shape, and give that shape with all that either one knows."""
    if not agree(tensor.shape, expected):
        raise InvalidArgumentError(
            f"{name}: expected the shape of {whose}, {list(expected)}, got {list(tensor.shape)}"
        )
    return tuple([n if m is None else m for m, n in zip(tensor.shape, expected, strict=True)])


def check_ndim(name: str, tensor: Tensor, least: int, most: int | None = None) -> None:
    if tensor.ndim < least or (most is not None and tensor.ndim > most):
        span = f"at least {least}" if most is None else " to ".join(map(str, sorted({least, most})))
        raise InvalidArgumentError(f"{name}: expected a rank of {span}, got {describe(tensor)}")


def dimension(count: int | Opaque) -> int | None:
    return count if isinstance(count, int) else None


def dimensions(sizes: tuple[int, ...] | Opaque) -> Shape:
    return sizes if isinstance(sizes, tuple) else (None,) * length(sizes)


def length(ints: tuple[int, ...] | Opaque) -> int:
    """How many entries a list arg has. That decides a rank, so it must be known."""
    if isinstance(ints, tuple):
        return len(ints)
    if not isinstance(ints, Opaque) or None in ints.shape:
        raise mismatch("a list of known length", ints)
    return ints.size


def position(axis: int | Opaque, shape: Shape) -> int | None:
    """An axis counted from the front, or None while its value is unknown."""
    if isinstance(axis, int):
        check_axes((axis,), shape)
        return axis % len(shape)
    return None


def check_axes(axes: tuple[int, ...] | Opaque, shape: Shape) -> None:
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
    if not is_inexact(dtype) and not holds(dtype, number):
        raise InvalidArgumentError(
            f"{name}: expected a value that {NAMES[dtype]} holds exactly, got {number!r}; "
            "cast the tensor to a dtype that holds it"
        )


def check_not_negative(name: str, number: float) -> None:
    if not number >= 0:
        raise mismatch("a number that is not negative", number).within(name)


def check_ascending(**bounds: float | Opaque) -> None:
    """A lower and an upper bound. Any that came as a tensor is checked once the run knows it."""
    (low_name, low), (high_name, high) = bounds.items()
    if isinstance(low, int | float) and isinstance(high, int | float) and not low <= high:
        raise InvalidArgumentError(f"{low_name}: expected at most {high_name}, {high}, got {low}")


def is_known(*things: object) -> bool:
    """Whether no shape among these has an unknown dimension, and no attribute is still a tensor."""
    return not any(isinstance(t, Opaque) or (type(t) is tuple and None in t) for t in things)
