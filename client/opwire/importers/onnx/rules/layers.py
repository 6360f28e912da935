from typing import Any

import numpy as np

from opwire import ops
from opwire.declare.rules import MAX_TENSORS
from opwire.graph.variable import Variable
from opwire.importers.assembly import Built, UnsupportedError
from opwire.importers.einsum import einsum
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.table import RULES, rule, widened
from opwire.importers.sizes import counting, from_front, size_at
from opwire.tensors.dtypes import FLOAT32, is_float

RULES |= {
    "Det": ops.MatrixDeterminant,
    "Einsum": einsum,
    "MatMul": ops.Mmul,
    "GlobalAveragePool": lambda x: x.mean(_pixel_axes(x), keep_dims=True),
    "GlobalMaxPool": lambda x: x.max(_pixel_axes(x), keep_dims=True),
}


def _per_channel(values: Variable, x: Variable, axis: int = 1) -> Variable:
    """A vector, shaped to broadcast along an axis of x."""
    return (
        values[(..., *[None] * (x.ndim - 1 - from_front(axis, x.ndim)))] if values.ndim else values
    )


@rule("Gemm")
def gemm(
    a: Variable, b: Variable, c: Variable | None = None, *, alpha: float, beta: float, **flips: Any
) -> Built:
    """Integers are scaled by the real factors first, and only then cut back."""
    inner, outer = (alpha, 1.0) if is_float(a.dtype) else (1, alpha)
    product = ops.Mmul(a, b, transpose_x=flips["transA"], transpose_y=flips["transB"], alpha=inner)
    terms = [(outer, product.result)] + ([] if c is None or not beta else [(beta, c)])
    first, *rest = (
        term if factor == 1 else factor * (term if is_float(a.dtype) else term.astype("float64"))
        for factor, term in terms
    )
    return sum(rest, first).astype(a.dtype)


@rule("BatchNormalization")
def batch_norm(
    x: Variable,
    scale: Variable,
    bias: Variable,
    mean: Variable,
    variance: Variable,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> Built:
    axis = min(1, x.ndim - 1)
    if not training_mode:
        return _normalized(
            x, *[_per_channel(v, x, axis) for v in (mean, variance, scale, bias)], epsilon
        )
    own = ops.Moments(widened(x), axis=[k for k in range(x.ndim) if k != axis]).results
    running = [
        (old * momentum + new * (1 - momentum)).astype(old.dtype)
        for old, new in zip((mean, variance), own, strict=True)
    ]
    return _normalized(
        x, *[_per_channel(v, x, axis) for v in (*own, scale, bias)], epsilon
    ), *running


@rule("InstanceNormalization")
def instance_norm(x: Variable, scale: Variable, bias: Variable, *, epsilon: float) -> Built:
    mean, variance = ops.Moments(widened(x), axis=_pixel_axes(x), keep_dims=True).results
    return _normalized(x, mean, variance, _per_channel(scale, x), _per_channel(bias, x), epsilon)


@rule("LayerNormalization")
def layer_norm(
    x: Variable,
    scale: Variable,
    bias: Variable | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> Built:
    """ONNX's function flattens the scale, which then cannot broadcast as its text says."""
    axes, wide = list(range(from_front(axis, x.ndim), x.ndim)), widened(x)
    mean = wide.mean(axes, keep_dims=True)
    deviations = wide - mean
    factor = ops.RSqrt((deviations * deviations).mean(axes, keep_dims=True) + epsilon).result
    y = deviations * factor * scale
    statistics = [v.astype(dtype_of(stash_type)) for v in (mean, factor)]
    return (y if bias is None else y + bias).astype(x.dtype), *statistics


def _normalized(x: Variable, *statistics: Any) -> Variable:
    *tensors, epsilon = statistics
    mean, variance, scale, bias = map(widened, tensors)
    return ((x - mean) * (scale * ops.RSqrt(variance + epsilon).result) + bias).astype(x.dtype)


def _pixel_axes(x: Variable) -> list[int]:
    if x.ndim < 3:
        raise UnsupportedError(f"its input has rank {x.ndim}")
    return list(range(2, x.ndim))


@rule("LRN")
def local_response(x: Variable, *, size: int, alpha: float, beta: float, bias: float) -> Built:
    if not 0 < size <= MAX_TENSORS:
        raise UnsupportedError(f"size {size}")
    margins = [(0, 0), ((size - 1) // 2, size // 2), *[(0, 0)] * len(_pixel_axes(x))]
    squares = ops.Pad(widened(x) ** 2, margins).result
    total = ops.MergeAddOp([squares[:, k : k + 1 - size or None] for k in range(size)]).result
    return (x * (bias + alpha / size * total) ** -beta).astype(x.dtype)


@rule("LpNormalization")
def lp_normalization(x: Variable, *, axis: int, p: int) -> Built:
    if p not in (1, 2):
        raise UnsupportedError(f"p = {p}")
    return ops.DivideNoNan(
        x, (ops.Norm1 if p == 1 else ops.Norm2)(x, axis=axis, keep_dims=True).result
    )


@rule("QuantizeLinear")
def quantize(
    x: Variable,
    scale: Variable,
    zero: Variable | None = None,
    *,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
    **layout: int,
) -> Built:
    dtype = (
        dtype_of(output_dtype)
        if output_dtype
        else np.dtype("uint8")
        if zero is None
        else zero.dtype
    )
    working = dtype_of(precision) if precision else scale.dtype
    steps = ops.Rint(x.astype(working) / _spread(scale, x, **layout).astype(working)).result
    steps = steps.astype(FLOAT32)
    return (steps if zero is None else steps + _spread(zero, x, **layout)).astype(dtype)


@rule("DequantizeLinear")
def dequantize(
    x: Variable,
    scale: Variable,
    zero: Variable | None = None,
    *,
    output_dtype: int = 0,
    **layout: int,
) -> Built:
    steps = x.astype(FLOAT32) if zero is None else x.astype(FLOAT32) - _spread(zero, x, **layout)
    return (steps * _spread(scale, x, **layout)).astype(
        dtype_of(output_dtype) if output_dtype else scale.dtype
    )


def _spread(values: Variable, x: Variable, *, axis: int = 1, block_size: int = 0) -> Variable:
    """A scale or zero point for each element of x, from one for all, each slice or each block."""
    if block_size:
        blocks = counting(x.graph, size_at(x, axis)) // block_size
        return ops.Gather(values, blocks, axis=axis).result
    return values.reshape(()) if values.shape == (1,) else _per_channel(values, x, axis)


@rule("MatMulInteger")
def matmul_integer(
    a: Variable, b: Variable, a_zero: Variable | None = None, b_zero: Variable | None = None
) -> Built:
    """In float64, which holds these sums exactly, and has BLAS."""
    a, b = a.astype("float64"), b.astype("float64")
    if a_zero is not None:
        a -= a_zero[:, None] if a_zero.ndim == 1 < a.ndim else a_zero
    return (a @ (b if b_zero is None else b - b_zero)).astype("int64").astype("int32")
