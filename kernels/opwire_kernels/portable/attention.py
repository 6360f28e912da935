"""Repairs attention scores that have overflowed, so that their softmax is still right."""

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.checks import all_finite
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_HEADROOM_BITS = 24
"""Keys and queries each stay 2^24 below the root of the largest float, to leave room for sums."""


@kernel("shift_scores", views=True, forwards=True, scratch=64)
def shift_scores(
    xp: Namespace, scores: Array, keys: Array, queries: Array, mask: Array | None = None
) -> Array:
    if all_finite(xp, scores) or not keys.size:
        return scores

    def largest(x: Array) -> Array:
        return xp.max(x if mask is None else xp.where(mask, x, -xp.inf), axis=-2, keepdims=True)

    if xp.isfinite(largest(scores)).all():
        return scores
    keys, key_exponent = _scaled_down(xp, keys, (-2, -1))
    queries, query_exponent = _scaled_down(xp, queries, -2)
    small, exponent = xp.zeros(scores.shape, scores.dtype), key_exponent + query_exponent
    for k in range(keys.shape[-2]):  # Unlike BLAS, this gives equal keys equal scores.
        checkpoint()
        small += keys[..., k, :, None] * queries[..., k, None, :]
    scores = xp.where(xp.isfinite(scores), scores, xp.ldexp(small, exponent))
    shifted = xp.ldexp(small - largest(small), exponent)
    return xp.where(xp.isinf(largest(scores)), shifted, scores)


def _scaled_down(xp: Namespace, x: Array, axis: int | tuple[int, ...]) -> tuple[Array, Array]:
    """x as values * 2^exponent, where no sum of the values' products can overflow."""
    top = xp.max(xp.where(xp.isfinite(x), xp.abs(x), 0), axis=axis, keepdims=True)
    exponent = xp.maximum(xp.frexp(top)[1] - (np.finfo(x.dtype).maxexp // 2 - _HEADROOM_BITS), 0)
    return xp.ldexp(x, -exponent), exponent
