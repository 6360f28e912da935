"""Rules for ONNX's normalizations. ONNX's own functions square the input, which can overflow."""

from typing import Any

from opwire import ops
from opwire.core.dtypes import FLOAT64
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.numerics import normalized, standardized, widened
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.layers import per_channel, spatial_axes
from opwire.importers.onnx.rules.table import rule
from opwire.importers.shapes import normalize_axis, product, reshaped, sizes
from opwire.ir.signature import MAX_TENSORS
from opwire.primitives import scaling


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
) -> RuleResult:
    axis = min(1, x.ndim - 1)
    gain, offset, *stored = (per_channel(v, x, axis) for v in (scale, bias, mean, variance))
    if not training_mode:
        return normalized(x, stored[0], stored[1], gain, offset, epsilon)
    others = [k for k in range(x.ndim) if k != axis]
    own = ops.Moments(widened(x), axis=others).results
    running = [
        (widened(old) * momentum + new * (1 - momentum)).astype(old.dtype)
        for old, new in zip((mean, variance), own, strict=True)
    ]
    return standardized(x, others, gain, offset, epsilon), *running


@rule("InstanceNormalization")
def instance_norm(x: Variable, scale: Variable, bias: Variable, *, epsilon: float) -> RuleResult:
    return standardized(x, spatial_axes(x), per_channel(scale, x), per_channel(bias, x), epsilon)


@rule("GroupNormalization")
def group_norm(
    x: Variable, scale: Variable, bias: Variable, *, epsilon: float, num_groups: int, **_: Any
) -> RuleResult:
    """Before opset 21, a group's channels share their scale and bias."""
    if x.ndim < 2 or num_groups < 1:
        raise UnsupportedError(f"{num_groups} groups, of an input of rank {x.ndim}")
    batch, channels, *spatial = sizes(x)
    groups = reshaped(x, [batch, num_groups, channels // num_groups, product(spatial)])
    gain, offset = (v.reshape(num_groups, -1, 1) for v in (scale, bias))
    return ops.Reshapeas(standardized(groups, [2, 3], gain, offset, epsilon), x)


@rule("LayerNormalization")
def layer_norm(
    x: Variable,
    scale: Variable,
    bias: Variable | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> RuleResult:
    axes, wide = _from_axis(x, axis), widened(x)
    deviation = ops.ReduceStdev(wide, axis=axes, keep_dims=True).result
    padded = ops.SqrtFma(deviation, deviation, epsilon).result
    statistics = wide.mean(axes, keep_dims=True), 1 / padded
    y = standardized(x, axes, scale, bias, epsilon)
    return y, *[v.astype(dtype_of(stash_type)) for v in statistics]


@rule("RMSNormalization")
def rms_norm(x: Variable, scale: Variable, *, axis: int, epsilon: float, **_: Any) -> RuleResult:
    y = ops.RmsNormalize(widened(x), axis=_from_axis(x, axis), epsilon=epsilon).result
    return (y * scale).astype(scale.dtype)


@rule("MeanVarianceNormalization")
def mean_variance_norm(x: Variable, *, axes: list[int], epsilon: float = 1e-9) -> RuleResult:
    wide = widened(x)
    mean = wide.mean(axes, keep_dims=True)
    deviation = ops.ReduceStdev(wide, axis=axes, keep_dims=True).result
    return ops.AffineMap(wide, mean, 1, deviation + epsilon, -0.0).result.astype(x.dtype)


@rule("LpNormalization")
def lp_normalization(x: Variable, *, axis: int, p: int) -> RuleResult:
    if p not in (1, 2):
        raise UnsupportedError(f"p = {p}")
    wide = widened(x)
    length = ops.ScaledNorm if p == 2 else ops.ScaledSum
    norm, unit = length(wide if p == 2 else abs(wide), axis=axis, keep_dims=True).results
    divisor = ops.Select(norm == 0, 1, norm).result
    return x.graph.lift(scaling.product(wide.ir, over=[divisor.ir, unit.ir])).astype(x.dtype)


@rule("LRN")
def local_response(x: Variable, *, size: int, alpha: float, beta: float, bias: float) -> RuleResult:
    if not 0 < size <= MAX_TENSORS:
        raise UnsupportedError(f"size {size}")
    if size % 2:
        order = [0, *spatial_axes(x), 1]
        y = ops.LocalResponseNormalization(
            ops.Permute(x, order).result, depth=size // 2, bias=bias, alpha=alpha / size, beta=beta
        )
        return ops.Permute(y.result, list(map(order.index, range(x.ndim))))
    # An even window is not centred, so opwire's own op cannot compute it.
    margins = [(0, 0), (size // 2 - 1, size // 2), *[(0, 0)] * len(spatial_axes(x))]
    padded = ops.Pad(wide := x.astype(FLOAT64), margins).result
    window = ops.Stack([padded[:, k : k + 1 - size or None] for k in range(size)]).result
    norm = ops.Norm2(window, axis=0).result
    half = ops.SqrtFma(norm * (alpha / size), norm, bias).result ** beta
    return (wide / half / half).astype(x.dtype)


def _from_axis(x: Variable, axis: int) -> list[int]:
    return list(range(normalize_axis(axis, x.ndim), x.ndim))
