"""Gathers and scatters. Indices run along `axis`, or if that is None they are coordinates."""

import math

from opwire_kernels.errors import BadValueError
from opwire_kernels.folding import OPERATIONS, Fold, Load, Operation
from opwire_kernels.indices import checked_indices, checked_places
from opwire_kernels.portable.fold import folded, folding
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Shape = tuple[int, ...]


def _gather_scratch(x: Array, indices: Array, *, shape: Shape, axis: int | None) -> int:
    return int(40 * indices.size + 8 * math.prod(indices.shape[:-1]) * (axis is None))


@kernel("gather", moves=True, scratch=_gather_scratch)
def gather(xp: Namespace, x: Array, indices: Array, *, shape: Shape, axis: int | None) -> Array:
    if axis is None:
        places, depth = checked_places(xp, indices, x.shape), indices.shape[-1]
        x, axis = x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:]), 0
    else:
        places = checked_indices(xp, indices, x.shape[axis])
    if 0 in shape:  # `take` would still walk the other axes, however long.
        return xp.zeros(shape, x.dtype)
    if not x.flags.c_contiguous and places.size < x.shape[axis]:  # `take` would copy all of x.
        return xp.ascontiguousarray(x[(*[slice(None)] * axis, places)]).reshape(shape)
    return xp.take(x, places, axis=axis).reshape(shape)


def _count_and_width(shape: Shape, indices: Array, axis: int | None) -> tuple[int, int]:
    """How many slices the indices choose among, and how many elements each slice has."""
    start, stop = (0, indices.shape[-1]) if axis is None else (axis, axis + 1)
    return math.prod(shape[start:stop]), math.prod(shape[:start] + shape[stop:])


def _load(
    indices: Array, updates: Array, *_: Array, shape: Shape, axis: int | None, combine: str
) -> Load:
    count = math.prod(indices.shape[:-1]) if axis is None else indices.size
    (slices, width), kind = _count_and_width(shape, indices, axis), updates.dtype.kind
    other_bytes, elements = 32 * (count + indices.size), updates.size + slices * width
    if axis:  # The updates are transposed, and so is the result.
        other_bytes += 8 * elements
    elif combine in ("maximum", "minimum") and kind == "i":  # Copies with the sign bit flipped.
        other_bytes += 8 * (elements + slices * width)
    elif combine == "divide" and kind != "f":
        return Load(count, width, slices, other_bytes + 48 * elements)
    return Load(count, width, slices, other_bytes, multiplies=combine in ("multiply", "divide"))


@folding("scatter", load=_load)
def scatter(
    xp: Namespace,
    indices: Array,
    updates: Array,
    ref: Array = None,
    *,
    shape: Shape,
    axis: int | None,
    combine: str,
) -> Array:
    if axis is None:
        places = checked_places(xp, indices, shape)
    else:
        places = checked_indices(xp, indices, shape[axis])
    if axis:
        updates = xp.moveaxis(
            updates.reshape(*shape[:axis], places.size, *shape[axis + 1 :]), axis, 0
        )
    slices, width = _count_and_width(shape, indices, axis)
    operation, rows = OPERATIONS[combine], updates.reshape(places.size, width)
    if ref is None:
        totals = folded(xp, Fold(operation, rows, places, slices))
        if not axis:
            return totals.reshape(shape)
        return xp.moveaxis(totals.reshape(slices, *shape[:axis], *shape[axis + 1 :]), 0, axis)
    start = ref.reshape(slices, width)
    if operation is Operation.DIVIDE and ref.dtype.kind != "f":
        return _integer_quotients(xp, start, rows, places).reshape(ref.shape)
    return folded(xp, Fold(operation, rows, places, slices, start)).reshape(ref.shape)


def _integer_quotients(xp: Namespace, start: Array, divisors: Array, places: Array) -> Array:
    """Dividing by several integers in turn, towards zero, equals dividing by their product."""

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
