"""Moments and entropies."""

import math
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import is_float
from opwire.ir import Value, composite, constant, elementwise
from opwire.ir.params import Axes, Dynamic, Flag, Floats, Numbers, Scalar
from opwire.ir.rules import check_broadcasts, check_scalar, match_shape
from opwire.primitives.axes import reduced_count
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.exponential import log
from opwire.primitives.norm import squared_norm
from opwire.primitives.reduction import reduce_sum
from opwire.primitives.shape import MATRIX, is_one_value, shaped_as, zeros_like
from opwire.primitives.statistics import variance

_ROUNDING = 2.0**-5
"""The largest relative error that we put down to rounding. Sums in bfloat16 come near to it."""


@composite(exact_integers=8)
def moments(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> list[Value]:
    """The mean and the variance along the axes. The variance divides by n."""
    return [x.mean(axis, keep_dims=keep_dims), variance(x, keep_dims=keep_dims, axis=axis)]


@composite(example={"args": {"axis": [1]}, "tensors": [MATRIX]})
def sufficient_statistics(
    x: Numbers, axis: Dynamic[Axes] = (), *, shift: Dynamic[Scalar | None] = None
) -> list[Value]:
    """The count, the sum and the sum of squares of x - shift along the axes, and any shift."""
    shifts = []
    if isinstance(shift, Value):
        shifts = [shift.reshape(()).astype(x.dtype)]
    elif shift is not None:
        check_scalar("shift", shift, x.dtype)
        shifts = [constant(shift).astype(x.dtype)]
    x = x - shifts[0] if shifts else x
    squares = squared_norm(x, axis=axis) if is_float(x.dtype) else reduce_sum(x**2, axis=axis)
    return [reduced_count(x, axis), reduce_sum(x, axis=axis), squares, *shifts]


@composite(example={"tensors": [2, [4, 6], [10, 26]]})
def normalize_moments(
    counts: Floats, means: Floats, variances: Floats, *, shift: Scalar = 0
) -> list[Value]:
    """The mean and the variance, from the outputs of SufficientStatistics.

    Despite their names, `means` holds the sums and `variances` the sums of squares. A variance
    that only rounding took below 0 gives 0.
    """
    match_shape("variances", variances, means.shape, "means")
    counts = _as_scalar_if_one(counts)
    check_broadcasts("counts", counts.shape, means.shape)
    mean = means / counts
    return [mean + shift if shift else mean, _variance_from_sums(counts, mean, variances)]


def _as_scalar_if_one(x: Value) -> Value:
    return x.reshape(()) if x.ndim and is_one_value(x) else x


@elementwise(internal=True)
def _variance_from_sums(counts: Floats, mean: Floats, squares: Floats) -> Value:
    mean_square = squares / counts
    result = mean_square - mean * mean
    # Far below 0, the inputs are at fault and not rounding.
    return where((result < 0) & (result >= mean_square * -_ROUNDING), 0, result)


@normalize_moments.defvjp
def _(gs: Any, outs: Any, counts: Value, sums: Value, squares: Value, *, shift: float) -> Grads:
    """It ignores the clamp at 0, which only undoes rounding."""
    n, sums, squares = map(widened, (_as_scalar_if_one(counts), sums, squares))
    (of_mean, of_variance), mean = gs, sums / n
    by_sums = zeros_like(mean) if of_mean is None else of_mean / n
    if of_variance is None:
        by_counts, by_squares = -by_sums * mean, zeros_like(squares)
    else:
        by_squares = of_variance / n
        by_sums -= 2 * mean * by_squares
        by_counts = -by_sums * mean - by_squares * (squares / n)
    return [
        shaped_as(by_counts, counts) if is_one_value(counts) else by_counts,
        by_sums,
        by_squares,
    ]


@composite
def entropy(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """-sum(x ln x) along the axes."""
    return 0 - (x * log(where(x == 0, 1, x))).sum(axis, keep_dims=keep_dims)


@composite(name="logentropy")
def log_entropy(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The natural logarithm of Entropy."""
    return log(entropy(x, keep_dims=keep_dims, axis=axis))


@composite(name="shannonentropy")
def shannon_entropy(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """-sum(x log2 x) along the axes: the entropy in bits."""
    return entropy(x, keep_dims=keep_dims, axis=axis) / math.log(2)
