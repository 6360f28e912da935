"""Random numbers from a distribution, in a given shape."""

import math

from opwire.autodiff.backward import Grads
from opwire.composites.draws import Draws
from opwire.core.dtypes import BOOL, FLOAT32, FLOAT64, INT64, NAMES, DType, is_float
from opwire.core.errors import mismatch
from opwire.ir import Shape, Spec, Value, composite, constant, spec_of
from opwire.ir.params import (
    Anything,
    Axis,
    Count,
    DTypeName,
    Dynamic,
    Floats,
    Ints,
    Scalar,
    Seed,
    Values,
)
from opwire.ir.rules import (
    broadcast,
    check_ascending,
    check_broadcasts,
    check_ndim,
    check_not_negative,
    check_scalar,
    dimension,
    is_known,
    position,
)
from opwire.primitives.arithmetic import minimum
from opwire.primitives.checks import require
from opwire.primitives.comparison import isfinite, where
from opwire.primitives.creation import element, iota, requested_shape
from opwire.primitives.exponential import exp, log
from opwire.primitives.gamma import gamma_density, igamma_derivative
from opwire.primitives.indexing import gather
from opwire.primitives.random import UINT64
from opwire.primitives.reduction import reduce_prod
from opwire.primitives.scan import cumsum
from opwire.primitives.shape import matched, reshape, zeros_like


def _example(*tensors: object, **args: object) -> dict[str, object]:
    return {"args": {"shape": [2, 3], **args, "seed": 1}, "tensors": [*tensors]}


def check_probability(name: str, probability: float) -> None:
    if not 0 <= probability <= 1:
        raise mismatch("a probability, from 0 to 1", probability).within(name)


def _check_dtype(dtype: DType, floats: bool = True) -> None:
    if dtype == BOOL or (floats and not is_float(dtype)):
        raise mismatch("floats" if floats else "numbers", NAMES[dtype]).within("dtype")


def _within(name: str, x: Value, holds: Value, expected: str) -> Value:
    return require(x, holds, f"{name}: expected {expected}, got {{value}}")


def _probabilities(x: Value) -> Value:
    return _within("probabilities", x, (x >= 0) & (x <= 1), "numbers from 0 to 1")


@composite(widens=False, example=_example(min=-1))
def randomuniform(
    shape: Dynamic[Ints],
    min: Dynamic[Scalar] = 0,
    max: Dynamic[Scalar] = 1,
    *,
    dtype: DTypeName = FLOAT32,
    seed: Seed = None,
) -> Value | Spec:
    """Uniform random numbers, from min up to but not including max."""
    _check_dtype(dtype, floats=False)
    check_ascending(min=min, max=max)
    if not isinstance(shape, tuple) or isinstance(min, Value) or isinstance(max, Value):
        return spec_of(requested_shape(shape), dtype)
    draws = Draws.of_shape(shape, seed)
    if not is_float(dtype):
        check_scalar("min", min, dtype)
        check_scalar("max - 1", max - 1, dtype)
        if min == max:
            raise mismatch(f"more than min, {min}", max).within("max")
        span = int(max) - int(min)
        offsets = draws.bits() % span if span < 2**64 else draws.bits()
        return (offsets + constant(int(min) % 2**64, UINT64)).astype(dtype)
    low, high = (float(element(*pair, dtype)) for pair in (("min", min), ("max", max)))  # type: ignore[arg-type]
    if not (math.isfinite(low) and math.isfinite(high)):
        raise mismatch(f"finite bounds for {NAMES[dtype]}", [min, max])
    # In two halves, since the whole width may overflow.
    half = draws.uniform(dtype) * (high / 2 - low / 2)
    rounded = (low + half + half).astype(dtype)
    return where(rounded < high, rounded, low)


def _scaled(
    standard: Value, means: Value | None, mean: float, stddev: float, dtype: DType
) -> Value:
    """Standard draws, moved and stretched, still in the working dtype."""
    _check_dtype(dtype)
    check_not_negative("stddev", stddev)
    if means is None:
        return standard * stddev + mean
    check_broadcasts("means", means.shape, standard.shape)
    return standard * stddev + means.astype(standard.dtype)


@composite(widens=False, example=_example(stddev=2))
def random_normal(
    shape: Dynamic[Ints],
    mean: Scalar = 0,
    stddev: Scalar = 1,
    *,
    means: Floats | None = None,
    dtype: DTypeName = FLOAT32,
    seed: Seed = None,
) -> Value:
    """Normal random numbers. `means`, which broadcasts to the shape, takes the place of `mean`."""
    standard = Draws.of_shape(shape, seed).normal(dtype)
    return _scaled(standard, means, mean, stddev, dtype).astype(dtype)


