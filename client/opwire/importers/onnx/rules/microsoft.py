"""Rules for the fused ops that onnxruntime's optimizers write, other than attention."""

# ruff: noqa: N803 - Attributes have ONNX's names.

import math

import numpy as np

from opwire import ops
from opwire.core.dtypes import FLOAT32
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.builder import variables_of
from opwire.importers.numerics import widened
from opwire.importers.onnx.rules.layers import gemm, matmul_integer
from opwire.importers.onnx.rules.normalization import layer_norm, rms_norm
from opwire.importers.onnx.rules.table import RULES, choice, extension
from opwire.importers.shapes import arange, normalize_axis, size_at
from opwire.ir.rules import check_ndim

_EPSILON, _FLOAT = 1e-12, 1
"""The default for a normalization, and ONNX's code for the dtype of its statistics."""


def _total(first: Variable, *others: Variable | None) -> Variable:
    """The sum of those that are there, with a half type widened."""
    return sum([x for x in others if x is not None], widened(first))


@extension("Gelu")
@extension("BiasGelu")
def gelu(x: Variable, bias: Variable | None = None) -> RuleResult:
    total = _total(x, bias)
    return (total * (ops.Erf(total / math.sqrt(2)).result + 1) * 0.5).astype(x.dtype)


@extension("FastGelu")
def fast_gelu(x: Variable, bias: Variable | None = None) -> RuleResult:
    return ops.PreciseGELU(_total(x, bias)).result.astype(x.dtype)


@extension("QuickGelu")
def quick_gelu(x: Variable, *, alpha: float = 1.702) -> RuleResult:
    return (x * ops.Sigmoid(widened(x) * alpha).result).astype(x.dtype)


@extension("SimplifiedLayerNormalization", domain="")
def simplified_layer_norm(
    x: Variable, scale: Variable, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = _FLOAT
) -> RuleResult:
    return rms_norm(x, scale, axis=axis, epsilon=epsilon), _inverse_rms(x, axis, epsilon)


def _inverse_rms(x: Variable, axis: int, epsilon: float) -> Variable:
    axes = list(range(normalize_axis(axis, x.ndim), x.ndim))
    return ops.RSqrt((widened(x) ** 2).mean(axes, keep_dims=True) + epsilon).result


@extension("SkipLayerNormalization")
def skip_layer_norm(
    x: Variable,
    skip: Variable,
    gain: Variable,
    offset: Variable | None = None,
    bias: Variable | None = None,
    *,
    epsilon: float = _EPSILON,
) -> RuleResult:
    total = _total(x, bias, skip)
    results = layer_norm(total, gain, offset, axis=-1, epsilon=epsilon, stash_type=_FLOAT)
    y, *statistics = variables_of(results, x.graph)
    return y.astype(x.dtype), *statistics, total.astype(x.dtype)


@extension("SkipSimplifiedLayerNormalization")
def skip_simplified_layer_norm(
    x: Variable,
    skip: Variable,
    gain: Variable,
    bias: Variable | None = None,
    *,
    epsilon: float = _EPSILON,
) -> RuleResult:
    total = _total(x, bias, skip)
    y, inverse = rms_norm(total, gain, axis=-1, epsilon=epsilon), _inverse_rms(total, -1, epsilon)
    return y, ops.ZerosAs(inverse), inverse, total.astype(x.dtype)


@extension("EmbedLayerNormalization")
def embed_layer_norm(
    ids: Variable,
    segment_ids: Variable | None,
    words: Variable,
    positions: Variable,
    segments: Variable | None,
    gain: Variable,
    offset: Variable,
    mask: Variable | None = None,
    position_ids: Variable | None = None,
    *,
    epsilon: float = _EPSILON,
    mask_index_type: int = 0,
) -> RuleResult:
    """Its second output counts each sentence's tokens."""
    check_ndim("input_ids", ids, 2, 2)
    if (segments is None) != (segment_ids is None):
        raise UnsupportedError("it has only one of the segments' ids and embeddings")
    places = arange(ids.graph, size_at(ids, 1)) if position_ids is None else position_ids
    total = _total(ops.Gather(words, ids).result, ops.Gather(positions, places).result)
    if segments is not None and segment_ids is not None:
        total += ops.Gather(segments, segment_ids).result
    results = layer_norm(total, gain, offset, axis=-1, epsilon=epsilon, stash_type=_FLOAT)
    y = variables_of(results, ids.graph)[0]
    counts = (ops.ZerosAs(ids).result if mask is None else mask == 1).sum(1)
    return y.astype(words.dtype), counts.astype(np.int32), total.astype(words.dtype)


