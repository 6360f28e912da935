"""The gradients of x^y, right even where the power itself is out of range."""

from opwire_kernels import float64
from opwire_kernels.layout import sum_to_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("Pow_bp", scratch=144)
def power_bp(xp: Namespace, x: Array, y: Array, dldz: Array) -> tuple[Array, Array]:
    shapes = x.shape, y.shape
    x, y, g = xp.broadcast_arrays(*(v.astype(xp.float64, copy=False) for v in (x, y, dldz)))
    log_x = xp.log(x)
    mantissa, exponent = _split_power(xp, x, y)

    # With exponents kept apart until the end, only a result that is out of range can overflow.
    (gm, ge), (xm, xe), (ym, ye) = xp.frexp(g), xp.frexp(x), xp.frexp(y)
    dx = xp.ldexp(mantissa / xm * ym * gm, exponent - xe + ye + ge)
    dy = xp.ldexp(mantissa * log_x * gm, exponent + ge)

    finite = xp.isfinite(x) & xp.isfinite(y) & (x != 0)
    # The sign comes from y itself, since y - 1 may have been rounded.
    limit = xp.where(xp.signbit(x) & (y % 2 == 0), -y, y) * xp.power(xp.abs(x), y - 1)
    dx = xp.where(y == 0, 0.0, xp.where(finite, dx, g * limit))
    dy = xp.where(x <= 0, 0.0, xp.where(finite, dy, g * (xp.power(x, y) * log_x)))
    return sum_to_shape(xp, dx, shapes[0]), sum_to_shape(xp, dy, shapes[1])


def _split_power(xp: Namespace, x: Array, y: Array) -> tuple[Array, Array]:
    """x^y as mantissa * 2^exponent, even where float64 cannot hold it."""
    whole = xp.power(x, y)
    mantissa, exponent = xp.frexp(whole)
    # A fourth root is in range wherever any gradient could be.
    root = xp.clip(xp.power(xp.abs(x), y / 4), float64.SMALLEST, float64.LARGEST)
    root_mantissa, root_exponent = xp.frexp(root)
    out_of_range = xp.isinf(whole) | (xp.abs(whole) < float64.SMALLEST_NORMAL)
    return (
        xp.where(out_of_range, xp.copysign(root_mantissa**4, whole), mantissa),
        xp.where(out_of_range, 4 * root_exponent, exponent),
    )
