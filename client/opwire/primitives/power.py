"""x raised to y, with gradients that are right even where the power itself is out of range."""

import math

import numpy as np

from opwire.autodiff.backward import Grads, as_gradient_of
from opwire.autodiff.masked import MaskedGradient
from opwire.ir import KernelCall, Value, elementwise, primitive, spec_of
from opwire.ir.params import Floats, Numbers
from opwire.ir.rules import broadcast, is_known
from opwire.primitives.arithmetic import sign
from opwire.primitives.casting import widened
from opwire.primitives.checks import require
from opwire.primitives.comparison import where
from opwire.primitives.exponential import log
from opwire.primitives.reduction import reduce_any
from opwire.primitives.scalar import binary, internal_scalar_op
from opwire.primitives.scaling import power_product
from opwire.primitives.shape import is_one_value, ones_like

_unchecked_power = internal_scalar_op("power", binary)


@elementwise(name="Pow")
def power(x: Numbers, y: Numbers) -> Value:
    """x raised to y."""
    if y.dtype.kind == "i":
        message = "y: expected no negative power of an integer, got {value}; cast to a float dtype"
        y = require(y, y >= 0, message)
    return _unchecked_power(x, y)


@power.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    return power_bp.outputs(x, y, g)


@power.defvjp_masked
def _(g: MaskedGradient, out: Value, x: Value, y: Value) -> Grads:
    """`power_bp` sums its terms, so the operands outside the mask are replaced by harmless ones."""
    mask, is_shared = g.mask, is_one_value(y)  # `power_bp` is quicker with one exponent.
    base, exponent = (as_gradient_of(g.values, where(mask, each, 1)) for each in (x, y))
    dx, dy = power_bp.outputs(base, y if is_shared else exponent, g.applied())
    return [
        MaskedGradient(dx, mask, is_applied=False),
        MaskedGradient(dy, reduce_any(mask) if is_shared else mask, is_applied=False),
    ]


@primitive(name="Pow_bp", example={"tensors": [[1, 2, 3], 2, [1, 1, 1]]})
def power_bp(x: Floats, y: Floats, dldz: Floats) -> KernelCall:
    """Gradients of Pow with respect to x and y, each summed back to its input's shape."""
    terms = spec_of(broadcast(x=x, y=y, dldz=dldz), x.dtype)  # They may far outnumber any input.
    return KernelCall([x.spec, y.spec], extent=terms.size if is_known(terms.shape) else 0)


@power_bp.defvjp
def _(weights: tuple[Value | None, ...], out: object, x: Value, y: Value, g: Value) -> Grads:
    x, y, g = map(widened, (x, y, g))
    # As in the op itself, whatever is differentiated by y is 0 unless x is positive.
    outside = x <= 0
    base, log_size = where(outside, 1, x), log(abs(x))
    log_x = where(outside, 0, log_size)
    by_x, by_xx = _monomial([y], x, y - 1, log_size), _monomial([y, y - 1], x, y - 2, log_size)
    by_y = [log_x, *_split_power(base, y, log_x)]
    by_xy = [where(outside, 0, 1 + y * log_x), *_split_power(base, y - 1, log_x)]

    def weighted(for_dx: list[Value], for_dy: list[Value], last: Value) -> Value:
        pairs = zip(weights, (for_dx, for_dy), strict=True)
        terms = [[weight, last, *factors] for weight, factors in pairs if weight is not None]
        first, *rest = (power_product(term, [1] * len(term)) for term in terms)
        return sum(rest, first)

    return [
        weighted(by_xx, by_xy, g),
        weighted(by_xy, [log_x, *by_y], g),
        weighted(by_x, by_y, ones_like(g)),  # dldz may have axes that x and y lack.
    ]


def _monomial(coefficients: list[Value], x: Value, degree: Value, log_size: Value) -> list[Value]:
    """The factors of the coefficients times x^degree. `log_size` is ln |x|."""
    for coefficient in coefficients:  # A coefficient of 0 cancels the infinite power at x = 0.
        degree = where((coefficient == 0) & (degree < 0) & (x == 0), 0, degree)
    return [*coefficients, *_split_power(x, degree, log_size)]


def _split_power(x: Value, degree: Value, log_size: Value) -> list[Value]:
    """The factors of x^degree. If that is out of range, they are its sign and its fourth roots."""
    size = abs(degree * log_size)
    is_split = (size > -math.log(np.finfo(x.dtype).tiny)) & (size < math.inf)
    root = where(is_split, abs(x), 1) ** (degree / 4)
    return [where(is_split, sign(x), x) ** degree, *[root] * 4]
