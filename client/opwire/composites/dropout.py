"""Ops that drop, mix, shuffle or crop a tensor's elements at random."""

from opwire.composites.distributions import check_probability
from opwire.composites.draws import Draws
from opwire.core.dtypes import FLOAT64, INT64
from opwire.core.errors import mismatch
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Dynamic, Floats, Ints, Scalar, Seed, Values
from opwire.ir.rules import check_broadcasts, check_ndim, length
from opwire.primitives.arithmetic import maximum
from opwire.primitives.comparison import where
from opwire.primitives.creation import arange
from opwire.primitives.indexing import gather
from opwire.primitives.shape import matched, size_at
from opwire.primitives.sorting import bottom_k

_ROW = [1, 2, 3, 4, 5, 6]
_HALF = {"args": {"p": 0.5, "seed": 1}, "tensors": [_ROW]}


def _is_kept(x: Value, p: float, noise_shape: Dynamic[Ints], seed: Seed) -> Value:
    check_probability("p", p)
    draws = Draws.of_shape(noise_shape, seed) if length(noise_shape) else Draws.like(x, seed)
    check_broadcasts("noise_shape", draws.positions.shape, x.shape)
    return draws.chance(p)


@composite(example=_HALF)
def dropout(x: Floats, p: Scalar, *, noise_shape: Dynamic[Ints] = (), seed: Seed = None) -> Value:
    """Each element is kept with probability p and divided by p, or else becomes 0.

    With `noise_shape`, one draw serves each whole axis on which that shape has a 1.
    """
    return where(_is_kept(x, p, noise_shape, seed), x / (p or 1), 0)


@composite(
    example={"args": _HALF["args"] | {"alpha": 1, "alpha_prime": -2, "beta": 0}, "tensors": [_ROW]}  # type: ignore[operator]
)
def alpha_dropout(
    x: Floats,
    p: Scalar,
    alpha: Scalar,
    alpha_prime: Scalar,
    beta: Scalar,
    *,
    noise_shape: Dynamic[Ints] = (),
    seed: Seed = None,
) -> Value:
    """alpha * x + beta, where x is kept with probability p, and is otherwise alpha_prime."""
    return alpha * where(_is_kept(x, p, noise_shape, seed), x, alpha_prime) + beta


@composite(name="probablistic_merge", widens=False, example=_HALF | {"tensors": [_ROW, [0] * 6]})
def probabilistic_merge(x: Values, y: Values, p: Scalar, *, seed: Seed = None) -> Value:
    """Each element comes from y with probability p, and otherwise from x."""
    return where(_is_kept(x, p, (), seed), matched("y", y, x, "x"), x)


@composite(widens=False, **COMPLEX, example={"args": {"seed": 1}, "tensors": [_ROW]})
def random_shuffle(x: Values, *, seed: Seed = None) -> Value:
    """x with its first axis in a random order."""
    if not x.ndim:
        return x
    count = size_at(x, 0) if x.shape[0] is None else x.shape[0]
    keys = Draws.like(arange(0, count, dtype=INT64), seed).bits()
    return gather(x, bottom_k.outputs(keys, count)[1])


@composite(widens=False, **COMPLEX, example={"args": {"shape": [3], "seed": 1}, "tensors": [_ROW]})
def random_crop(x: Values, shape: Dynamic[Ints], *, seed: Seed = None) -> Value:
    """A block of x of this shape, from a random place."""
    check_ndim("x", x, rank := length(shape), rank)
    fractions = Draws.of_shape((rank,), seed).uniform(FLOAT64)
    for axis, whole in enumerate(x.shape):
        part = shape[axis] if isinstance(shape, tuple) else shape.reshape(-1)[axis].astype(INT64)
        if isinstance(part, int) and (part < 0 or (whole is not None and part > whole)):
            raise mismatch(f"a shape that fits in {list(x.shape)}", shape).within("shape")
        if not (isinstance(part, int) and part == whole):
            places = maximum(size_at(x, axis) - part, 0) + 1
            start = (fractions[axis] * places).astype(INT64)
            x = gather(x, start + arange(0, part, dtype=INT64), axis=axis)
    return x
