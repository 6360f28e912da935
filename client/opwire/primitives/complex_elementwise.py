"""The elementwise ops on complex numbers. Generated kernels have none, so these are not fused."""

from collections.abc import Callable, Sequence

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import BOOL, DType, is_complex, real_dtype
from opwire.core.errors import InvalidArgumentError
from opwire.ir import COMPLEX, Definition, Value, elementwise, primitive
from opwire.ir.params import Floats, Numbers
from opwire.primitives import arithmetic, comparison, exponential, rounding, trigonometry
from opwire.primitives.casting import cast
from opwire.primitives.comparison import isfinite, isinf, isnan, where
from opwire.primitives.complex_parts import EXAMPLE, by_parts, from_parts, imag, real
from opwire.primitives.exponential import exp, log, sqrt
from opwire.primitives.power import power
from opwire.primitives.trigonometry import atan2, cos, cosh, sin, sinh


@primitive(internal=True, elementwise=True, **COMPLEX)
def complex_function(operands: Sequence[Floats], *, name: str) -> DType:
    """The function that NumPy has under this name."""
    return real_dtype(operands[0].dtype) if name == "abs" else operands[0].dtype


@elementwise(widens=False, **COMPLEX, example=EXAMPLE)
def conj(x: Numbers) -> Value:
    """The complex conjugate."""
    return complex_function([x], name="conjugate") if is_complex(x.dtype) else x


@elementwise(**COMPLEX, example=EXAMPLE)
def angle(x: Floats) -> Value:
    """The angle from the positive real axis, from -pi to pi."""
    return atan2(imag(x), real(x)) if is_complex(x.dtype) else atan2(0, x)


_SLOPES: dict[str, tuple[Definition, Callable[[Value, Value], Value]]] = {
    "exp": (exp, lambda x, y: y),
    "expm1": (exponential.expm1, lambda x, y: exp(x)),
    "log": (log, lambda x, y: 1 / x),
    "log1p": (exponential.log1p, lambda x, y: 1 / (1 + x)),
    "sqrt": (sqrt, lambda x, y: 0.5 / y),
    "sin": (sin, lambda x, y: cos(x)),
    "cos": (cos, lambda x, y: -sin(x)),
    "tan": (trigonometry.tan, lambda x, y: (1 / cos(x)) ** 2),
    "sinh": (sinh, lambda x, y: cosh(x)),
    "cosh": (cosh, lambda x, y: sinh(x)),
    "tanh": (trigonometry.tanh, lambda x, y: (1 / cosh(x)) ** 2),
    "arcsin": (trigonometry.asin, lambda x, y: 1 / cos(y)),
    "arccos": (trigonometry.acos, lambda x, y: -1 / sin(y)),
    "arctan": (trigonometry.atan, lambda x, y: 1 / (x + 1j) / (x - 1j)),
    "arcsinh": (trigonometry.asinh, lambda x, y: 1 / cosh(y)),
    "arccosh": (trigonometry.acosh, lambda x, y: 1 / sinh(y)),
    "arctanh": (trigonometry.atanh, lambda x, y: 1 / (1 - x) / (1 + x)),
}
"""By NumPy's name: each analytic function's op, and its derivative at x, where its value is y."""

_OPS = {name: op for name, (op, _) in _SLOPES.items()} | {
    "add": arithmetic.add,
    "subtract": arithmetic.subtract,
    "multiply": arithmetic.multiply,
    "divide": arithmetic.divide,
    "power": power,
    "negative": arithmetic.negative,
    "abs": arithmetic.absolute,
    "sign": arithmetic.sign,
}


def _define(op: Definition, name: str) -> None:
    op.defcomplex(lambda **operands: complex_function([*operands.values()], name=name))


for _name, _op in _OPS.items():
    _define(_op, _name)


@complex_function.defvjp
def _(g: Value, out: Value, operands: Sequence[Value], *, name: str) -> Grads:
    """An analytic function multiplies the gradient by the conjugate of its derivative."""
    x, y = operands[0], operands[-1]
    out = _OPS[name](*operands)  # A graph holds only ops with wire names. The compiler merges them.
    match name:
        case "add":
            return [g, g]
        case "subtract":
            return [g, -g]
        case "multiply":
            return [g * conj(y), g * conj(x)]
        case "divide":
            return [g / conj(y), -g * conj(out / y)]
        case "power":
            by_x = where(y == 0, 0, y * x ** (y - 1))
            return [g * conj(by_x), g * conj(where(out == 0, 0, out * log(x)))]
        case "negative":
            return [-g]
        case "abs":
            return [g * arithmetic.sign(x)]
        case "sign":  # Only the part of g that is along the unit circle counts.
            return [where(x == 0, 0, out * from_parts(0, imag(g * conj(out)) / abs(x)))]
    return [g * conj(_SLOPES[name][1](x, out))]


conj.defvjp(lambda g, out, x: conj(g))

arithmetic.reciprocal.defcomplex(lambda x: 1 / x)
arithmetic.square.defcomplex(lambda x: x * x)
rounding.rint.defcomplex(lambda x: by_parts(rounding.rint, x))
rounding.round_half_away.defcomplex(lambda x: by_parts(rounding.round_half_away, x))

comparison.equal.defcomplex(lambda x, y: (real(x) == real(y)) & (imag(x) == imag(y)))
comparison.not_equal.defcomplex(lambda x, y: (real(x) != real(y)) | (imag(x) != imag(y)))
isnan.defcomplex(lambda x: isnan(real(x)) | isnan(imag(x)))
isinf.defcomplex(lambda x: isinf(real(x)) | isinf(imag(x)))
isfinite.defcomplex(lambda x: isfinite(real(x)) & isfinite(imag(x)))
where.defcomplex(lambda cond, x, y: by_parts(lambda *parts: where(cond, *parts), x, y))


@cast.defcomplex
def _(x: Value, dst: DType) -> Value:
    if dst == BOOL:
        return (real(x) != 0) | (imag(x) != 0)
    if not is_complex(dst):
        raise InvalidArgumentError(
            f"dst: expected bool or a complex dtype for {x.dtype}, got {dst}; "
            "take the real part first"
        )
    if not is_complex(x.dtype):
        return from_parts(x.astype(real_dtype(dst)), 0)
    return x if x.dtype == dst else by_parts(lambda part: part.astype(real_dtype(dst)), x)
