"""Variances, moments and entropies."""

from opwire.composites import statistics
from opwire.ops.api import OpType, declare
from opwire.ops.families.reduction import declare_reduction
from opwire.primitives.statistics import stdev, stdev_bp, variance, variance_bp

_CORRECTED = "{}, with `bias_corrected` true by default."
var = variance.renamed("var", _CORRECTED.format("ReduceVariance"), bias_corrected=True)
std = stdev.renamed("std", _CORRECTED.format("ReduceStdev"), bias_corrected=True)

_OF_ONE = "With `bias_corrected`, one element gives NaN, since it says nothing of the spread."
declare_reduction("ReduceVariance", variance, differs=_OF_ONE)
declare_reduction("ReduceStdev", stdev, differs=_OF_ONE)
declare_reduction("Variance", var, OpType.VARIANCE, 0, differs=_OF_ONE)
declare_reduction("StandardDeviation", std, OpType.SUMMARYSTATS, 1, differs=_OF_ONE)
declare_reduction("VarianceBp", variance_bp)
declare_reduction(
    "StandardDeviationBp",
    stdev_bp,
    differs="Where the deviation is 0 so is its gradient, as that of `abs` is; ND4J gives NaN.",
)

declare_reduction("Moments", statistics.moments, t_args="keep_dims")
declare(
    "SufficientStatistics",
    statistics.sufficient_statistics,
    differs="The shift is subtracted from x, as `normalize_moments` takes it to have been; ND4J "
    "only hands it back.",
)

_AT_ZERO = "A probability of 0 adds nothing, as in the limit; ND4J gives NaN."
declare_reduction("Entropy", statistics.entropy, OpType.REDUCE_FLOAT, 8, differs=_AT_ZERO)
declare_reduction("LogEntropy", statistics.log_entropy, OpType.REDUCE_FLOAT, 9, differs=_AT_ZERO)
declare_reduction(
    "ShannonEntropy",
    statistics.shannon_entropy,
    OpType.REDUCE_FLOAT,
    10,
    differs="ND4J computes -sum(x² ln x²), which is not Shannon's entropy.",
)
