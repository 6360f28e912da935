"""Rules that fold transposes, scales and reshapes into matrix products."""

from typing import NamedTuple, Self

import numpy as np

from opwire.composites.quantization import matmul_integer
from opwire.core.dtypes import is_half
from opwire.ir.node import Value, constant
from opwire.primitives.arithmetic import add
from opwire.primitives.matmul import matmul
from opwire_service.compiler.rewrites import layout
from opwire_service.compiler.rewrites.patterns import attrs_of, name_of
from opwire_service.compiler.rewrites.rewriter import Rewriter

_MIN_ALPHA = 2.0**-40
"""Scales fold from here up to 1. With a larger one, a product has to watch for underflow."""


class Product(NamedTuple):
    """alpha x y, for operands of two axes or more."""

    x: Value
    y: Value
    transpose_x: bool
    transpose_y: bool
    alpha: float

    @classmethod
    def of(cls, value: Value) -> Self | None:
        node = value.node
        if name_of(node) != "matmul" or len(node.inputs) != 2 or is_half(value.dtype):
            return None
        (x, y), attrs = node.inputs, attrs_of(node)
        of_x, of_y, of_result = attrs["transposes"]
        if min(x.ndim, y.ndim) < 2:
            return None
        product = cls(x, y, of_x, of_y, attrs["alpha"])
        return product.transposed() if of_result else product

    def transposed(self) -> Self:
        return type(self)(self.y, self.x, not self.transpose_y, not self.transpose_x, self.alpha)

    def emit(self, rewriter: Rewriter) -> Value:
        return rewriter.emit(matmul, **self._asdict())


def absorb_operands(rewriter: Rewriter, value: Value) -> Value | None:
    if (product := Product.of(value)) is None:
        return None
    for name, x in ("x", product.x), ("y", product.y):
        flag = f"transpose_{name}"
        if layout.is_transpose(x):
            changes = {name: x.node.inputs[0], flag: not getattr(product, flag)}
        elif unscaled := _unscaled(rewriter, x, product.alpha):
            changes = dict(zip((name, "alpha"), unscaled, strict=True))
        else:
            continue
        return product._replace(**changes).emit(rewriter)  # type: ignore[arg-type]
    return None


def _unscaled(rewriter: Rewriter, x: Value, alpha: float) -> tuple[Value, float] | None:
    """The operand without a constant factor, which may precede a permute, and the new alpha."""
    scaled = x.node.inputs[0] if name_of(x.node) == "permute" else x
    if rewriter.has_one_reader(x) and rewriter.has_one_reader(scaled):
        for found, _ in rewriter.find(("scale", "x", "#factor"), scaled):
            source, total = found["x"], alpha * found["factor"]
            if source.spec == scaled.spec and _can_fold(total, found["factor"]):
                if scaled is not x:
                    source = layout.permuted(rewriter, source, layout.order_of(x))
                return source, total
    return None


def _can_fold(alpha: float, factor: float) -> bool:
    """Moving a negative factor across the sum could change the sign of a zero."""
    return factor > 0 and _MIN_ALPHA <= abs(alpha) <= 1


def narrow_integers(rewriter: Rewriter, value: Value) -> Value | None:
    """Bytes that are widened only so that their product does not wrap."""
    if value.dtype != np.int32 or (product := Product.of(value)) is None or product.alpha != 1:
        return None
    x, y = _before_cast(product.x), _before_cast(product.y)
    if x is None or y is None or product.transpose_x or product.transpose_y:
        return None
    zero = constant(0, np.int8)
    return rewriter.emit_whole(matmul_integer, x, y, zero, zero)


def _before_cast(value: Value) -> Value | None:
    if name_of(node := value.node) != "cast" or len(attrs_of(node)["program"].body) > 1:
        return None
    return node.inputs[0] if node.inputs[0].dtype in (np.int8, np.uint8) else None


def absorb_scale(rewriter: Rewriter, value: Value) -> Value | None:
    for found, nodes in rewriter.find(("scale", ("matmul", "x", "y"), "#factor"), value):
        product = Product.of(nodes[-1].outputs[0])
        if product and _can_fold(alpha := product.alpha * found["factor"], found["factor"]):
            return product._replace(alpha=alpha).emit(rewriter)
    return None


def transpose_product(rewriter: Rewriter, value: Value) -> Value | None:
    """An einsum ends this way. A matrix on the right stays there, since it may be a weight."""
    (x,) = value.node.inputs
    product = Product.of(x) if layout.is_transpose(value) and rewriter.has_one_reader(x) else None
    return product.transposed().emit(rewriter) if product and product.y.ndim > 2 else None


def unflatten_product(rewriter: Rewriter, value: Value) -> Value | None:
    """ONNX's Gemm takes only matrices. The reshapes around one would keep it from fusing."""
    if layout.before_reshape(value) is None or not value.shape:
        return None
    plain = "matmul", "x", "weights"
    for found, nodes in rewriter.find(("reshape", [plain, ("add", plain, "bias")]), value):
        product, bias = Product.of(flat := nodes[-1].outputs[0]), found.get("bias")
        if not product or product.transpose_x or product.y.ndim > 2:
            continue
        is_alike = flat.shape == value.node.inputs[0].shape and flat.shape[-1] == value.shape[-1]
        is_flattened = layout.before_reshape(product.x) is not None
        if is_alike and is_flattened and value.size and (bias is None or bias.ndim < 2):
            x = layout.reshaped(rewriter, product.x, (*value.shape[:-1], product.x.shape[-1]))
            result = product._replace(x=x).emit(rewriter)
            return result if bias is None else rewriter.emit(add, result, bias)
    return None
