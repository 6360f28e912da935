"""Rules for TensorFlow's random ops.

TensorFlow uses Philox too, so its uniform and normal ops give the same numbers here. For a stateful
op with a seed, those are the numbers of its first run.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from opwire import ops
from opwire.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType, float_limits
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.shapes import arange, as_arg, require_constant
from opwire.importers.tensorflow.rules.table import RULES, rule
from opwire.primitives.random import UINT64

_PHILOX, _AUTOMATIC = 1, 3
_MIXING_KEY = np.uint64(0x02461E29_3EC8F720)
_LOW = 0xFFFFFFFF


class _Generator(NamedTuple):
    key: Any
    counter: Any
    stream: Any

    @classmethod
    def stateful(cls, near: Variable, seed: int, seed2: int) -> Self:
        key = np.int64(seed) if seed or seed2 else near.graph.add(ops.GetSeed())[0]
        return cls(key, 0, seed2 % 2**64)

    @classmethod
    def mixed(cls, seed: Variable) -> Self:
        key, stream = (ops.Philox(_MIXING_KEY, seed[0], seed[1], h).result for h in (False, True))
        return cls(key, 0, stream)

    @classmethod
    def given(cls, key: Variable, counter: Variable, algorithm: Variable) -> Self:
        if require_constant("alg", algorithm) not in (_PHILOX, _AUTOMATIC):
            raise UnsupportedError("an algorithm other than Philox")
        return cls(key[0], counter[0], counter[1])

    def bits(self, at: Variable, size: int = 8) -> Variable:
        """The words of so many bytes at these places. Any narrower than 8 bytes take 4."""
        if size < 8:
            return _shifted(self.bits(_shifted(at, 1)), 32 * _masked(at, 1), _LOW)
        counter = self.counter + _shifted(at, 1)
        is_carried = (counter < self.counter).astype(UINT64)
        return ops.Philox(self.key, counter, is_carried + self.stream, _masked(at, 1)).result

    def uniform(self, at: Variable, dtype: DType) -> Variable:
        digits, bits = float_limits(dtype).nmant, self.bits(at, dtype.itemsize)
        if dtype == FLOAT64:
            bits = ops.CyclicShiftBits(bits, 32).result
        whole = _masked(bits, 2**digits - 1).astype(INT64 if dtype == FLOAT64 else INT32)
        return whole.astype(FLOAT64 if dtype == FLOAT64 else FLOAT32) * math.ldexp(1, -digits)

    def normal(self, at: Variable, dtype: DType) -> Variable:
        wide, is_second = FLOAT64 if dtype == FLOAT64 else FLOAT32, _masked(at, 1)
        u, v = (self.uniform(at - is_second + k, wide) for k in (0, 1))
        radius = ops.Sqrt(-2 * ops.Log(ops.Maximum(u, 1e-7).result).result).result
        angle = math.tau * v
        return radius * ops.Select(is_second, ops.Cos(angle).result, ops.Sin(angle).result).result

    def integers(self, at: Variable, low: Variable, high: Variable) -> Variable:
        (is_ordered,) = at.graph.add(ops.CheckTrue(low < high, message="minval < maxval"))
        span = ops.After(high.astype(UINT64) - low.astype(UINT64), is_ordered).result
        return (low.astype(UINT64) + self.bits(at, low.dtype.itemsize) % span).astype(low.dtype)


def _masked(x: Variable, mask: int) -> Variable:
    return ops.BitwiseAnd(x, mask).result


def _shifted(x: Variable, count: Any, mask: int = 0) -> Variable:
    shifted = ops.RShiftBits(x, count).result
    return _masked(shifted, mask) if mask else shifted


def _places(shape: Variable) -> Variable:
    sizes = as_arg(shape)
    count = ops.Prod(shape).result if sizes is shape else math.prod(sizes.tolist())
    return ops.Reshape(arange(shape.graph, count).astype(UINT64), sizes).result


def _floats(name: str, method: Any) -> None:
    def stateful(shape: Variable, *, dtype: DType, seed: int, seed2: int) -> Any:
        return method(_Generator.stateful(shape, seed, seed2), _places(shape), dtype)

    def stateless(shape: Variable, seed: Variable, *, dtype: DType) -> Any:
        return method(_Generator.mixed(seed), _places(shape), dtype)

    def keyed(shape: Variable, *state: Variable, dtype: DType) -> Any:
        return method(_Generator.given(*state), _places(shape), dtype)

    plain = f"Stateless{name.replace('Standard', '')}"
    RULES.update({name: stateful, plain: stateless, f"{plain}V2": keyed})


_floats("RandomUniform", _Generator.uniform)
_floats("RandomStandardNormal", _Generator.normal)


@rule("RandomUniformInt")
def integers(shape: Variable, *bounds: Variable, seed: int, seed2: int) -> RuleResult:
    return _Generator.stateful(shape, seed, seed2).integers(_places(shape), *bounds)


@rule("StatelessRandomUniformInt")
def stateless_integers(shape: Variable, seed: Variable, *bounds: Variable) -> RuleResult:
    return _Generator.mixed(seed).integers(_places(shape), *bounds)


@rule("StatelessRandomUniformIntV2")
def keyed_integers(shape: Variable, *others: Variable) -> RuleResult:
    return _Generator.given(*others[:3]).integers(_places(shape), *others[3:])


@rule("StatelessRandomGetKeyCounter")
def key_and_counter(seed: Variable) -> RuleResult:
    key, _, stream = _Generator.mixed(seed)
    return key[None], ops.Stack([0, stream])


def _seed(seed: int, seed2: int) -> int | None:
    return (seed * 0x9E3779B97F4A7C15 + seed2) % 2**63 if seed or seed2 else None


@rule("TruncatedNormal")
def truncated(shape: Variable, *, dtype: DType, seed: int, seed2: int) -> RuleResult:
    return ops.TruncatedNormalDistribution(as_arg(shape), dtype=dtype, seed=_seed(seed, seed2))


@rule("RandomGamma")
def gamma(shape: Variable, alpha: Variable, *, seed: int, seed2: int) -> RuleResult:
    return ops.RandomGamma(as_arg(shape), alpha, seed=_seed(seed, seed2))


@rule("RandomPoissonV2")
def poisson(shape: Variable, rate: Variable, *, seed: int, seed2: int) -> RuleResult:
    return ops.RandomPoisson(as_arg(shape), rate, dtype=FLOAT64, seed=_seed(seed, seed2))


@rule("Multinomial")
def multinomial(logits: Variable, count: Variable, *, seed: int, seed2: int) -> RuleResult:
    return ops.RandomMultinomial(logits, as_arg(count), seed=_seed(seed, seed2))


@rule("RandomShuffle")
def shuffle(x: Variable, *, seed: int, seed2: int) -> RuleResult:
    return ops.RandomShuffle(x, seed=_seed(seed, seed2))
