import numpy as np

from opwire_kernels.errors import BadValueError
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _coordinates(condition: Array, *_: Array) -> int:
    """A card also keeps a running count of the true elements."""
    return 8 * (len(condition.shape) + 2) * int(condition.size)


@kernel("Where", scratch=_coordinates)
def where(xp: Namespace, condition: Array, x: Array = None, y: Array = None) -> Array:
    if x is None:
        if not condition.ndim:
            return xp.zeros((int(condition.item()), 0), xp.int64)
        return xp.stack(where_np(xp, condition), axis=1)
    shape = np.broadcast_shapes(x.shape, y.shape)
    if condition.ndim and condition.shape != shape:
        condition = condition.reshape(shape[0], *[1] * (len(shape) - 1))
    return xp.where(condition, x, y)


@kernel("where_np", scratch=_coordinates)
def where_np(xp: Namespace, condition: Array, x: Array = None, y: Array = None) -> Array:
    if x is None:
        if not condition.size:
            return tuple([xp.zeros(0, xp.int64) for _ in condition.shape])
        return _unravelled(xp.flatnonzero(condition), condition.shape)
    if condition.shape != x.shape:
        return where(xp, condition, x, y)
    if y.size == 1:
        return xp.where(condition, y.reshape(()), x)
    places = xp.flatnonzero(condition)
    if places.size > y.size:
        raise BadValueError(
            f"y: expected one value, or one for each of {places.size} true elements, got {y.size}"
        )
    result = x.flatten()
    result[places] = y.reshape(-1)[: places.size]
    return result.reshape(x.shape)


def _unravelled(places: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """Faster than NumPy's `nonzero` of several axes, whose outputs also share their memory."""
    coordinates = []
    for size in shape[:0:-1]:
        outer = places // size
        coordinates.append(places - outer * size)
        places = outer
    return (places, *coordinates[::-1])
