"""The step of RMSProp, Adam and their kin in one pass, when each rate is a single number."""

import numpy as np

from opwire_kernels.cpu import formula_blocks  # noqa: F401  # Registers the general kernel.
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.flags import spread_in_range
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_GENERAL = kernel["rms_step"]


@kernel("rms_step", scratch=_GENERAL.scratch, cost=_GENERAL.cost)
def rms_step(xp: Namespace, *arrays: Array, is_under_root: bool) -> Array:
    tensors, rates = (*arrays[:3], *arrays[7:]), arrays[3:7]
    x = tensors[0]
    if (
        x.size >= WORTH_FROM
        and not is_under_root
        and all(rate.size == 1 for rate in rates)
        and all(v.shape == x.shape and v.flags.c_contiguous for v in tensors)
    ):
        update, square = empty(x.shape, x.dtype), empty(x.shape, x.dtype)
        flat = [*map(readable, tensors), readable(x)[:0]][:4]
        numbers = tuple([rate.flat[0] for rate in rates])
        if spread_in_range(_step, x.size, 4, *flat, numbers, update.ravel(), square.ravel()):
            return update, square
        del update, square
    return _GENERAL.run(xp, *arrays, is_under_root=is_under_root)


@compiled
def _step(
    start: int,
    stop: int,
    direction: Array,
    x: Array,
    state: Array,
    least: Array,
    rates: tuple[float, float, float, float],
    update: Array,
    square: Array,
) -> None:
    """`least`, a lower bound on the mean square, may be empty. Rounds like the portable kernel."""
    decay, weight, size, epsilon = rates
    for k in range(start, stop):
        at = np.uintp(k)
        used = square[at] = x[at] * x[at] * weight + state[at] * decay
        if len(least):
            used = least[at] if (least[at] > used) | (least[at] != least[at]) else used
        root, top = np.sqrt(used) + epsilon, direction[at]
        update[at] = (top if (top == 0) & (root == 0) else top / root) * size