@composite(widens=False, example=_example())
def distribution_lognormal(
    shape: Dynamic[Ints],
    mean: Scalar = 0,
    stddev: Scalar = 1,
    *,
    means: Floats | None = None,
    dtype: DTypeName = FLOAT32,
    seed: Seed = None,
) -> Value:
    """Random numbers whose logarithms are normal, with this mean and standard deviation."""
    standard = Draws.of_shape(shape, seed).normal(dtype)
    return exp(_scaled(standard, means, mean, stddev, dtype)).astype(dtype)


@composite(widens=False, example=_example())
def distribution_truncated(
    shape: Dynamic[Ints],
    mean: Scalar = 0,
    stddev: Scalar = 1,
    *,
    means: Floats | None = None,
    dtype: DTypeName = FLOAT32,
    seed: Seed = None,
) -> Value:
    """Normal random numbers, but only those within two standard deviations of the mean."""
    standard = Draws.of_shape(shape, seed).truncated_normal(dtype)
    return _scaled(standard, means, mean, stddev, dtype).astype(dtype)


@composite(widens=False, example=_example(rate=2))
def random_exponential(
    shape: Dynamic[Ints], rate: Scalar = 1, *, dtype: DTypeName = FLOAT32, seed: Seed = None
) -> Value:
    """Exponential random numbers, whose mean is 1 / rate."""
    _check_dtype(dtype)
    if not rate > 0:
        raise mismatch("a positive number", rate).within("rate")
    return (Draws.of_shape(shape, seed).exponential(dtype) / rate).astype(dtype)


@composite(widens=False, example=_example(p=0.3))
def random_bernoulli(
    shape: Dynamic[Ints],
    p: Scalar = 0.5,
    *,
    probabilities: Floats | None = None,
    dtype: DTypeName = FLOAT32,
    seed: Seed = None,
) -> Value | Spec:
    """1 with probability p, and otherwise 0. `probabilities` gives each element its own p."""
    check_probability("p", p)
    draws = Draws.of_shape(shape, seed)
    if probabilities is not None:
        check_broadcasts("probabilities", probabilities.shape, draws.positions.shape)
    return draws.chance(p if probabilities is None else _probabilities(probabilities)).astype(dtype)


@composite(widens=False, example=_example(trials=10))
def distribution_binomial_ex(
    shape: Dynamic[Ints],
    trials: Count,
    p: Scalar = 0.5,
    *,
    probabilities: Floats | None = None,
    dtype: DTypeName = FLOAT32,
    seed: Seed = None,
) -> Value:
    """How many trials succeed, each with probability p. `probabilities` has each element's p."""
    _check_dtype(dtype, floats=False)
    check_probability("p", p)
    if trials > 2**53:
        raise mismatch("at most 2^53", trials).within("trials")
    draws = Draws.of_shape(shape, seed)
    chances = constant(p, FLOAT64) if probabilities is None else _probabilities(probabilities)
    check_broadcasts("probabilities", chances.shape, draws.positions.shape)
    return draws.sample("binomial", constant(trials, FLOAT64), chances).astype(dtype)


@composite(widens=False, example=_example(trials=10))
def distribution_binomial(
    shape: Dynamic[Ints],
    trials: Count,
    p: Scalar = 0.5,
    *,
    probabilities: Floats | None = None,
    dtype: DTypeName = FLOAT32,
    seed: Seed = None,
) -> Value | Spec:
    """How many trials succeed, each with probability p. `probabilities` has each trial's p."""
    if probabilities is None:
        return distribution_binomial_ex(shape, trials, p, dtype=dtype, seed=seed)
    _check_dtype(dtype, floats=False)
    if not isinstance(shape, tuple):
        return spec_of(requested_shape(shape), dtype)
    chances = probabilities.reshape(-1)
    successes = random_bernoulli((*shape, trials), probabilities=chances, dtype=BOOL, seed=seed)
    return successes.sum(-1).astype(dtype)


def _followed_by(shape: Dynamic[Ints], **parameters: Value) -> Shape:
    return (*requested_shape(shape), *broadcast(**parameters))


