import math
from collections.abc import Callable

from opwire_kernels.errors import BadValueError
from opwire_kernels.folding import Fold, Load, Operation
from opwire_kernels.indices import checked_indices, checked_places
from opwire_kernels.portable.fold import folded, folding
from opwire_kernels.table import Array, Namespace


def _load(shape: tuple[int, ...], depth: int, rows: int) -> Load:
    """Indices are checked, and made flat."""
    return Load(rows, math.prod(shape[depth:]), math.prod(shape[:depth]), 32 * rows * (depth + 1))


def _row_load(ref: Array, indices: Array, updates: Array) -> Load:
    return _load(ref.shape, 1, indices.size)


def _nd_load(indices: Array, updates: Array, *, shape: tuple[int, ...]) -> Load:
    return _load(shape, indices.shape[-1], math.prod(indices.shape[:-1]))


def _compared_load(ref: Array, indices: Array, updates: Array) -> Load:
    load = _row_load(ref, indices, updates)
    flipped = (2 * ref.size + updates.size) * 8 * ("i" in (ref.dtype.kind, updates.dtype.kind))
    return load._replace(other_bytes=load.other_bytes + flipped)


def _multiplied_load(ref: Array, indices: Array, updates: Array) -> Load:
    return _row_load(ref, indices, updates)._replace(multiplies=True)


def _divided_load(ref: Array, indices: Array, updates: Array) -> Load:
    if ref.dtype.kind not in "iu" or updates.dtype.kind not in "iu":
        return _multiplied_load(ref, indices, updates)
    load = _row_load(ref, indices, updates)
    return load._replace(other_bytes=load.other_bytes + 48 * (ref.size + updates.size))


def _at_rows(operation: Operation) -> Callable[..., Array]:
    def scatter(xp: Namespace, ref: Array, indices: Array, updates: Array) -> Array:
        return _applied(xp, operation, ref, 1, checked_indices(xp, indices, len(ref)), updates)

    return scatter


def _at_coordinates(operation: Operation) -> Callable[..., Array]:
    def scatter(xp: Namespace, ref: Array, indices: Array, updates: Array) -> Array:
        places = checked_places(xp, indices, ref.shape)
        return _applied(xp, operation, ref, indices.shape[-1], places, updates)

    return scatter


for _name, _operation, _load_of in [
    ("scatter_add", Operation.ADD, _row_load),
    ("scatter_sub", Operation.SUBTRACT, _row_load),
    ("scatter_mul", Operation.MULTIPLY, _multiplied_load),
    ("scatter_div", Operation.DIVIDE, _divided_load),
    ("scatter_max", Operation.MAXIMUM, _compared_load),
    ("scatter_min", Operation.MINIMUM, _compared_load),
    ("scatter_upd", Operation.ASSIGN, _row_load),
]:
    folding(_name, load=_load_of, moves=_operation is Operation.ASSIGN)(_at_rows(_operation))

for _name, _operation in [
    ("scatter_nd_add", Operation.ADD),
    ("scatter_nd_sub", Operation.SUBTRACT),
    ("scatter_nd_update", Operation.ASSIGN),
]:
    folding(
        _name,
        load=lambda ref, *others: _nd_load(*others, shape=ref.shape),
        moves=_operation is Operation.ASSIGN,
    )(_at_coordinates(_operation))


@folding("scatter_nd", load=_nd_load)
def scatter_nd(xp: Namespace, indices: Array, updates: Array, *, shape: tuple[int, ...]) -> Array:
    places, depth = checked_places(xp, indices, shape), indices.shape[-1]
    rows = updates.reshape(places.size, math.prod(shape[depth:]))
    return folded(xp, Fold(Operation.ADD, rows, places, math.prod(shape[:depth]))).reshape(shape)


def _applied(
    xp: Namespace, operation: Operation, ref: Array, depth: int, places: Array, updates: Array
) -> Array:
    segments, width = math.prod(ref.shape[:depth]), math.prod(ref.shape[depth:])
    rows, start = updates.reshape(places.size, width), ref.reshape(segments, width)
    if operation is Operation.DIVIDE and ref.dtype.kind != "f":
        return _quotients(xp, start, rows, places).reshape(ref.shape)
    return folded(xp, Fold(operation, rows, places, segments, start)).reshape(ref.shape)


def _quotients(xp: Namespace, start: Array, divisors: Array, places: Array) -> Array:
    """To divide by each in turn, towards zero, is to divide by their product."""

    def product(factors: Array) -> Array:
        return folded(xp, Fold(Operation.MULTIPLY, factors, places, len(start)))

    def magnitude(integers: Array) -> Array:
        words = integers.astype(xp.uint64)
        return xp.where(integers < 0, -words, words)

    if not divisors.all():
        raise BadValueError("updates: expected no integer division by zero; cast to a float dtype")
    rough, exact = product(divisors.astype(xp.float64)), product(magnitude(divisors))
    has_wrapped = xp.abs(rough) - exact > 2.0**63
    quotients = magnitude(start) // xp.maximum(exact, 1) * ~has_wrapped
    return xp.where((start < 0) != (rough < 0), -quotients, quotients).astype(start.dtype)
