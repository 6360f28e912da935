from opwire_kernels.layout import along_axes
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("cumsum", scratch=32)
def cumsum(
    xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: tuple[int, ...]
) -> Array:
    dtype = xp.float64 if x.dtype.kind == "f" else x.dtype
    step, lag = -1 if reverse else 1, int(exclusive)

    def scan(lines: Array) -> Array:
        sums = xp.zeros(lines.shape, dtype)
        if lines.size:
            terms = lines[:, ::step][:, : lines.shape[1] - lag]
            sums[:, ::step][:, lag:] = xp.cumsum(terms, axis=1, dtype=dtype)
        return sums

    return along_axes(xp, scan, x, axis)


@kernel("cumsum_bp", scratch=32)
def cumsum_bp(
    xp: Namespace,
    orig_input: Array,
    grad_at_output: Array,
    *,
    exclusive: bool,
    reverse: bool,
    axis: tuple[int, ...],
) -> Array:
    return cumsum(xp, grad_at_output, exclusive=exclusive, reverse=not reverse, axis=axis)