@composite(widens=False, example=_example(2.5))
def random_gamma(
    shape: Dynamic[Ints],
    alpha: Floats,
    beta: Floats | None = None,
    *,
    dtype: DTypeName | None = None,
    seed: Seed = None,
) -> Value | Spec:
    """Gamma random numbers, whose mean is alpha / beta. The parameters' axes follow `shape`."""
    _check_dtype(dtype := alpha.dtype if dtype is None else dtype)
    given = {"alpha": alpha} | ({} if beta is None else {"beta": beta})
    if not is_known(sizes := _followed_by(shape, **given), shape):
        return spec_of(sizes, dtype)
    expected = "finite positive numbers"
    alpha, *rates = (_within(k, x, (x > 0) & isfinite(x), expected) for k, x in given.items())
    draws = Draws.of_shape(sizes, seed).sample("gamma", alpha)  # type: ignore[arg-type]
    return (draws / rates[0] if rates else draws).astype(dtype)


@random_gamma.defvjp
def _(g: Value, out: Value, alpha: Value, beta: Value | None, **attrs: object) -> Grads:
    """A draw keeps its place in the distribution as alpha moves."""
    rate = 1 if beta is None else beta
    slope = -igamma_derivative(alpha, out * rate) / gamma_density(alpha, out * rate)
    by_alpha = g * where(out == 0, 0, slope) / rate
    return [by_alpha] if beta is None else [by_alpha, -g * out / beta]


@composite(widens=False, example=_example(4))
def random_poisson(
    shape: Dynamic[Ints], rate: Floats, *, dtype: DTypeName | None = None, seed: Seed = None
) -> Value | Spec:
    """Poisson random counts, whose mean is `rate`. Its axes follow `shape`."""
    _check_dtype(dtype := rate.dtype if dtype is None else dtype, floats=False)
    if not is_known(sizes := _followed_by(shape, rate=rate), shape):
        return spec_of(sizes, dtype)
    rate = rate.astype(FLOAT64)
    rate = _within("rate", rate, (rate >= 0) & (rate <= 2.0**100), "numbers from 0 to 2^100")
    return Draws.of_shape(sizes, seed).sample("poisson", rate).astype(dtype)  # type: ignore[arg-type]


@composite(widens=False, example={"args": {"num_samples": 4, "seed": 1}, "tensors": [[[0, 1, 2]]]})
def random_multinomial(
    logits: Floats,
    num_samples: Dynamic[Count],
    *,
    batch_axis: Axis = 0,
    dtype: DTypeName = INT64,
    seed: Seed = None,
) -> Value | Spec:
    """For each row of logits, random classes, each with its probability under the softmax."""
    check_ndim("logits", logits, 2, 2)
    _check_dtype(dtype, floats=False)
    flip = slice(None, None, -1 if position(batch_axis, logits.shape) else 1)
    (batch, classes), count = logits.shape[flip], dimension(num_samples)
    if batch is None or classes is None or count is None:
        return spec_of(tuple([batch, count][flip]), dtype)
    if not classes:
        raise mismatch("at least one class", logits).within("logits")
    check_scalar("the last class", classes - 1, dtype)
    rows = (logits.T if flip.step < 0 else logits).astype(FLOAT64)
    largest = rows.max(1, keep_dims=True)
    largest = _within("logits", largest, isfinite(largest), "a finite largest one in each row")
    totals = cumsum(exp(rows - largest), axis=1)
    targets = Draws.of_shape((batch, count), seed).uniform(FLOAT64) * totals[:, -1:]
    picks = _count_at_most(totals, targets, batch, classes).astype(dtype)
    return picks.T if flip.step < 0 else picks


def _count_at_most(rows: Value, targets: Value, batch: int, width: int) -> Value:
    """A binary search of ascending rows, each of which ends above all of its targets."""
    flat, starts = rows.reshape(-1), iota(batch).reshape(batch, 1) * width - 1
    count = zeros_like(targets, INT64)
    for bit in reversed(range(width.bit_length())):
        more = minimum(count + (1 << bit), width)
        count = where(gather(flat, starts + more) <= targets, more, count)
    return count


@composite(widens=False, example=_example([10, 20], [0.9, 0.1]))
def choice(
    source: Values, probabilities: Anything, shape: Dynamic[Ints], *, seed: Seed = None
) -> Value:
    """Random elements of source, with replacement, in proportion to their probabilities."""
    weights = matched("probabilities", probabilities.reshape(-1), source.reshape(-1), "source")
    count = math.prod(requested_shape(shape)) if is_known(shape) else reduce_prod(shape)  # type: ignore[arg-type]
    picks = random_multinomial(log(weights.astype(FLOAT64))[None], count, seed=seed)
    return gather(source.reshape(-1), reshape(picks, shape))


for _counts in random_bernoulli, distribution_binomial_ex, random_poisson:
    _counts.defvjp(lambda g, out, parameter, **attrs: 0)
