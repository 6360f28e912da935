from collections.abc import Sequence

from opwire_kernels.errors import BadValueError
from opwire_kernels.indices import checked_below
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_LONGEST_AXIS = 2**56


@kernel("broadcast_dynamic_shape")
def broadcast_dynamic_shape(xp: Namespace, x: Array, y: Array) -> Array:
    first, second = _aligned(xp, x, y)
    return xp.where(first == 1, second, first)


@kernel("broadcastgradientargs")
def broadcast_gradient_args(xp: Namespace, x: Array, y: Array) -> tuple[Array, ...]:
    first, second = _aligned(xp, x, y)
    from_the_end = first.size - xp.arange(first.size)
    return tuple(
        xp.flatnonzero((from_the_end > rank) | ((sizes == 1) & (first != second)))
        for sizes, rank in [(first, x.size), (second, y.size)]
    )


@kernel("evaluate_reduction_shape")
def reduction_shape(xp: Namespace, shape: Array, *, kept: Sequence[int | None]) -> Array:
    """None stands for an axis of size 1."""
    sizes = _sizes(xp, "shape", shape, shape.size + 1)
    return sizes[xp.asarray([0 if axis is None else axis + 1 for axis in kept], dtype=xp.int64)]


def _aligned(xp: Namespace, x: Array, y: Array) -> tuple[Array, Array]:
    rank = max(x.size, y.size)
    first, second = _sizes(xp, "x", x, rank), _sizes(xp, "y", y, rank)
    if ((first != second) & (first != 1) & (second != 1)).any():
        raise BadValueError(
            f"x and y: expected shapes that broadcast together, got {x.tolist()} and {y.tolist()}"
        )
    return first, second


def _sizes(xp: Namespace, name: str, shape: Array, rank: int) -> Array:
    """The shape, with ones in front to make up the rank."""
    sizes = checked_below(xp, name, shape, _LONGEST_AXIS + 1)
    return xp.concatenate([xp.ones(rank - sizes.size, xp.int64), sizes])
