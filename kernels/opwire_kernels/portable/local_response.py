from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("neighbor_sum", scratch=64, cost=8)
def neighbor_sum(xp: Namespace, x: Array, *, depth: int) -> Array:
    """From sums over spans of 1, 2, 4 and so on. Differences of a running sum would cancel."""
    if not x.size:
        return x.copy()
    size = x.shape[-1]
    depth = min(depth, size - 1)
    spans = xp.zeros((*x.shape[:-1], size + 2 * depth), x.dtype)
    spans[..., depth : depth + size] = x
    total, covered = spans[..., :size].copy(), 1
    for bit in range(depth.bit_length()):
        spans = spans[..., : -(2**bit)] + spans[..., 2**bit :]
        if depth >> bit & 1:
            total += spans[..., covered : covered + size]
            covered += 2 ** (bit + 1)
    return total
