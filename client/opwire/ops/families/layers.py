"""Layers of neural networks: dense layers, biases, embeddings and local response normalization."""

from opwire.autodiff.pullback import pullback
from opwire.composites.layers import bias_add, embedding_lookup
from opwire.ir.definition import composite
from opwire.ir.node import Value
from opwire.ir.params import Flag, Floats
from opwire.ops.api.declare import declare
from opwire.primitives.local_response import lrn, lrn_bp, neighbor_sum
from opwire.primitives.matmul import xw_plus_b


@composite(example={"tensors": [[[1, 2], [3, 4]], [10, 20], [[1, 1], [2, 3]]]})
def biasadd_bp(x: Floats, bias: Floats, gradient: Floats, *, nchw: Flag = False) -> list[Value]:
    """Gradients of BiasAdd."""
    return pullback(bias_add(x, bias, nchw=nchw), [x, bias], gradient=gradient)


@composite(example={"tensors": [[[1, 2]], [[1], [3]], [10], [[2]]]})
def xw_plus_b_bp(
    x: Floats, weights: Floats, bias: Floats, gradient: Floats, *, transpose_weights: Flag = False
) -> list[Value]:
    """Gradients of XwPlusB."""
    y = xw_plus_b(x, weights, bias, transpose_weights=transpose_weights)
    return pullback(y, [x, weights, bias], gradient=gradient)


_NCHW, _TRANSPOSE = {"nchw": "is_nchw"}, {"transpose_weights": "b_transpose"}

declare("BiasAdd", bias_add, aliases="bias_add", tensorflow="BiasAdd BiasAddV1", also_named=_NCHW)
declare("BiasAddGrad", biasadd_bp, aliases="BiasAddGrad", also_named=_NCHW)
declare("XwPlusB", xw_plus_b, i_args="transpose_weights", also_named=_TRANSPOSE)
declare("XwPlusBBp", xw_plus_b_bp, i_args="transpose_weights", also_named=_TRANSPOSE)
declare("EmbeddingLookup", embedding_lookup)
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
