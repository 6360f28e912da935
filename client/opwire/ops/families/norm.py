"""Norms, other reductions of absolute values, and their gradients."""

from typing import Literal

from opwire.composites import norm as formulas
from opwire.composites.norm import norm1, norm_max
from opwire.ir import Value, composite
from opwire.ir.params import Axes, Dynamic, Flag, Floats
from opwire.ops.api import OpType
from opwire.ops.families.reduction import declare_index_reduction, declare_reduction
from opwire.primitives import norm as norms
from opwire.primitives.arithmetic import sign
from opwire.primitives.norm import norm2
from opwire.primitives.reduction import check_gradient, reduce_max_bp, reduce_sum_bp


@composite(example={"args": {"mode": "l2"}, "tensors": [[3, 4]]})
def norm(
    x: Floats,
    mode: Literal["frobenius", "euclidean", "l1", "l2", "max"],
    *,
    keep_dims: Flag = False,
    axis: Dynamic[Axes] = (),
) -> Value:
    """The norm that `mode` names. The Frobenius, Euclidean and L2 norms are one and the same."""
    chosen = norm1 if mode == "l1" else norm_max if mode == "max" else norm2
    return chosen(x, keep_dims=keep_dims, axis=axis)


@composite(name="reduce_norm1_bp")
def norm1_bp(
    orig_input: Floats, grad_at_output: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> Value:
    """Gradient of Norm1."""
    check_gradient(orig_input, grad_at_output, axis)
    return sign(orig_input) * reduce_sum_bp(orig_input, grad_at_output, axis=axis)


@composite(name="reduce_norm_max_bp")
def norm_max_bp(
    orig_input: Floats, grad_at_output: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> Value:
    """Gradient of ReduceNormMax, which goes to the first of the largest absolute values."""
    check_gradient(orig_input, grad_at_output, axis)
    return sign(orig_input) * reduce_max_bp(abs(orig_input), grad_at_output, axis=axis)


normmax = norm_max.renamed("reduce_normmax", "ReduceNormMax, under the name of ND4J's Java class.")

_FLOAT, _SAME = OpType.REDUCE_FLOAT, OpType.REDUCE_SAME

declare_reduction("Norm1", norm1, _FLOAT, 2, onnx="ReduceL1")
declare_reduction("Norm2", norm2, _FLOAT, 3, tensorflow="EuclideanNorm", onnx="ReduceL2")
declare_reduction("SquaredNorm", norms.squared_norm, _FLOAT, 7, onnx="ReduceSumSquare")
declare_reduction("ReduceNormMax", norm_max)
declare_reduction("NormMax", normmax, _FLOAT, 4)
declare_reduction(
    "Norm",
    norm,
    t_args="mode",
    differs="There is no mode 5, the p-norm, to which ND4J has no way to pass p.",
)
declare_reduction("AMean", formulas.abs_mean, _FLOAT, 1)
declare_reduction("ASum", formulas.abs_sum, _SAME, 4)
declare_reduction("Amax", norms.abs_max, _SAME, 5, shared_name="AMax")
declare_reduction("Amin", formulas.abs_min, _SAME, 6, shared_name="AMin")
declare_index_reduction("ArgAmax", formulas.abs_argmax)
declare_index_reduction("ArgAmin", formulas.abs_argmin)

declare_reduction("Norm1Bp", norm1_bp)
declare_reduction(
    "Norm2Bp",
    norms.norm2_bp,
    differs="Where the norm is 0 so is its gradient, as that of `abs` is; ND4J gives NaN.",
)
declare_reduction("SquaredNormBp", norms.squared_norm_bp)
declare_reduction("NormMaxBp", norm_max_bp)

declare_reduction("ScaledNorm", norms.scaled_norm)
declare_reduction("ScaledSum", norms.scaled_sum)
declare_reduction("SumOfProducts", norms.sum_of_products)
