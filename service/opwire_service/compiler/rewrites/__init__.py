"""The pass that replaces patterns of nodes by fewer or faster ones.

A rewrite changes results only by rounding, and treats NaN and infinite inputs as the nodes did. It
may avoid an overflow between those nodes, but never adds one.
"""

from collections import defaultdict
from collections.abc import Mapping

from opwire.core.spec import Array
from opwire.ir.node import Function, Node
from opwire_kernels.backend import Backend
from opwire_service.compiler.rewrites import layers, layout, products
from opwire_service.compiler.rewrites.patterns import name_of
from opwire_service.compiler.rewrites.rewriter import Rewriter, Rule

_SCALINGS = "multiply divide"

RULES: list[tuple[Rule, str, str]] = [
    (layout.merge_reshapes, "reshape", "reshape"),
    (layout.unflatten_transpose, "reshape", "permute"),
    (layout.merge_permutes, "permute", "permute"),
    (layout.split_into_views, "extract", "extract"),
    (products.unflatten_product, "reshape", "matmul"),
    (products.transpose_product, "permute", "matmul"),
    (products.absorb_operands, "matmul", "matmul"),
    (products.narrow_integers, "matmul", "cast"),
    (products.absorb_scale, _SCALINGS, "matmul"),
    (layers.layer_norm, _SCALINGS, "reduce_mean"),
    (layers.softmax, "divide", "extreme"),
    (layers.gelu, _SCALINGS, "erf tanh"),
    (layers.attention, "matmul", "softmax extreme"),
]
"""Each with the operations that may end its pattern, and those of which a graph must have one."""


def rewrite(function: Function, backend: Backend, known: Mapping[Node, Array]) -> Function:
    """`known` has the parameters whose values never change."""
    if len({node.origin for node in function.nodes} - {None}) < 2:
        return function  # One op's formula is as its author meant it.
    present, rules = set(map(name_of, function.nodes)), defaultdict(list)
    for rule, ends, needs in RULES:
        for end in ends.split() if present.intersection(needs.split()) else ():
            rules[end].append(rule)
    return Rewriter(function, backend, known, rules).rewritten() if rules else function
