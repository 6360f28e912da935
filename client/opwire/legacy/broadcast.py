# mypy: ignore-errors
# ruff: noqa
"""Arithmetic between two tensors that broadcast."""

import math
from typing import Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT32, is_float, promote
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion, Swapped
from opwire.legacy._families import Pairwise
from opwire.legacy._fields import Floats
from opwire.legacy._adapter import Grads, Op
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import broadcast
from opwire.legacy._adapter import stretched
from opwire.autodiff.masked import MaskedGradient
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import share_extreme, where
from opwire.legacy.scaling import affine, product


class AddOp(Pairwise, name="add"):
    """x + y."""

    tensorflow_names = ("Add", "AddV2")
    onnx_names = ("Add",)

    def vjp(self, g: Variable) -> Grads:
        return [g, g]


class SubOp(Pairwise, name="subtract"):
    """x - y."""

    aliases = ("Sub", "sub")
    tensorflow_names = onnx_names = ("Sub",)

    def vjp(self, g: Variable) -> Grads:
        return [g, -g]


class RSubOp(Swapped, Pairwise, name="reversesubtract"):
    """y - x."""

    unswapped = SubOp
    aliases = ("RSub",)


class SquaredDifferenceOp(Pairwise, name="squaredsubtract"):
    """The square of x - y."""

    aliases = ("squareddifference",)
    tensorflow_names = ("SquaredDifference",)

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        dx = affine(x, origin=y, gain=g, divisor=0.5)
        return [dx, -dx]


class MulOp(Pairwise, name="multiply"):
    """x times y."""

    aliases = tensorflow_names = onnx_names = ("Mul",)

    def vjp(self, g: Variable) -> Grads:
        return [g * self.y, g * self.x]


class DivOp(Pairwise, name="divide"):
    """x / y. Integers are truncated towards zero."""

    aliases = tensorflow_names = onnx_names = ("Div",)

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        return [g / y, product(-1, g, x, over=[y, y])]


class RealDivOp(DivOp, name="realdiv"):
    """x / y. Integers are truncated towards zero."""

    aliases = tensorflow_names = ("RealDiv",)


class RDivOp(Pairwise, name="reversedivide"):
    """y / x. Integers are truncated towards zero."""

    aliases = ("RDiv",)

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        return [product(-1, g, y, over=[x, x]), g / x]


class DivideNoNan(Pairwise, name="divide_no_nan"):
    """x / y, and 0 wherever y is 0. Integers are truncated towards zero."""

    tensorflow_names = ("DivNoNan",)
    example = {"tensors": [[1, 2, 3], [2, 0, 4]]}

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        is_divided = y != 0
        divisor = y + (~is_divided).astype(y.dtype)
        terms = g / divisor, product(-1, g, x, over=[divisor, divisor])
        return [where(is_divided, term, 0) for term in terms]


class FloorDivOp(Pairwise, name="floordiv"):
    """x / y, rounded down."""

    tensorflow_names = ("FloorDiv",)
    differs = (
        "It rounds the exact quotient down, to agree with floormod. ND4J truncates integers, and "
        "rounds a quotient of floats first, so that 1 / 0.1 gives 10 rather than 9."
    )

    def vjp(self, g: Variable) -> Grads:
        return [0, 0]


class TruncateDivOp(Pairwise, name="truncatediv"):
    """x / y, rounded towards zero."""

    tensorflow_names = ("TruncateDiv",)
    differs = "It truncates the quotient, where ND4J first casts both operands to int32."

    def vjp(self, g: Variable) -> Grads:
        return [0, 0]


class FloorModOp(Pairwise, name="floormod"):
    """The remainder of x / y, with the sign of y."""

    tensorflow_names = ("FloorMod",)

    def vjp(self, g: Variable) -> Grads:
        return [g, -g * FloorDivOp(self.x, self.y).result]


class ModOp(Expansion, Pairwise, name="mod"):
    """The remainder of x / y. As in ND4J, floats take the sign of y and integers that of x."""

    widens = False

    def expand(self, x: Variable, y: Variable) -> Variable:
        return x % y if is_float(x.dtype) else FModOp(x, y).result


class Residue(Pairwise):
    """What is left of x after a whole multiple of y is taken away."""

    def vjp(self, g: Variable) -> Grads:
        return [g, -g * _multiple(self.x, self.y, self.result)]


def _multiple(dividend: Any, divisor: Any, rest: Variable) -> Variable:
    """The rounded quotient alone could fall on the other side of a whole number."""
    return ops.Round(dividend / divisor - rest / divisor).result


class FModOp(Residue, name="fmod"):
    """The remainder of x / y, with the sign of x."""

    op_type, op_num = OpType.TRANSFORM_SAME, 15
    tensorflow_names = ("Mod", "TruncateMod")


class RemainderOp(Residue, name="remainder"):
    """IEEE's remainder: x less the nearest multiple of y, or at a tie the even one."""

    op_type, op_num = OpType.TRANSFORM_ANY, 14


class ReverseMod(Pairwise, name="reversemod"):
    """The remainder of y / x, with the sign of y."""

    differs = "Fractions are kept, where ND4J first casts both operands to int32."

    def vjp(self, g: Variable) -> Grads:
        return [-g * _multiple(self.y, self.x, self.result), g]


