"""The first and second derivatives of a segment product, computed without division."""

import numpy as np

from opwire_kernels.cpu.checkpoints import checkpoint_at
from opwire_kernels.cpu.compiler import compiled, inlined
from opwire_kernels.cpu.flags import stays_in_range
from opwire_kernels.cpu.segment import careful
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import in_order
from opwire_kernels.cpu.views import readable
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Array, Namespace

_PORTABLE_HVP = PORTABLE["unsorted_segment_prod_hvp"]


def _scratch(data: Array, segment_ids: Array, _: Array, *, num_segments: int) -> int:
    """The path with an unbounded exponent needs four more numbers for each element and product."""
    width = data.size // segment_ids.size
    return int(56 * data.size + 48 * num_segments * width + 24 * segment_ids.size)


@kernel("unsorted_segment_prod_bp", scratch=_scratch)
def unsorted_segment_prod_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    ids = readable(checked_segment_ids(xp, segment_ids, num_segments))
    out, values, g = empty(data.shape, np.float64), readable(data), readable(gradient)
    if not stays_in_range(_products_of_others, values, ids, g, out.ravel()):
        careful.of_others(values, ids, g, g[:0], g.size, out.ravel())
    return out


def _products_of_others(values: Array, ids: Array, gradient: Array, out: Array) -> None:
    """One pass gives each row the product of those before it, and a second of those after it."""
    cost, running = 4 * len(values) // len(ids), np.ones(gradient.size)
    in_order(_of_those_before, len(ids), cost, values, ids, running, out)
    running.fill(1)
    in_order(_times_those_after, len(ids), cost, values, ids, gradient, running, out)


@compiled
def _of_those_before(
    start: int, stop: int, values: Array, ids: Array, running: Array, out: Array
) -> None:
    width = len(values) // len(ids)
    for row in range(start, stop):
        for i in range(width):
            segment = ids[np.uintp(row)]
            at, slot = np.uintp(row * width + i), np.uintp(segment * width + i)
            if segment < 0:
                out[at] = 0
            else:
                out[at] = running[slot]
                running[slot] *= values[at]


@compiled
def _times_those_after(
    start: int, stop: int, values: Array, ids: Array, gradient: Array, running: Array, out: Array
) -> None:
    """`start` and `stop` count from the last row."""
    width = len(values) // len(ids)
    for row in range(len(ids) - 1 - start, len(ids) - 1 - stop, -1):
        for i in range(width):
            segment = ids[np.uintp(row)]
            if segment >= 0:
                at, slot = np.uintp(row * width + i), np.uintp(segment * width + i)
                out[at] = out[at] * running[slot] * gradient[slot]
                running[slot] *= values[at]


def _is_sparse(segment_ids: Array, num_segments: int) -> bool:
    """Whether most segments are empty. The portable kernel spends no memory on those."""
    return bool(num_segments > 16 * segment_ids.size)


def _hvp_scratch(data: Array, segment_ids: Array, direction: Array, *, num_segments: int) -> int:
    if _is_sparse(segment_ids, num_segments):
        return _PORTABLE_HVP.scratch_bytes(max(data.size, segment_ids.size), (), {})
    return _scratch(data, segment_ids, direction, num_segments=num_segments)


@kernel("unsorted_segment_prod_hvp", scratch=_hvp_scratch)
def unsorted_segment_prod_hvp(
    xp: Namespace, data: Array, segment_ids: Array, direction: Array, *, num_segments: int
) -> Array:
    if _is_sparse(segment_ids, num_segments):
        return _PORTABLE_HVP.run(xp, data, segment_ids, direction, num_segments=num_segments)
    ids = readable(checked_segment_ids(xp, segment_ids, num_segments))
    out, slots = empty(data.shape, data.dtype), num_segments * (data.size // len(ids))
    values, direction = readable(data), readable(direction)
    pairs = [empty((size, 2), np.float64) for size in (slots, data.size)]
    if stays_in_range(_slopes_of_others, values, ids, direction, *pairs, out.ravel()):
        return out
    del pairs
    out = empty(data.shape, np.float64)  # As the careful loop is compiled for.
    careful.of_others(values, ids, direction[:0], direction, slots, out.ravel())
    return out


@compiled
def _slopes_of_others(
    values: Array, ids: Array, direction: Array, running: Array, before: Array, out: Array
) -> None:
    """The two passes of `_products_of_others`, with a derivative beside each product."""
    width = len(values) // len(ids)
    for is_second in (False, True):
        running[:, 0], running[:, 1] = 1, 0
        for step in range(len(ids)):
            checkpoint_at(step * width, width)
            row = len(ids) - 1 - step if is_second else step
            for i in range(width):
                at, slot = np.uintp(row * width + i), np.uintp(ids[row] * width + i)
                if ids[row] < 0:
                    out[at] = 0
                    continue
                product, slope = running[slot, 0], running[slot, 1]
                if is_second:
                    out[at] = _slope(product, slope, before[at, 0], before[at, 1])
                else:
                    before[at, 0], before[at, 1] = product, slope
                running[slot, 0] = product * values[at]
                running[slot, 1] = _slope(product, slope, values[at], direction[at])


@inlined
def _slope(u: float, du: float, v: float, dv: float) -> float:
    """The derivative of u v. A derivative of 0 adds nothing, even beside an infinite factor."""
    return (du * v if du else 0.0) + (dv * u if dv else 0.0)
