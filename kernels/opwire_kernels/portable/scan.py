"""Scans. Floats run in float64, and again with a wider exponent if a step leaves its range."""

from collections.abc import Callable
from functools import partial

from opwire_kernels.extended import (
    Extended,
    Number,
    are_moderate,
    balanced,
    chosen,
    mantissa_of,
    moved,
    rounded,
    wide,
    without_overflow,
)
from opwire_kernels.layout import along_axes
from opwire_kernels.portable.reduction import Axes, reduced_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _along_lines(
    xp: Namespace, scan: Callable[..., Array], axis: Axes, reverse: bool, x: Array, *others: Array
) -> Array:
    """Reshapes the inputs to three axes, and runs `scan` along the middle one, perhaps reversed."""
    step = -1 if reverse else 1

    def directed(*lines: Array) -> Array:
        return scan(*[v[:, ::step] for v in lines])[:, ::step]

    return along_axes(xp, directed, x, axis, *others) if x.size else x.copy()


def _exclusive(xp: Namespace, totals: Number, first: int, enabled: bool = True) -> Number:
    """If `enabled`, makes a scan exclusive: shifts it one step later, and starts with `first`."""
    if not enabled:
        return totals
    is_later = (xp.arange(totals.shape[1]) > 0)[:, None]
    return chosen(xp, is_later, moved(partial(xp.roll, shift=1, axis=1), totals), first)


def _sums(xp: Namespace, lines: Array) -> Number:
    if lines.dtype.kind != "f":
        return xp.cumsum(lines, axis=1, dtype=lines.dtype)
    add_up = partial(xp.cumsum, axis=1, dtype=xp.float64)
    plain = add_up(lines)
    if lines.dtype.itemsize < 8 or xp.isfinite(plain).all():
        return plain
    return without_overflow(xp, add_up, plain, lines)


def _products(xp: Namespace, lines: Array) -> Number:
    if (kind := lines.dtype.kind) != "f":
        return xp.cumprod(lines, axis=1, dtype=xp.complex128 if kind == "c" else lines.dtype)
    plain = xp.cumprod(lines, axis=1, dtype=xp.float64)
    if are_moderate(xp, lines, plain):
        return plain
    del plain
    factors, exponents = balanced(xp, lines, 1)
    return Extended(xp, xp.cumprod(factors, axis=1), xp.cumsum(exponents, axis=1))


def _scan_kernel(
    running: Callable[[Namespace, Array], Number], identity: int
) -> Callable[..., Array]:
    def run(xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: Axes) -> Array:
        def scan(lines: Array) -> Array:
            return _exclusive(xp, rounded(running(xp, lines)), identity, exclusive)

        return _along_lines(xp, scan, axis, reverse, x)

    return run


kernel("cumsum", scratch=48)(_scan_kernel(_sums, 0))
kernel("cumprod", scratch=96)(_scan_kernel(_products, 1))


def _times(xp: Namespace, u: Number, v: Number) -> Number:
    """u v, where zero times infinity counts as zero."""
    product, had_nan = u * v, xp.isnan(mantissa_of(u)) | xp.isnan(mantissa_of(v))
    return chosen(xp, had_nan | ~xp.isnan(mantissa_of(product)), product, 0)


def _recurrence(xp: Namespace, factors: Array, terms: Array) -> Number:
    def doubled(a: Number, b: Number) -> tuple[Number, Number]:
        """Composes pairs of steps, then pairs of those: two steps have one factor and one term."""
        distance = 1
        while distance < b.shape[1]:
            b[:, distance:] += _times(xp, a[:, distance:], b[:, :-distance])
            a[:, distance:] = _times(xp, a[:, distance:], a[:, :-distance])
            distance *= 2
        return a, b

    products, totals = doubled(factors.astype(xp.float64), terms.astype(xp.float64))
    # After a factor of 0 every product is 0, which would hide an overflow or underflow.
    if are_moderate(xp, factors, terms, products) and products[:, -1].all():
        return totals
    del products, totals
    return doubled(wide(xp, factors), wide(xp, terms))[1]


@kernel("linear_scan", scratch=176, cost=16)
def linear_scan(
    xp: Namespace, factors: Array, terms: Array, *, exclusive: bool, reverse: bool, axis: Axes
) -> Array:
    def scan(factors: Array, terms: Array) -> Array:
        return _exclusive(xp, rounded(_recurrence(xp, factors, terms)), 0, exclusive)

    return _along_lines(xp, scan, axis, reverse, factors, terms)


@kernel("cumprod_bp", scratch=208, cost=16)
def cumprod_bp(
    xp: Namespace, x: Array, gradient: Array, *, exclusive: bool, reverse: bool, axis: Axes
) -> Array:
    def scan(x: Array, g: Array) -> Array:
        """Each element's gradient comes back through the factors after it."""
        carried = _recurrence(xp, _exclusive(xp, x[:, ::-1], 1, not exclusive), g[:, ::-1])
        after = _exclusive(xp, carried, 0, exclusive)[:, ::-1]
        return rounded(_times(xp, _exclusive(xp, _products(xp, x), 1), after))

    return _along_lines(xp, scan, axis, reverse, x, gradient)


@kernel("reduce_prod_bp", scratch=176, cost=8)
def reduce_prod_bp(xp: Namespace, x: Array, gradient: Array, *, axis: Axes) -> Array:
    def scan(x: Array, g: Array) -> Array:
        before, after = (_exclusive(xp, _products(xp, lines), 1) for lines in (x, x[:, ::-1]))
        return rounded(before * after[:, ::-1] * g[:, :1])

    kept = gradient.reshape(reduced_shape(x.shape, axis))
    return _along_lines(xp, scan, axis, False, x, xp.broadcast_to(kept, x.shape))