class Maximum(Pairwise, name="maximum"):
    """The larger of x and y. At a tie, x takes the gradient."""

    shared_name = "Max"
    tensorflow_names = ("Maximum",)
    onnx_names = ("Max",)

    def vjp(self, g: Variable) -> Grads:
        return share_extreme(g, ops.GreaterThanOrEqual(self.x, self.y).result, self.operands)


class Minimum(Pairwise, name="minimum"):
    """The smaller of x and y. At a tie, x takes the gradient."""

    shared_name = "Min"
    tensorflow_names = ("Minimum",)
    onnx_names = ("Min",)

    def vjp(self, g: Variable) -> Grads:
        return share_extreme(g, ops.LessThanOrEqual(self.x, self.y).result, self.operands)


class MaxPairwise(Maximum, name="max_pairwise"):
    """The larger of x and y. At a tie, x takes the gradient."""

    shared_name = "Max"
    op_type, op_num = OpType.TRANSFORM_SAME, 7


class MinPairwise(Minimum, name="min_pairwise"):
    """The smaller of x and y. At a tie, x takes the gradient."""

    shared_name = "Min"
    op_type, op_num = OpType.TRANSFORM_SAME, 8


class Pow(Pairwise, name="Pow"):
    """x raised to y."""

    tensorflow_names = onnx_names = ("Pow",)

    def vjp(self, g: Variable) -> Grads:
        return PowBp(self.x, self.y, g).results

    def masked_vjp(self, g: MaskedGradient) -> Grads:
        """PowBp sums its terms, so the operands outside the mask are replaced by harmless ones."""
        (x, y), mask = self.operands, g.mask
        assert mask is not None
        is_shared = set(y.shape) <= {1}  # PowBp is quicker with one exponent.
        base, exponent = (stretched(where(mask, each, 1), g.values) for each in (x, y))
        dx, dy = PowBp(base, y if is_shared else exponent, g.applied()).results
        masks = mask, ops.Any(mask).result if is_shared else mask
        return [
            MaskedGradient(*pair, is_applied=False) for pair in zip((dx, dy), masks, strict=True)
        ]


class PowPairwise(Pow, name="pow_pairwise"):
    """x raised to y."""

    op_type, op_num = OpType.TRANSFORM_ANY, 4


class PowBp(Op, name="Pow_bp"):
    """Gradients of Pow with respect to x and y, each summed back to its input's shape."""

    x: Floats
    y: Floats
    dldz: Floats

    differs = (
        "dldz broadcasts too, y's gradient is 0 at x = 0, where ND4J multiplies by ln 0, and an "
        "overflow of x^y spoils no gradient that is in range."
    )
    example = {"tensors": [[1, 2, 3], 2, [1, 1, 1]]}

    def infer(self) -> list[Spec]:
        self._terms()
        return [spec_of(tensor.shape, self.operand_dtype) for tensor in (self.x, self.y)]

    def extent(self) -> int:
        return max(self._terms().size, super().extent())

    def vjp(self, of_dx: Variable | None, of_dy: Variable | None) -> Grads:
        dtype = promote(frozenset({self.operand_dtype, FLOAT32}), True)
        x, y, g = (each.astype(dtype) for each in self.operands)
        # As in the op itself, whatever is differentiated by y is 0 unless x is positive.
        outside = x <= 0
        base, log_size = where(outside, 1, x), ops.Log(abs(x)).result
        log = where(outside, 0, log_size)
        by_x, by_xx = _monomial([y], x, y - 1, log_size), _monomial([y, y - 1], x, y - 2, log_size)
        by_y = [log, *_split_power(base, y, log)]
        by_xy = [where(outside, 0, 1 + y * log), *_split_power(base, y - 1, log)]

        def weighted(for_dx: list[Variable], for_dy: list[Variable], last: Variable) -> Variable:
            pairs = (of_dx, for_dx), (of_dy, for_dy)
            terms = [[weight, last, *factors] for weight, factors in pairs if weight is not None]
            first, *rest = (ops.PowerProduct(term, [1] * len(term)).result for term in terms)
            return sum(rest, first)

        # dldz may have axes that x and y lack.
        ones = ops.BroadcastAs(np.ones((), dtype), g).result
        return [
            weighted(by_xx, by_xy, g),
            weighted(by_xy, [log, *by_y], g),
            weighted(by_x, by_y, ones),
        ]

    def _terms(self) -> Spec:
        """The gradients before they are summed, which can far outnumber every input."""
        return spec_of(broadcast(x=self.x, y=self.y, dldz=self.dldz), self.operand_dtype)


def _monomial(
    coefficients: list[Variable], x: Variable, degree: Variable, log: Variable
) -> list[Variable]:
    """The factors of the coefficients times a power. `log` is that of |x|."""
    for coefficient in coefficients:  # One of 0 cancels the infinite power at x = 0.
        degree = where((coefficient == 0) & (degree < 0) & (x == 0), 0, degree)
    return [*coefficients, *_split_power(x, degree, log)]


def _split_power(x: Variable, degree: Variable, log: Variable) -> list[Variable]:
    """The factors of x^degree. If that is out of range, they are its sign and its fourth roots."""
    size = abs(degree * log)
    is_split = (size > -math.log(np.finfo(x.dtype).tiny)) & (size < math.inf)
    root = where(is_split, abs(x), 1) ** (degree / 4)
    return [where(is_split, ops.Sign(x).result, x) ** degree, *[root] * 4]
