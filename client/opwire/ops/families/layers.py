"""Layers of neural networks: dense layers, biases, embeddings, batch norm and LRN."""

from collections.abc import Iterable
from typing import Any

from opwire.composites.batch_norm import batch_norm, batch_norm_bp, fused_batch_norm
from opwire.composites.layers import bias_add
from opwire.ops.api import Convention, Fields, declare, gradient_op
from opwire.primitives.local_response import lrn, lrn_bp, neighbor_sum
from opwire.primitives.matmul import xw_plus_b

biasadd_bp = gradient_op(
    bias_add,
    "x bias gradient",
    "Gradients of BiasAdd.",
    example={"tensors": [[[1, 2], [3, 4]], [10, 20], [[1, 1], [2, 3]]]},
)

xw_plus_b_bp = gradient_op(
    xw_plus_b,
    "x weights bias gradient",
    "Gradients of XwPlusB.",
    example={"tensors": [[[1, 2]], [[1], [3]], [10], [[2]]]},
)


def _set_flags(fields: Fields) -> None:
    """By default, batch norm's flags say which of gamma and beta were given."""
    for name in "gamma", "beta":
        if fields[f"apply_{name}"] is None:
            fields[f"apply_{name}"] = fields[name] is not None


def _beta_without_gamma(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    fields = list(convention.regular_fields(count))
    if "beta" not in fields and args.get("apply_gamma") in (False,):
        return ["beta" if field == "gamma" else field for field in fields]
    return fields


_BATCH_NORM: dict[str, Any] = {
    "i_args": "apply_gamma apply_beta",
    "also_named": {"apply_gamma": "apply_scale", "apply_beta": "apply_offset"},
    "prepare": _set_flags,
    "tensor_fields": _beta_without_gamma,
}
_NCHW, _TRANSPOSE = {"nchw": "is_nchw"}, {"transpose_weights": "b_transpose"}

declare("BiasAdd", bias_add, aliases="bias_add", tensorflow="BiasAdd BiasAddV1", also_named=_NCHW)
declare("BiasAddGrad", biasadd_bp, aliases="BiasAddGrad", also_named=_NCHW)
declare("XwPlusB", xw_plus_b, i_args="transpose_weights", also_named=_TRANSPOSE)
declare("XwPlusBBp", xw_plus_b_bp, i_args="transpose_weights", also_named=_TRANSPOSE)
declare("BatchNorm", batch_norm, onnx="BatchNormalization", **_BATCH_NORM)
declare("BatchNormDerivative", batch_norm_bp, **_BATCH_NORM)
declare(
    "FusedBatchNorm",
    fused_batch_norm,
    tensorflow="FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    i_args="data_format is_training",
)
declare("NeighborSum", neighbor_sum)
declare(
    "LocalResponseNormalization",
    lrn,
    aliases="local_response_normalization",
    tensorflow="LRN",
    onnx="LRN",
)
declare(
    "LocalResponseNormalizationDerivative",
    lrn_bp,
    differs="Each neighbor's term takes that neighbor's gradient. ND4J applies the gradient last, "
    "which is right only if it is the same in every channel.",
)
