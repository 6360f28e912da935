"""Random numbers. Each draw is a pure function of a key, so use every key once, and `split` it."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from opwire.composites import distributions
from opwire.composites.draws import Draws
from opwire.core.dtypes import BOOL, FLOAT64, INT64, is_float
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import describe
from opwire.functions.arguments import (
    Ints,
    as_ints,
    as_value,
    check_integers,
    checked,
    dtype_or,
    sizes,
)
from opwire.functions.manipulation import broadcast_shapes, broadcast_to, moveaxis
from opwire.functions.promotion import Operand, converted
from opwire.ir import Value, constant
from opwire.ir.rules import check_ndim
from opwire.primitives.bitwise import bitwise_and, shift_right
from opwire.primitives.comparison import isfinite, where
from opwire.primitives.creation import iota
from opwire.primitives.exponential import exp, log
from opwire.primitives.indexing import gather
from opwire.primitives.random import UINT64, philox
from opwire.primitives.scan import cumsum
from opwire.primitives.sorting import argsort, searchsorted

__all__ = [
    "bernoulli",
    "beta",
    "binomial",
    "bits",
    "categorical",
    "choice",
    "exponential",
    "fold_in",
    "gamma",
    "integers",
    "key",
    "lognormal",
    "normal",
    "permutation",
    "poisson",
    "split",
    "uniform",
]

# Philox streams that no draw uses, so that a derived key is independent of its parent's draws.
_SPLIT, _FOLDED = np.uint64(2**63), np.uint64(2**63 + 1)


def key(seed: int | Value, /) -> Value:
    """The key for an integer seed: a uint64 array with no axes."""
    if isinstance(seed, Value):
        check_integers("seed", seed)
        return _key(seed.astype(UINT64))
    return constant(operator.index(seed) % 2**64, UINT64)


def split(key: Value, /, num: Ints = 2) -> Value:
    """So many new keys, independent of each other and of this one."""
    return philox(_key(key), _positions(as_ints(num)), _SPLIT, False)


def fold_in(key: Value, data: int | Value, /) -> Value:
    """A new key for each integer, such as a loop's counter."""
    check_integers("data", data := as_value(data))
    return philox(_key(key), data, _FOLDED, False)


def _key(key: Value) -> Value:
    if key.dtype != UINT64 or key.ndim:
        raise TypeError(
            f"key: expected one from random.key or random.split, got {describe(key)}; "
            "the methods of random.default_rng(seed) take NumPy's arguments"
        )
    return key


def _positions(shape: tuple[int, ...]) -> Value:
    return Draws.of_shape(shape, 0).positions


def _shape(shape: Ints | None, *parameters: Operand) -> tuple[int, ...]:
    """By default, that of the parameters. Otherwise they must broadcast to it."""
    common: Any = broadcast_shapes(*[np.shape(x) for x in parameters])
    wanted: tuple[int, ...] = common if shape is None else as_ints(shape)
    if broadcast_shapes(wanted, common) != wanted:
        raise mismatch(f"one to which the parameters' {common} broadcasts", wanted).within("shape")
    return wanted


def _float_dtype(dtype: Any) -> Any:
    if not is_float(wanted := dtype_or(dtype, FLOAT64)):
        raise TypeError(f"dtype: expected real floats, got {wanted}")
    return wanted


def _is(x: Operand, number: int) -> bool:
    return not isinstance(x, Value) and x == number


def _scaled(x: Value, loc: Operand, scale: Operand) -> Value:
    if not _is(scale, 1):
        x *= checked(converted(scale, x.dtype), as_value(scale) >= 0, "scale is not negative")
    return x if _is(loc, 0) else x + converted(loc, x.dtype)


def bits(key: Value, /, shape: Ints = ()) -> Value:
    """Random uint64s."""
    return Draws.of_shape(as_ints(shape), _key(key)).bits()


