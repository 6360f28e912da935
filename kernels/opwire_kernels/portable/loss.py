"""The terms of the Poisson loss, which may be out of range."""

import numpy as np

from opwire_kernels.extended import chosen, wide
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_ROOM = 12
"""In bits: enough for a count times its logarithm, and for adding that to the loss."""


@kernel("scaled_poisson", views=True, scratch=200, cost=4)
def scaled_poisson(xp: Namespace, x: Array, counts: Array) -> tuple[Array, Array, Array]:
    highest = np.finfo(x.dtype).maxexp - 1
    limit, rates = 2.0 ** (highest - _ROOM), xp.exp(x)
    losses = rates - counts * x
    if not x.size or (-limit < losses.min() and losses.max() < limit and counts.max() < limit):
        return losses, rates, xp.broadcast_to(xp.ones((), x.dtype), x.shape)
    root = wide(xp, xp.exp(x.astype(xp.float64) / 2))
    rates, sizes = chosen(xp, xp.isinf(rates), root * root, wide(xp, rates)), wide(xp, counts)
    is_void = ((counts == 0) & xp.isinf(x)) | ((x == 0) & xp.isinf(counts))
    terms = chosen(xp, ~is_void, sizes * wide(xp, x), 0)
    top = xp.maximum(xp.maximum(rates.exponent, terms.exponent), sizes.exponent)
    shift = xp.clip(top - (highest - _ROOM), 0, highest)
    scale = xp.ldexp(xp.ones_like(x), shift.astype(xp.int32))
    return (rates - terms).rounded(shift), rates.rounded(shift), scale
