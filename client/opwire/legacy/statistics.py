# mypy: ignore-errors
# ruff: noqa
"""Variances, moments and entropies."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import is_float
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoTensor,
    Axes,
    BArg,
    Flag,
    Floats,
    IArg,
    Numbers,
    Scalar,
    TArg,
)
from opwire.legacy._adapter import Fused
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import check_scalar, check_broadcasts, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.normalization import statistics_of
from opwire.legacy.reduce import FloatFormula, Reduction, reduced_count
from opwire.legacy.reduce_bp import FormulaBp
from opwire.legacy.scaling import product


class Dispersion(Reduction):
    x: Floats
    _: KW_ONLY
    bias_corrected: BArg[Flag] = False

    keeps_wide_integers = True
    differs = "With `bias_corrected`, one element gives NaN, since it says nothing of the spread."

    def kernel_args(self) -> dict[str, Any]:
        return super().kernel_args() | {"bias_corrected": self.bias_corrected}


class ReduceVariance(Dispersion, name="reduce_variance"):
    """The variance along the axes. It divides by n, or with `bias_corrected` by n - 1."""

    def vjp(self, g: Variable) -> Grads:
        return VarianceBp(self.x, g, **self.args).results


class ReduceStdev(Dispersion, name="reduce_stdev"):
    """The standard deviation along the axes, which is the root of ReduceVariance."""

    def vjp(self, g: Variable) -> Grads:
        return StandardDeviationBp(self.x, g, **self.args).results


class Variance(ReduceVariance, name="var"):
    """ReduceVariance, with `bias_corrected` true by default."""

    _: KW_ONLY
    bias_corrected: BArg[Flag] = True

    op_type, op_num = OpType.VARIANCE, 0


class StandardDeviation(ReduceStdev, name="std"):
    """ReduceStdev, with `bias_corrected` true by default."""

    _: KW_ONLY
    bias_corrected: BArg[Flag] = True

    op_type, op_num = OpType.SUMMARYSTATS, 1


class DispersionBp(FormulaBp, Fused):
    _: KW_ONLY
    bias_corrected: BArg[Flag] = False

    def kernel_args(self) -> dict[str, Any]:
        return super().kernel_args() | {"bias_corrected": self.bias_corrected}

    def divisor(self, x: Variable) -> Variable:
        return reduced_count(x, self.axis) - int(self.bias_corrected)


class VarianceBp(DispersionBp, name="reduce_variance_bp"):
    """Gradient of ReduceVariance."""

    def gradient(self, x: Variable, g: Variable) -> Variable:
        _, deviations, _, scale = statistics_of(x, self.axis)
        return product(deviations, scale, self.kept(g), 2, over=[self.divisor(x)])


class StandardDeviationBp(DispersionBp, name="reduce_stdev_bp"):
    """Gradient of ReduceStdev."""

    differs = "Where the deviation is 0 so is its gradient, as that of `abs` is; ND4J gives NaN."

    def gradient(self, x: Variable, g: Variable) -> Variable:
        scaled = g / ops.Sqrt(self.divisor(x)).result
        return ops.Norm2Bp(statistics_of(x, self.axis).centered, scaled, axis=self.axis).result


class Moments(FloatFormula, name="moments"):
    """The mean and the variance along the axes. The variance divides by n."""

    _: KW_ONLY
    keep_dims: TArg[Flag] = False

    keeps_wide_integers = True

    def expand(self, x: Variable) -> Results:
        return x.mean(**self.args), ReduceVariance(x, **self.args).result


class SufficientStatistics(Expansion, name="sufficient_statistics"):
    """The count, the sum and the sum of squares of x - shift along the axes, and any shift."""

    x: Numbers
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()
    _: KW_ONLY
    shift: Annotated[TArg[Scalar | None], AlsoTensor(2)] = None

    differs = (
        "The shift is subtracted from x, as `normalize_moments` takes it to have been; ND4J only "
        "hands it back."
    )
    example = Reduction.example

    def expand(self, x: Variable) -> Results:
        shifts = []
        if isinstance(self.shift, Variable):
            shifts = [self.shift.reshape(()).astype(x.dtype)]
        elif isinstance(self.shift, int | float):
            check_scalar("shift", self.shift, x.dtype)
            shifts = [constant(np.array(self.shift)).astype(x.dtype)]
        x = x - shifts[0] if shifts else x
        if is_float(x.dtype):
            squares = ops.SquaredNorm(x, axis=self.axis).result
        else:
            squares = ops.Sum(x**2, axis=self.axis).result
        return reduced_count(x, self.axis), ops.Sum(x, axis=self.axis).result, squares, *shifts


class NormalizeMoments(Fused, name="normalize_moments"):
    """The mean and the variance, from the outputs of SufficientStatistics.

    Despite their names, `means` holds the sums and `variances` the sums of squares. A variance
    that only rounding took below 0 gives 0.
    """

    counts: Floats
    means: Floats
    variances: Floats
    _: KW_ONLY
    shift: TArg[Scalar] = 0

    example = {"tensors": [2, [4, 6], [10, 26]]}

    def expand(self, counts: Variable, sums: Variable, squares: Variable) -> Results:
        match_shape("variances", squares, sums.shape, "means")
        counts = counts.reshape(()) if set(counts.shape) == {1} else counts
        check_broadcasts("counts", counts.shape, sums.shape)
        mean = sums / counts
        return mean + self.shift if self.shift else mean, squares / counts - mean**2


class Entropy(FloatFormula, name="entropy"):
    """-sum(x ln x) along the axes."""

    op_type, op_num = OpType.REDUCE_FLOAT, 8
    differs = "A probability of 0 adds nothing, as in the limit; ND4J gives NaN."

    def expand(self, x: Variable) -> Variable:
        return 0 - (x * ops.Log(where(x == 0, 1, x)).result).sum(**self.args)


class LogEntropy(FloatFormula, name="logentropy"):
    """The natural logarithm of Entropy."""

    op_type, op_num = OpType.REDUCE_FLOAT, 9
    differs = Entropy.differs

    def expand(self, x: Variable) -> Variable:
        return ops.Log(Entropy(x, **self.args).result).result


class ShannonEntropy(FloatFormula, name="shannonentropy"):
    """-sum(x log2 x) along the axes: the entropy in bits."""

    op_type, op_num = OpType.REDUCE_FLOAT, 10
    differs = "ND4J computes -sum(x² ln x²), which is not Shannon's entropy."

    def expand(self, x: Variable) -> Variable:
        return Entropy(x, **self.args).result / math.log(2)
