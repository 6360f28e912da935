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
    """`scan` runs forwards along the middle one of three axes, which are not empty."""
    step = -1 if reverse else 1

    def directed(*lines: Array) -> Array:
        return scan(*[v[:, ::step] for v in lines])[:, ::step]

    return along_axes(xp, directed, x, axis, *others) if x.size else x.copy()


def _delayed(xp: Namespace, totals: Number, first: int, lag: bool = True) -> Number:
    """With `lag`, shifts the totals one step later, which makes a scan exclusive."""
    if not lag:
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
    if lines.dtype.kind != "f":
        return xp.cumprod(lines, axis=1, dtype=lines.dtype)
    plain = xp.cumprod(lines, axis=1, dtype=xp.float64)
    if are_moderate(xp, lines, plain):
        return plain
    del plain
    factors, exponents = balanced(xp, lines, 1)
    return Extended(xp, xp.cumprod(factors, axis=1), xp.cumsum(exponents, axis=1))


def _scanning(running: Callable[[Namespace, Array], Number], identity: int) -> Callable[..., Array]:
    def run(xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: Axes) -> Array:
        def scan(lines: Array) -> Array:
            return _delayed(xp, rounded(running(xp, lines)), identity, exclusive)

        return _along_lines(xp, scan, axis, reverse, x)

    return run


kernel("cumsum", scratch=48)(_scanning(_sums, 0))
kernel("cumprod", scratch=96)(_scanning(_products, 1))


def _weighted(xp: Namespace, u: Number, v: Number) -> Number:
    """Zero times infinity counts as zero."""
    product, had_nan = u * v, xp.isnan(mantissa_of(u)) | xp.isnan(mantissa_of(v))
    return chosen(xp, had_nan | ~xp.isnan(mantissa_of(product)), product, 0)


def _recurrence(xp: Namespace, factors: Array, terms: Array) -> Number:
    def doubled(a: Number, b: Number) -> tuple[Number, Number]:
        """Two steps in a row make one step, with a factor and a term of its own."""
        reach = 1
        while reach < b.shape[1]:
            b[:, reach:] += _weighted(xp, a[:, reach:], b[:, :-reach])
            a[:, reach:] = _weighted(xp, a[:, reach:], a[:, :-reach])
            reach *= 2
        return a, b

    products, totals = doubled(factors.astype(xp.float64), terms.astype(xp.float64))
    # A factor of 0 would hide what became of the products after it.
    if are_moderate(xp, factors, terms, products) and products[:, -1].all():
        return totals
    del products, totals
    return doubled(wide(xp, factors), wide(xp, terms))[1]


@kernel("linear_scan", scratch=176, cost=16)
def linear_scan(
    xp: Namespace, factors: Array, terms: Array, *, exclusive: bool, reverse: bool, axis: Axes
) -> Array:
    def scan(factors: Array, terms: Array) -> Array:
        return _delayed(xp, rounded(_recurrence(xp, factors, terms)), 0, exclusive)

    return _along_lines(xp, scan, axis, reverse, factors, terms)


@kernel("cumprod_bp", scratch=208, cost=16)
def cumprod_bp(
    xp: Namespace,
    orig_input: Array,
    grad_at_output: Array,
    *,
    exclusive: bool,
    reverse: bool,
    axis: Axes,
) -> Array:
    def scan(x: Array, g: Array) -> Array:
        """Each element's gradient comes back through the factors after it."""
        carried = _recurrence(xp, _delayed(xp, x[:, ::-1], 1, not exclusive), g[:, ::-1])
        after = _delayed(xp, carried, 0, exclusive)[:, ::-1]
        return rounded(_weighted(xp, _delayed(xp, _products(xp, x), 1), after))

    return _along_lines(xp, scan, axis, reverse, orig_input, grad_at_output)


@kernel("reduce_prod_bp", scratch=176, cost=8)
def reduce_prod_bp(xp: Namespace, orig_input: Array, grad_at_output: Array, *, axis: Axes) -> Array:
    def scan(x: Array, g: Array) -> Array:
        before, after = (_delayed(xp, _products(xp, lines), 1) for lines in (x, x[:, ::-1]))
        return rounded(before * after[:, ::-1] * g[:, :1])

    kept = grad_at_output.reshape(reduced_shape(orig_input.shape, axis))
    return _along_lines(xp, scan, axis, False, orig_input, xp.broadcast_to(kept, orig_input.shape))