def uniform(
    key: Value, /, shape: Ints | None = None, dtype: Any = None, low: Operand = 0, high: Operand = 1
) -> Value:
    """Uniform numbers, from low up to but not including high."""
    dtype, shape = _float_dtype(dtype), _shape(shape, low, high)
    unit = distributions.randomuniform(shape, dtype=dtype, seed=_key(key))
    if _is(low, 0) and _is(high, 1):
        return unit
    low, high = converted(low, dtype), converted(high, dtype)
    high = checked(high, (low <= high) & isfinite(low) & isfinite(high), "low <= high, both finite")
    half = unit * (high / 2 - low / 2)  # The whole width may overflow.
    drawn = low + half + half
    return where(drawn < high, drawn, low)


def normal(
    key: Value,
    /,
    shape: Ints | None = None,
    dtype: Any = None,
    loc: Operand = 0,
    scale: Operand = 1,
) -> Value:
    """Normal numbers, with the mean `loc` and the standard deviation `scale`."""
    dtype, shape = _float_dtype(dtype), _shape(shape, loc, scale)
    return _scaled(distributions.random_normal(shape, dtype=dtype, seed=_key(key)), loc, scale)


def lognormal(
    key: Value,
    /,
    shape: Ints | None = None,
    dtype: Any = None,
    mean: Operand = 0,
    sigma: Operand = 1,
) -> Value:
    """Numbers whose logarithms are normal, with this mean and standard deviation."""
    return exp(normal(key, shape, dtype, mean, sigma))


def exponential(
    key: Value, /, shape: Ints | None = None, dtype: Any = None, scale: Operand = 1
) -> Value:
    """Exponential numbers, whose mean is `scale`."""
    dtype, shape = _float_dtype(dtype), _shape(shape, scale)
    return _scaled(distributions.random_exponential(shape, dtype=dtype, seed=_key(key)), 0, scale)


def gamma(
    key: Value, /, a: Operand, shape: Ints | None = None, dtype: Any = None, scale: Operand = 1
) -> Value:
    """Gamma numbers, whose mean is a * scale."""
    alpha = broadcast_to(converted(a, FLOAT64), _shape(shape, a, scale))
    drawn = distributions.random_gamma((), alpha, dtype=_float_dtype(dtype), seed=_key(key))
    return _scaled(drawn, 0, scale)


def beta(
    key: Value, /, a: Operand, b: Operand, shape: Ints | None = None, dtype: Any = None
) -> Value:
    """Beta numbers, whose mean is a / (a + b)."""
    shape, keys = _shape(shape, a, b), split(key, (2, 2))

    def log_gamma(keys: Value, a: Value) -> Value:
        """A gamma number itself would underflow if a is small."""
        a = checked(a, a > 0, "a and b are positive")
        return log(gamma(keys[0], a + 1, shape)) - exponential(keys[1], shape) / a

    first, second = map(log_gamma, keys, [converted(x, FLOAT64) for x in (a, b)])
    return (1 / (1 + exp(second - first))).astype(_float_dtype(dtype))


def bernoulli(key: Value, /, p: Operand = 0.5, shape: Ints | None = None) -> Value:
    """Bools, each true with probability p."""
    return distributions.random_bernoulli(
        _shape(shape, p), probabilities=converted(p, FLOAT64), dtype=BOOL, seed=_key(key)
    )


def binomial(key: Value, /, n: int, p: Operand, shape: Ints | None = None) -> Value:
    """How many of n trials succeed, each with probability p."""
    return distributions.distribution_binomial_ex(
        _shape(shape, p), n, probabilities=converted(p, FLOAT64), dtype=INT64, seed=_key(key)
    )


def poisson(key: Value, /, lam: Operand = 1.0, shape: Ints | None = None) -> Value:
    """Poisson counts, whose mean is `lam`."""
    rate = broadcast_to(converted(lam, FLOAT64), _shape(shape, lam))
    return distributions.random_poisson((), rate, dtype=INT64, seed=_key(key))


