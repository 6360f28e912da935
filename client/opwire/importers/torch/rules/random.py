"""Rules for random ops, which draw opwire's own numbers, afresh in each run."""

from collections.abc import Sequence
from typing import Any

from opwire.composites.distributions import random_normal, randomuniform
from opwire.composites.dropout import dropout
from opwire.composites.sizes import shape_from, sizes_of
from opwire.core.dtypes import FLOAT64, DType
from opwire.importers.torch.rules.table import add_rules, rule
from opwire.ir import Value


@rule("dropout")
def dropped(x: Value, rate: float, is_training: bool = True) -> Value:
    return dropout(x, 1 - rate) if is_training and rate else x


@rule("rand.default")
def uniform(sizes: Sequence[Any], *, dtype: DType) -> Value:
    return randomuniform(shape_from(*sizes), dtype=dtype)


@rule("randn.default")
def normal(sizes: Sequence[Any], *, dtype: DType) -> Value:
    return random_normal(shape_from(*sizes), dtype=dtype)


@rule("bernoulli.default bernoulli.p")
def bernoulli(x: Value, p: float | None = None, *, generator: None) -> Value:
    return uniform(sizes_of(x), dtype=FLOAT64) < (x if p is None else p)


@rule("uniform")
def uniform_between(x: Value, low: float, high: float, *, generator: None) -> Value:
    return randomuniform(shape_from(*sizes_of(x)), low, high, dtype=x.dtype)


@rule("normal_functional")
def normal_around(x: Value, mean: float, deviation: float, *, generator: None) -> Value:
    return random_normal(shape_from(*sizes_of(x)), mean, deviation, dtype=x.dtype)


@rule("randint.default randint.low")
def integers(*args: Any, dtype: DType) -> Value:
    *ends, sizes = args
    low, high = [0, *ends][-2:]
    return randomuniform(shape_from(*sizes), low, high, dtype=dtype)


add_rules(
    {
        "native_dropout": lambda x, rate, trains: [dropped(x, rate, trains is not False), None],
        "rand_like.default": lambda x, *, dtype: uniform(sizes_of(x), dtype=dtype),
        "randn_like.default": lambda x, *, dtype: normal(sizes_of(x), dtype=dtype),
    }
)
