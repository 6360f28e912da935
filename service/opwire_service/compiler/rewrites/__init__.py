"""The pass that replaces patterns of nodes by fewer or faster ones.

A rewrite changes results only by rounding, and treats NaN and infinite inputs as the nodes did. It
may avoid an overflow between those nodes, but never adds one.
"""

from collections.abc import Mapping

from opwire.core.spec import Array
from opwire.ir.node import Function, Node
from opwire_kernels.backend import Backend
from opwire_service.compiler.rewrites import layers, layout, products
from opwire_service.compiler.rewrites.rewriter import Rewriter, Rules

RULES: Rules = {
    "reshape": [layout.merge_reshapes, layout.unflatten_transpose, products.unflatten_product],
    "permute": [layout.merge_permutes, products.transpose_product],
    "matmul": [products.absorb_operands, products.narrow_integers, layers.attention],
    "multiply": [products.absorb_scale, layers.layer_norm, layers.gelu],
    "divide": [products.absorb_scale, layers.layer_norm, layers.softmax, layers.gelu],
}
"""By the kernel or scalar operation that ends a pattern."""


def rewrite(function: Function, backend: Backend, known: Mapping[Node, Array]) -> Function:
    """`known` has the parameters whose values never change."""
    if len({node.origin for node in function.nodes} - {None}) < 2:
        return function  # One op's formula is as its author meant it.
    return Rewriter(function, backend, known).apply(RULES)
