from collections.abc import Callable

from opwire_kernels.layout import along_axes
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scanning(function: str, identity: int) -> Callable[..., Array]:
    def run(
        xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: tuple[int, ...]
    ) -> Array:
        dtype = xp.float64 if x.dtype.kind == "f" else x.dtype
        step, lag = -1 if reverse else 1, int(exclusive)

        def scan(lines: Array) -> Array:
            totals = xp.full(lines.shape, identity, dtype)
            if lines.size:
                terms = lines[:, ::step][:, : lines.shape[1] - lag]
                totals[:, ::step][:, lag:] = getattr(xp, function)(terms, axis=1, dtype=dtype)
            return totals

        return along_axes(xp, scan, x, axis)

    return run


cumsum = kernel("cumsum", scratch=32)(_scanning("cumsum", 0))
kernel("cumprod", scratch=32)(_scanning("cumprod", 1))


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


@kernel("linear_scan", scratch=72, cost=16)
def linear_scan(
    xp: Namespace,
    factors: Array,
    terms: Array,
    *,
    exclusive: bool,
    reverse: bool,
    axis: tuple[int, ...],
) -> Array:
    """By doubling: two steps in a row make one step, with a factor and a term of its own."""
    step, lag = -1 if reverse else 1, int(exclusive)

    def times(u: Array, v: Array) -> Array:
        return xp.where(((u == 0) & xp.isinf(v)) | (xp.isinf(u) & (v == 0)), 0.0, u * v)

    def scan(factors: Array, terms: Array) -> Array:
        result, length, reach = xp.zeros(terms.shape, xp.float64), terms.shape[1], 1
        if result.size:
            a, b = factors[:, ::step].astype(xp.float64), terms[:, ::step].astype(xp.float64)
            while reach < length:
                b[:, reach:] += times(a[:, reach:], b[:, :-reach])
                a[:, reach:] = times(a[:, reach:], a[:, :-reach])
                reach *= 2
            result[:, ::step][:, lag:] = b[:, : length - lag]
        return result

    return along_axes(xp, scan, factors, axis, terms)
