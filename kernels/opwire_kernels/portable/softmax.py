from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("softmax", scratch=32)
def softmax(xp: Namespace, x: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    powers = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    powers /= xp.sum(powers, axis=axis, dtype=xp.float64, keepdims=True).astype(x.dtype)
    return powers


@kernel("log_softmax", scratch=40)
def log_softmax(xp: Namespace, x: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    shifted = x - xp.max(x, axis=axis, keepdims=True)
    # The largest terms, each 1, are counted apart so that they do not swallow the small ones.
    is_top = shifted == 0
    rest = xp.sum(xp.exp(shifted) - is_top, axis=axis, dtype=xp.float64, keepdims=True)
    rest += xp.sum(is_top, axis=axis, keepdims=True) - 1
    shifted -= xp.log1p(rest).astype(x.dtype)
    return shifted