def integers(
    key: Value,
    /,
    shape: Ints | None,
    low: int | Value,
    high: int | Value | None = None,
    dtype: Any = None,
) -> Value:
    """Uniform integers from low up to but not including high. One bound alone is high."""
    low, high = (0, low) if high is None else (low, high)
    if (dtype := dtype_or(dtype, INT64)).kind not in "iu":
        raise TypeError(f"dtype: expected integers, got {dtype}")
    for bound in low, high:
        check_integers("low and high", bound) if isinstance(bound, Value) else operator.index(bound)
    if not (isinstance(low, Value) or isinstance(high, Value) or low < high):
        raise mismatch(f"more than low, {low}", high).within("high")
    draws = Draws.of_shape(_shape(shape, low, high), _key(key))
    first, last = converted(low, dtype), converted(high - 1, dtype)
    last = checked(last, (first <= last) & (first == low) & (last == high - 1), "low < high")
    span = last.astype(UINT64) - first.astype(UINT64) + 1
    # 128 random bits, as a fraction, times the span. With 64, long spans would be visibly biased.
    top, rest = draws.bits(high=True), _high_product(draws.bits(), span)
    offsets = _high_product(top, span) + (top * span + rest < rest).astype(UINT64)
    return (first.astype(UINT64) + where(span == 0, top, offsets)).astype(dtype)


def _high_product(x: Value, y: Value) -> Value:
    """The upper 64 bits of a product of uint64s."""
    (a, b), (c, d) = _halves(x), _halves(y)
    carry, middle = _halves(a * d + _halves(b * d)[0])
    return a * c + carry + _halves(b * c + middle)[0]


def _halves(x: Value) -> tuple[Value, Value]:
    return shift_right(x, 32), bitwise_and(x, 2**32 - 1)


def categorical(key: Value, /, logits: Value, axis: int = -1, shape: Ints | None = None) -> Value:
    """Indices along an axis, each with its probability under the softmax of the logits."""
    rows = moveaxis(logits, axis, -1)
    batch, classes = rows.shape[:-1], rows.shape[-1]
    shape = _shape(shape, broadcast_to(constant(0), batch))  # type: ignore[arg-type]
    extra = len(shape) - len(batch)
    rows = broadcast_to(rows, (*shape[extra:], classes)).reshape(math.prod(shape[extra:]), classes)  # type: ignore[arg-type]
    picks = distributions.random_multinomial(rows, math.prod(shape[:extra]), seed=_key(key))
    return picks.T.reshape(shape)


def permutation(key: Value, /, x: int | Value, axis: int = 0) -> Value:
    """x with its slices along an axis in a random order. An integer n stands for `arange(n)`."""
    order = argsort(bits(key, _population(x, axis)))
    return gather(x, order, axis=axis) if isinstance(x, Value) else order


def choice(
    key: Value,
    /,
    a: int | Value,
    shape: Ints = (),
    replace: bool = True,
    p: Value | None = None,
    axis: int = 0,
) -> Value:
    """Random slices of a, in proportion to p. An integer n stands for `arange(n)`."""
    size, shape = _population(a, axis), as_ints(shape)
    count = math.prod(shape)
    if count > size and not (replace and size):
        raise InvalidArgumentError(f"a: expected enough to choose {count} from, got {size}")
    if p is not None and p.shape != (size,):
        raise InvalidArgumentError(f"p: expected one for each of {size}, got {describe(p)}")
    if not count:
        picks = iota(0).reshape(shape)
    elif p is not None:
        picks = _weighted(key, p.astype(FLOAT64), count, replace).reshape(shape)
    elif replace:
        picks = integers(key, shape, size)
    else:
        picks = permutation(key, size)[:count].reshape(shape)
    return gather(a, picks, axis=axis) if isinstance(a, Value) else picks


def _weighted(key: Value, p: Value, count: int, replace: bool) -> Value:
    p = checked(p, (p >= 0) & isfinite(p), "each of p is finite, and not negative")
    p = checked(p, (p > 0).sum() >= (1 if replace else count), "enough of p are positive")
    if replace:
        totals = cumsum(p / p.max())
        return searchsorted(totals, uniform(key, count) * totals[-1], side="right")
    # The first to arrive, of exponential waits with these rates.
    return argsort(log(exponential(key, p.size)) - log(p))[:count]


def _population(x: int | Value, axis: int) -> int:
    if isinstance(x, Value):
        check_ndim("x", x, 1)
        return sizes(x)[normalize_axis_index(axis, x.ndim)]
    if operator.index(x) < 0:
        raise mismatch("an array, or a count that is not negative", x)
    return x