@extension("FusedMatMul")
@extension("TransposeMatMul")
def fused_matmul(
    a: Variable,
    b: Variable,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> RuleResult:
    """`transBatch` first moves an operand's first axis to just before its last."""
    a, b = (
        ops.Permute(x, [*range(1, x.ndim - 1), 0, -1]).result if moves else x
        for x, moves in [(a, transBatchA), (b, transBatchB)]
    )
    return ops.Mmul(a, b, transpose_x=bool(transA), transpose_y=bool(transB), alpha=alpha)


def _activated(x: RuleResult, like: Variable, name: str, parameters: list[float]) -> RuleResult:
    (y,), (alpha, beta, *_) = variables_of(x, like.graph), [*parameters, 0, 0]
    activations = {
        "": lambda: y,
        "Clip": lambda: ops.ClipByValue(y, alpha, beta),
        "HardSigmoid": lambda: ops.ClipByValue(y * alpha + beta, 0, 1),
        "LeakyRelu": lambda: ops.LeakyReLU(y, alpha=alpha),
        **{own: lambda: RULES[name](y) for own in ("Relu", "Sigmoid", "Softplus", "Tanh")},
    }
    activated: RuleResult = choice("activation", name, **activations)()
    return activated


@extension("FusedGemm")
def fused_gemm(
    a: Variable,
    b: Variable,
    c: Variable | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float = 0,
    activation_beta: float = 0,
    activation_gamma: float = 0,
) -> RuleResult:
    product = gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    return _activated(product, a, activation, [activation_alpha, activation_beta])


@extension("FusedConv")
def fused_conv(
    x: Variable,
    weights: Variable,
    bias: Variable | None = None,
    addend: Variable | None = None,
    *,
    activation: str = "",
    activation_params: list[float] | None = None,
    auto_pad: str = "NOTSET",
    group: int = 1,
    dilations: list[int] | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> RuleResult:
    lists = {"dilations": dilations, "kernel_shape": kernel_shape, "pads": pads, "strides": strides}
    window = {name: values for name, values in lists.items() if values}
    convolved = RULES["Conv"](x, weights, bias, group=group, auto_pad=auto_pad, **window)
    (y,) = variables_of(convolved, x.graph)
    return _activated(y if addend is None else y + addend, x, activation, activation_params or [])


@extension("MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Variable,
    b: Variable,
    a_scale: Variable,
    b_scale: Variable,
    a_zero: Variable | None = None,
    b_zero: Variable | None = None,
    bias: Variable | None = None,
) -> Variable:
    scale = widened(a_scale) * b_scale
    product = matmul_integer(a, b, a_zero, b_zero).astype(FLOAT32) * scale
    return _total(product, bias).astype(a_scale.dtype)


@extension("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Variable,
    b: Variable,
    b_scale: Variable,
    b_zero: Variable | None = None,
    bias: Variable | None = None,
) -> RuleResult:
    """a is quantized as by DynamicQuantizeLinear."""
    low, high = ops.Minimum(a.min(), 0).result, ops.Maximum(a.max(), 0).result
    scale = ops.Select(high == low, 1, (high - low) / 255).result
    zero = ops.Rint(-low / scale).result.astype(np.uint8)
    quantized = (ops.Rint(a / scale).result + zero).astype(np.uint8)
    return matmul_integer_to_float(quantized, b, scale, b_scale, zero, b_zero, bias)
