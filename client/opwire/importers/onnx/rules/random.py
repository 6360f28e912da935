"""Rules for ONNX's random ops. ONNX leaves the generator open."""

import struct
from functools import partial
from typing import Any

from opwire import ops
from opwire.core.dtypes import BOOL
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import RuleResult
from opwire.importers.numerics import widened
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.table import rule
from opwire.importers.shapes import as_arg


def _seed(seed: float | None) -> Any:
    """Most of ONNX's seeds are floats, whose bits then serve."""
    if not isinstance(seed, float):
        return seed
    return struct.unpack("<q", struct.pack("<d", seed))[0]


@rule("RandomUniform")
def uniform(*, shape: Any, low: float, high: float, dtype: int, seed: Any = None) -> RuleResult:
    return ops.DistributionUniform(shape, low, high, dtype=dtype_of(dtype), seed=_seed(seed))


@rule("RandomNormal")
def normal(*, shape: Any, mean: float, scale: float, dtype: int, seed: Any = None) -> RuleResult:
    return ops.RandomNormal(shape, mean, scale, dtype=dtype_of(dtype), seed=_seed(seed))


@rule("Multinomial")
def multinomial(x: Variable, *, sample_size: int, dtype: int, seed: Any = None) -> RuleResult:
    return ops.RandomMultinomial(x, sample_size, dtype=dtype_of(dtype), seed=_seed(seed))


@rule("Bernoulli")
def bernoulli(x: Variable, *, dtype: int = 0, seed: Any = None) -> RuleResult:
    wanted = dtype_of(dtype) if dtype else x.dtype
    return ops.RandomBernoulli(_shape(x), probabilities=x, dtype=wanted, seed=_seed(seed))


@rule("RandomUniformLike")
def uniform_like(
    x: Variable, *, low: float, high: float, dtype: int = 0, seed: Any = None
) -> RuleResult:
    return _like(partial(ops.DistributionUniform, min=low, max=high), x, dtype, seed)


@rule("RandomNormalLike")
def normal_like(
    x: Variable, *, mean: float, scale: float, dtype: int = 0, seed: Any = None
) -> RuleResult:
    return _like(partial(ops.RandomNormal, mean=mean, stddev=scale), x, dtype, seed)


def _like(op: Any, x: Variable, dtype: int, seed: Any) -> Variable:
    wanted = dtype_of(dtype) if dtype else x.dtype
    (drawn,) = x.graph.add(op(_shape(x), dtype=wanted, seed=_seed(seed)))
    return ops.Reshapeas(drawn, x).result if None in x.shape else drawn


def _shape(x: Variable) -> Any:
    return ops.Shape(x).result if None in x.shape else x.shape


@rule("Dropout")
def dropout(
    x: Variable,
    rate: Variable | None = None,
    training: Variable | None = None,
    *,
    seed: int | None = None,
    **_: Any,
) -> RuleResult:
    if training is None or (training.kind is Kind.CONSTANT and not as_arg(training).any()):
        return x, ops.OnesLike(x, dtype=BOOL)
    wide = widened(x)
    share = 0.5 if rate is None else ops.StopGradient(rate.reshape(())).result.astype(wide.dtype)
    dropped = training.reshape(()).astype(wide.dtype) * share
    is_kept = _like(ops.DistributionUniform, wide, 0, seed) >= dropped
    return ops.Select(is_kept, wide / (1 - dropped), 0).result.astype(x.dtype), is_kept
