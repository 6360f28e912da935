import numpy as np

from opwire_kernels.indices import checked_below
from opwire_kernels.portable.softmax import softmax
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(labels: Array, logits: Array) -> int:
    return int(24 * logits.size + 80 * labels.size)


@kernel("sparse_softmax_cross_entropy_loss_with_logits", scratch=_scratch)
def sparse_cross_entropy(xp: Namespace, labels: Array, logits: Array) -> Array:
    places = _places(xp, labels, logits)
    if not labels.size:
        return xp.zeros(labels.shape, logits.dtype)
    rows = logits.reshape(labels.size, -1)
    shifted = rows - xp.max(rows, axis=1, keepdims=True)
    chosen = shifted[places]
    # The label's own term is kept apart, or a small loss would be lost in rounding 1 + loss.
    shifted[places] = -xp.inf
    others = xp.sum(xp.exp(shifted, out=shifted), axis=1, dtype=xp.float64)
    return (xp.log1p(others + xp.expm1(chosen)) - chosen).reshape(labels.shape)


@kernel("sparse_softmax_cross_entropy_loss_with_logits_grad", scratch=_scratch)
def sparse_cross_entropy_grad(xp: Namespace, labels: Array, logits: Array) -> Array:
    places = _places(xp, labels, logits)
    slopes = softmax(xp, logits.reshape(labels.size, logits.shape[-1]), axis=(1,))
    # The label's slope is minus the sum of the others. Its chance less 1 would round to 0.
    slopes[places] *= 0
    slopes[places] -= xp.sum(slopes, axis=1, dtype=xp.float64).astype(slopes.dtype)
    return slopes.reshape(logits.shape)


@kernel("scaled_logs", views=True, forwards=True, scratch=40)
def scaled_logs(xp: Namespace, logs: Array, logits: Array, *, axis: int) -> tuple[Array, Array]:
    if not logs.size or logs.min() > -np.inf:
        before, after = logs.shape[:axis], logs.shape[axis:][1:]
        return logs, xp.ones(before + after, logs.dtype)
    has_overflowed = (logs == -np.inf) & xp.isfinite(logits)
    scale = 1 + xp.any(has_overflowed, axis=axis, keepdims=True).astype(logs.dtype)
    # Beside such a difference, the logarithm of the softmax's total is too small to count.
    halves = logits / 2 - xp.max(logits, axis=axis, keepdims=True) / 2
    return xp.where(has_overflowed, halves, logs / scale), scale.squeeze(axis)


def _places(xp: Namespace, labels: Array, logits: Array) -> tuple[Array, Array]:
    """The row and the column of each label, with the logits as a matrix."""
    return xp.arange(labels.size), checked_below(xp, "labels", labels, logits.shape[-1])
