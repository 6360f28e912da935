"""Terms of losses that may be out of range, and the cross entropy for labels that are indices."""

import numpy as np

from opwire_kernels.extended import chosen, wide
from opwire_kernels.indices import checked_below
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_HEADROOM_BITS = 12
"""Room below overflow for multiplying a count by its logarithm, and adding that to the loss."""


@kernel("scaled_poisson", views=True, scratch=200, cost=4)
def scaled_poisson(xp: Namespace, x: Array, counts: Array) -> tuple[Array, Array, Array]:
    highest = np.finfo(x.dtype).maxexp - 1
    limit, rates = 2.0 ** (highest - _HEADROOM_BITS), xp.exp(x)
    losses = rates - counts * x
    if not x.size or (-limit < losses.min() and losses.max() < limit and counts.max() < limit):
        return losses, rates, xp.broadcast_to(xp.ones((), x.dtype), x.shape)
    root = wide(xp, xp.exp(x.astype(xp.float64) / 2))
    rates, sizes = chosen(xp, xp.isinf(rates), root * root, wide(xp, rates)), wide(xp, counts)
    is_cancelled = ((counts == 0) & xp.isinf(x)) | ((x == 0) & xp.isinf(counts))
    terms = chosen(xp, ~is_cancelled, sizes * wide(xp, x), 0)
    top = xp.maximum(xp.maximum(rates.exponent, terms.exponent), sizes.exponent)
    shift = xp.clip(top - (highest - _HEADROOM_BITS), 0, highest)
    scale = xp.ldexp(xp.ones_like(x), shift.astype(xp.int32))
    return (rates - terms).rounded(shift), rates.rounded(shift), scale


@kernel("scaled_logs", views=True, forwards=True, scratch=40)
def scaled_logs(xp: Namespace, logs: Array, logits: Array, *, axis: int) -> tuple[Array, Array]:
    if not logs.size or xp.min(logs) > -np.inf:
        before, after = logs.shape[:axis], logs.shape[axis:][1:]
        return logs, xp.ones(before + after, logs.dtype)
    has_overflowed = (logs == -np.inf) & xp.isfinite(logits)
    scale = 1 + xp.any(has_overflowed, axis=axis, keepdims=True).astype(logs.dtype)
    # Beside such a difference, the logarithm of the softmax's total is too small to count.
    halves = logits / 2 - xp.max(logits, axis=axis, keepdims=True) / 2
    return xp.where(has_overflowed, halves, logs / scale), scale.squeeze(axis)


def _sparse_scratch(labels: Array, logits: Array, *, with_gradient: bool) -> int:
    return int(24 * logits.size + 80 * labels.size)


@kernel("sparse_cross_entropy", scratch=_sparse_scratch)
def sparse_cross_entropy(
    xp: Namespace, labels: Array, logits: Array, *, with_gradient: bool
) -> tuple[Array, ...]:
    places = xp.arange(labels.size), checked_below(xp, "labels", labels, logits.shape[-1])
    if not labels.size:
        return (xp.zeros(labels.shape, logits.dtype), logits.copy())[: 1 + with_gradient]
    rows = logits.reshape(labels.size, -1)
    terms = rows - xp.max(rows, axis=1, keepdims=True)
    at_label = terms[places]
    # The label's own term is kept apart, or a small loss would be lost in rounding 1 + loss.
    terms[places] = -xp.inf
    others = xp.sum(xp.exp(terms, out=terms), axis=1, dtype=xp.float64)
    losses = (xp.log1p(others + xp.expm1(at_label)) - at_label).reshape(labels.shape)
    if not with_gradient:
        return (losses,)
    # The label's slope is minus the sum of the others. Its probability less 1 would round to 0.
    terms[places] = (0 - others).astype(terms.dtype)
    terms /= (others + xp.exp(at_label)).astype(terms.dtype)[:, None]
    return losses, terms.reshape(logits.shape)
