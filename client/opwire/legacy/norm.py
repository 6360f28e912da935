# mypy: ignore-errors
# ruff: noqa
"""Norms, other reductions of absolute values, and their gradients."""

import math
from typing import Literal

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT32, promote
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import Floats, Numbers, TArg
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.reduce import FloatFormula, IndexReduction, Reduction
from opwire.legacy.reduce_bp import FormulaBp, ReductionBp
from opwire.legacy.scaling import SumOfProducts, product, scaled_norm


class Norm1(FloatFormula, name="reduce_norm1"):
    """The sum of the absolute values along the axes."""

    op_type, op_num = OpType.REDUCE_FLOAT, 2
    onnx_names = ("ReduceL1",)

    def expand(self, x: Variable) -> Variable:
        return abs(x).sum(**self.args)


class Norm2(Reduction, name="reduce_norm2"):
    """The Euclidean length along the axes, right even where the squares are out of range."""

    x: Floats

    op_type, op_num = OpType.REDUCE_FLOAT, 3
    tensorflow_names = ("EuclideanNorm",)
    onnx_names = ("ReduceL2",)

    def vjp(self, g: Variable) -> Grads:
        return Norm2Bp(self.x, g, **self.args).results


class SquaredNorm(Reduction, name="reduce_sqnorm"):
    """The sum of the squares along the axes."""

    x: Floats

    op_type, op_num = OpType.REDUCE_FLOAT, 7
    onnx_names = ("ReduceSumSquare",)

    def vjp(self, g: Variable) -> Grads:
        return SquaredNormBp(self.x, g, **self.args).results


class ReduceNormMax(FloatFormula, name="reduce_norm_max"):
    """The largest absolute value along the axes, which is 0 if they are empty."""

    def expand(self, x: Variable) -> Variable:
        return ops.Maximum(abs(x).max(**self.args), 0).result


class NormMax(ReduceNormMax, name="reduce_normmax"):
    """ReduceNormMax, under the name of ND4J's Java class."""

    op_type, op_num = OpType.REDUCE_FLOAT, 4


class Norm(FloatFormula, name="norm"):
    """The norm that `mode` names. The Frobenius, Euclidean and L2 norms are one and the same."""

    mode: TArg[Literal["frobenius", "euclidean", "l1", "l2", "max"]]

    differs = "There is no mode 5, the p-norm, to which ND4J has no way to pass p."
    example = {"args": {"mode": "l2"}, "tensors": [[3, 4]]}

    def expand(self, x: Variable) -> Variable:
        norm = Norm1 if self.mode == "l1" else ReduceNormMax if self.mode == "max" else Norm2
        return norm(x, axis=self.axis, keep_dims=self.keep_dims).result


class AMean(FloatFormula, name="amean"):
    """The mean of the absolute values along the axes."""

    op_type, op_num = OpType.REDUCE_FLOAT, 1

    def expand(self, x: Variable) -> Variable:
        return abs(x).mean(**self.args)


class OfMagnitudes(Expansion, Reduction):
    x: Numbers

    def magnitudes(self, x: Variable) -> Variable:
        """Unsigned, so that the lowest integer, whose absolute value wraps, is the largest."""
        return abs(x).astype(f"u{x.dtype}") if x.dtype.kind == "i" else abs(x)


class ASum(OfMagnitudes, name="asum"):
    """The sum of the absolute values along the axes, in the dtype of x."""

    op_type, op_num = OpType.REDUCE_SAME, 4

    def expand(self, x: Variable) -> Variable:
        return ops.Sum(abs(x), **self.args).result


class Amax(OfMagnitudes, name="amax"):
    """The largest absolute value along the axes, in the dtype of x."""

    shared_name = "AMax"
    op_type, op_num = OpType.REDUCE_SAME, 5

    def expand(self, x: Variable) -> Variable:
        return ops.Maximum(self.magnitudes(x).max(**self.args), 0).result.astype(x.dtype)


class Amin(OfMagnitudes, name="amin"):
    """The smallest absolute value along the axes, in the dtype of x."""

    shared_name = "AMin"
    op_type, op_num = OpType.REDUCE_SAME, 6

    def expand(self, x: Variable) -> Variable:
        return self.magnitudes(x).min(**self.args).astype(x.dtype)


class ArgAmax(OfMagnitudes, IndexReduction, name="argamax"):
    """Where the first largest absolute value is, counted in row-major order over the axes."""

    def expand(self, x: Variable) -> Variable:
        return ops.ArgMax(self.magnitudes(x), **self.args).result


class ArgAmin(OfMagnitudes, IndexReduction, name="argamin"):
    """Where the first smallest absolute value is, counted in row-major order over the axes."""

    def expand(self, x: Variable) -> Variable:
        return ops.ArgMin(self.magnitudes(x), **self.args).result


class Norm1Bp(FormulaBp, name="reduce_norm1_bp"):
    """Gradient of Norm1."""

    def gradient(self, x: Variable, g: Variable) -> Variable:
        return ops.Sign(x).result * self.spread(g)


class Norm2Bp(ReductionBp, name="reduce_norm2_bp"):
    """Gradient of Norm2."""

    differs = "Where the norm is 0 so is its gradient, as that of `abs` is; ND4J gives NaN."

    def vjp(self, g: Variable) -> Grads:
        """The part of g that is at right angles to x, times the gradient over the norm."""
        dtype = promote(frozenset({self.operand_dtype, FLOAT32}), True)
        x, gradient, g = (each.astype(dtype) for each in (*self.operands, g))
        norm, scale = scaled_norm(x, self.axis)
        length = [where(norm == 0, math.inf, norm), scale]
        unit = product(x, over=length)
        step = product(g, ops.Reshapeas(gradient, norm).result, over=length)

        def along(v: Variable) -> Variable:
            return SumOfProducts(unit, v, axis=self.axis, keep_dims=True).result

        # A multiple of x changes nothing. This one removes the dominant term, which would cancel.
        is_top = abs(unit) > 0.75
        multiple = where(is_top, step / unit, 0).sum(self.axis, keep_dims=True)
        step = where(is_top, 0, step - multiple * unit)
        return [step - unit * along(step), ops.Reshapeas(along(g), gradient).result]


class SquaredNormBp(FormulaBp, name="reduce_sqnorm_bp"):
    """Gradient of SquaredNorm."""

    def gradient(self, x: Variable, g: Variable) -> Variable:
        return product(x, self.kept(g), 2)


class NormMaxBp(FormulaBp, name="reduce_norm_max_bp"):
    """Gradient of ReduceNormMax, which goes to the first of the largest absolute values."""

    def gradient(self, x: Variable, g: Variable) -> Variable:
        return ops.Sign(x).result * ops.MaxBp(abs(x), g, axis=self.axis).result
