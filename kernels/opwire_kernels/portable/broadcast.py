from opwire_kernels import float64
from opwire_kernels.errors import BadValueError
from opwire_kernels.layout import laid_out, sum_to_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

kernel.ufuncs(add="add", subtract="subtract", multiply="multiply")
kernel.ufuncs(maximum="maximum", minimum="minimum")


@kernel("divide", elementwise=True, ufunc="divide", scratch=24)
def divide(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return x / y
    quotient = floordiv(xp, x, y)
    return quotient + (((x < 0) != (y < 0)) & (quotient * y != x))


@kernel("reversedivide", elementwise=True, scratch=24)
def reversedivide(xp: Namespace, x: Array, y: Array) -> Array:
    _check_divisor("x", x)
    return divide(xp, y, x)


@kernel("truncatediv", elementwise=True, scratch=24)
def truncatediv(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.trunc(x / y) if x.dtype.kind == "f" else divide(xp, x, y)


@kernel("divide_no_nan", elementwise=True, scratch=40)
def divide_no_nan(xp: Namespace, x: Array, y: Array) -> Array:
    is_zero = y == 0
    return xp.where(is_zero, 0, divide(xp, x, y if y.dtype.kind == "f" else y + is_zero))


@kernel("floordiv", elementwise=True, scratch=56)
def floordiv(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":  # CuPy floors the rounded quotient, which disagrees with the remainder.
        x, y = x.astype(xp.float64, copy=False), y.astype(xp.float64, copy=False)
        rest, quotient = xp.fmod(x, y), x / y
        floor = xp.rint((x - rest) / y) - _has_other_sign(rest, y)
        return xp.where(xp.isinf(quotient), quotient, xp.copysign(floor, quotient))
    _check_divisor("y", y)
    return x // y


def _check_divisor(name: str, divisor: Array) -> None:
    if divisor.dtype.kind != "f" and not divisor.all():
        raise BadValueError(f"{name}: expected no integer division by zero; cast to a float dtype")


@kernel("floormod", elementwise=True, scratch=24)
def floormod(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind != "f":
        return x - floordiv(xp, x, y) * y
    rest = xp.fmod(x, y)  # Exact, which CuPy's remainder is not.
    return xp.where(_has_other_sign(rest, y), rest + y, xp.copysign(rest, y))


@kernel("fmod", elementwise=True, scratch=24)
def fmod(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.fmod(x, y) if x.dtype.kind == "f" else x - divide(xp, x, y) * y


@kernel("reversemod", elementwise=True, scratch=24)
def reversemod(xp: Namespace, x: Array, y: Array) -> Array:
    _check_divisor("x", x)
    return fmod(xp, y, x)


@kernel("remainder", elementwise=True, scratch=56)
def remainder(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind != "f":
        quotient = floordiv(xp, x, y)
        rest = x - quotient * y
        is_up = xp.where(rest == y - rest, quotient & 1 == 1, (rest > y - rest) == (y > 0))
        return xp.where(is_up, rest - y, rest)
    # Every step is exact. The remainder by twice y also tells whether the quotient is odd.
    step = xp.abs(y)
    rest = xp.fmod(xp.abs(x), 2 * step)
    is_odd = rest >= step
    rest = xp.where(is_odd, rest - step, rest)
    is_up = (2 * rest > step) | ((2 * rest == step) & is_odd)
    return xp.where(is_up, rest - step, rest) * xp.copysign(xp.ones((), x.dtype), x)


def _has_other_sign(rest: Array, y: Array) -> Array:
    return (rest != 0) & ((rest < 0) != (y < 0))


@kernel("Pow", elementwise=True, scratch=28)
def power(xp: Namespace, x: Array, y: Array) -> Array:
    if y.dtype.kind == "i" and y.size and (lowest := y.min().item()) < 0:
        raise BadValueError(
            f"y: expected no negative power of an integer, got {lowest}; cast to a float dtype"
        )
    x, y = laid_out(xp, x), laid_out(xp, y)
    # NumPy takes a lone 0.5 for sqrt, which differs at -0 and -inf.
    if y.dtype.kind == "f" and (is_root := y == 0.5).any() and xp.signbit(x).any():
        x = xp.where(is_root & ((x == 0) | xp.isinf(x)), xp.abs(x), x)
    return xp.power(x, y)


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
    dx = xp.where(y == 0, 0.0, xp.where(finite, dx, g * (y * xp.power(x, y - 1))))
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


@kernel("squaredsubtract", elementwise=True)
def squaredsubtract(xp: Namespace, x: Array, y: Array) -> Array:
    difference = x - y
    difference *= difference
    return difference
