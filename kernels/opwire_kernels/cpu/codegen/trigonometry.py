"""The tangent and the inverse functions on vectors of float32. They compute in float64."""

import math
from collections.abc import Callable
from functools import partial

from opwire_kernels.cpu.codegen import elementary, fitting
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.libm import libm
from opwire_kernels.cpu.codegen.vector import FLOAT32, FLOAT64, Vector, fma, where, where_needed

_TAN_OF_EIGHTH = math.sqrt(2) - 1


def atan2(y: Vector, x: Vector) -> Vector:
    size = abs(x) + abs(y)
    return where_needed(
        ~((size > 0) & (size < math.inf)), partial(libm, "atan2", y, x), _angle(y, x)
    )


def atan(x: Vector) -> Vector:
    return _angle(x, x.like(1))


def asin(x: Vector) -> Vector:
    return _angle(x, _other_side(x))


def acos(x: Vector) -> Vector:
    return _angle(_other_side(x), x)


def tan(x: Vector) -> Vector:
    return elementary.FUNCTIONS["sin"](x) / elementary.FUNCTIONS["cos"](x)


def asinh(x: Vector) -> Vector:
    size = abs(x)
    near = size * fma(size * size, -1 / 6, 1)
    far = elementary.log(size + fma(x, x, 1).intrinsic("sqrt"))
    return where(size < 2.0**-10, near, far).intrinsic("copysign", x)


def acosh(x: Vector) -> Vector:
    return where(x < 1, math.nan, elementary.log(x + fma(x, x, -1).intrinsic("sqrt")))


def atanh(x: Vector) -> Vector:
    size = abs(x)
    return (elementary.log1p((size + size) / (1 - size)) * 0.5).intrinsic("copysign", x)


def _other_side(x: Vector) -> Vector:
    """Of a right triangle whose hypotenuse is 1."""
    return fma(-x, x, 1).intrinsic("sqrt")


def _angle(y: Vector, x: Vector) -> Vector:
    """atan2 to about 1e-10, unless both operands are 0 or both are infinite."""
    is_steep = abs(y) > abs(x)
    short, long = where(is_steep, abs(x), abs(y)), where(is_steep, abs(y), abs(x))
    is_far = short > long * _TAN_OF_EIGHTH
    t = where(is_far, short - long, short) / where(is_far, short + long, long)
    series = elementary.polynomial(
        -(t * t), fitting.fit(fitting.log_tail, -(_TAN_OF_EIGHTH**2), 0, 6)
    )
    angle = fma(t * t * t * -0.5, series, t) + where(is_far, t.like(math.pi / 4), 0)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return where(x < 0, math.pi - angle, angle).intrinsic("copysign", y)


def _of_any_float(function: Callable[..., Vector], *operands: Vector) -> Vector:
    """Only the C library is accurate enough for float64."""
    if operands[0].dtype == FLOAT64:
        return libm(function.__name__, *operands)
    return cast(function(*[cast(x, FLOAT64) for x in operands]), FLOAT32)


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    each.__name__: partial(_of_any_float, each)
    for each in (tan, asin, acos, atan, atan2, asinh, acosh, atanh)
}
