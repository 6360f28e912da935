"""Rules that recognize the layers which exporters spell out in plain ops."""

from collections.abc import Sequence

from opwire.composites.attention import scaled_dot_product_attention
from opwire.core.dtypes import FLOAT32
from opwire.ir import Value, elementwise
from opwire.ir.node import Node, constant
from opwire.ir.params import Floats
from opwire.primitives import softmax as softmaxes
from opwire.primitives.arithmetic import multiply
from opwire.primitives.comparison import where
from opwire.primitives.exponential import exp
from opwire.primitives.normalization import standardize
from opwire.primitives.reduction import reduce_sum
from opwire.primitives.special import erf
from opwire_service.compiler.rewrites import layout
from opwire_service.compiler.rewrites.patterns import Pattern, attrs_of, name_of
from opwire_service.compiler.rewrites.products import Product
from opwire_service.compiler.rewrites.rewriter import Rewriter


def _square(x: Pattern) -> Pattern:
    return [("multiply", x, x), ("power", x, 2)]


_CENTERED = "subtract", "x", ("reduce_mean", "x")
_DEVIATION = "sqrt", ("add", ("reduce_mean", _square(_CENTERED)), "#epsilon")
_LAYER_NORM = [
    ("divide", _CENTERED, _DEVIATION),
    ("multiply", _CENTERED, ("divide", 1, _DEVIATION)),
]


def layer_norm(rewriter: Rewriter, value: Value) -> Value | None:
    for found, nodes in rewriter.find(_LAYER_NORM, value):
        # Without an epsilon, the formula gives NaN for a constant row.
        if (axes := _reduced_axes(nodes, x := found["x"])) and 0 < found["epsilon"] <= 1:
            return rewriter.emit(standardize, x, axis=axes, epsilon=found["epsilon"])
    return None


_FUSED_FROM = 1 << 16
"""A larger float32 softmax is left to fusion, unless it is attention's. The op works in float64."""
_POWERS = "exp", ("subtract", "x", ("extreme", "x"))
_SOFTMAX = "divide", _POWERS, ("reduce_sum", _POWERS)


def softmax(rewriter: Rewriter, value: Value) -> Value | None:
    for found, nodes in rewriter.find(_SOFTMAX, value):
        axes = _reduced_axes(nodes, found["x"])
        if (
            found["x"].dtype == FLOAT32
            and found["x"].size >= _FUSED_FROM
            and not _is_scores(rewriter, found["x"])
        ):
            continue
        if len(axes) == 1 and all(attrs_of(node).get("largest", True) for node in nodes):
            return rewriter.emit(softmaxes.softmax, found["x"], axis=axes[0])
    return None


def _is_scores(rewriter: Rewriter, x: Value) -> bool:
    return any(rewriter.find([_SCORES, ("add", _SCORES, "mask")], x))


def _reduced_axes(nodes: Sequence[Node], x: Value) -> tuple[int, ...]:
    """The axes of x that all the reductions reduce and keep, or none if they differ."""
    reductions = [attrs for attrs in map(attrs_of, nodes) if "axis" in attrs]
    axes = {tuple(sorted(axis % x.ndim for axis in attrs["axis"])) for attrs in reductions}
    is_alike = len(axes) == 1 and all(attrs["keep_dims"] for attrs in reductions)
    return axes.pop() if is_alike and all(n.outputs[0].ndim == x.ndim for n in nodes) else ()


@elementwise(name="rewritten.erf_gelu", internal=True)
def _erf_gelu(x: Floats, *, rate: float) -> Value:
    return x * (erf(x * rate) * 0.5 + 0.5)


@elementwise(name="rewritten.tanh_gelu", internal=True)
def _tanh_gelu(x: Floats, *, rate: float, cubic: float) -> Value:
    """(1 + tanh(u)) / 2 is 1 / (1 + e^(-2u)), which is faster and does not cancel."""
    return x / (1 + exp(x * (x * x * (-2 * rate * cubic) - 2 * rate)))


_CUBE = [("power", "x", 3), ("multiply", _square("x"), "x")]
_TANH = "tanh", ("scale", ("add", "x", ("scale", _CUBE, "#cubic")), "#rate")
_GATE = "add", [("erf", ("scale", "x", "#rate")), _TANH], 1
_GELU = [
    ("scale", ("multiply", _GATE, "x"), 0.5),
    ("multiply", _GATE, ("scale", "x", 0.5)),
    ("multiply", ("scale", _GATE, 0.5), "x"),
]


def gelu(rewriter: Rewriter, value: Value) -> Value | None:
    for found, _ in rewriter.find(_GELU, value):
        x = found.pop("x")
        if all(0.01 < number < 1 for number in found.values()):
            return rewriter.emit(_tanh_gelu if "cubic" in found else _erf_gelu, x, **found)
    return None


_SCORES = "matmul", "queries", "keys"
_WEIGHTS = "softmax", [_SCORES, ("add", _SCORES, "mask")]
_WITHOUT_NAN = "select", ("not_equal", _WEIGHTS, _WEIGHTS), 0, _WEIGHTS
_WITHOUT_ROWS = "select", "is_hidden", 0, _WEIGHTS
_ATTENTION = "matmul", [_WEIGHTS, _WITHOUT_NAN, _WITHOUT_ROWS], "values"


def attention(rewriter: Rewriter, value: Value) -> Value | None:
    """Scales and transposes have already been folded into the products."""
    for found, nodes in rewriter.find(_ATTENTION, value):
        # Of the two products, this keeps the one that was matched last, which gives the scores.
        last = {name_of(node): node.outputs[0] for node in nodes}
        mixed, scores = Product.of(value), Product.of(last["matmul"])
        if not (mixed and scores) or mixed.transpose_x or mixed.alpha != 1:
            continue
        # The weights must be the left operand, and the same ones wherever the pattern names them.
        softmax_count = len({node for node in nodes if name_of(node) == "softmax"})
        if mixed.x.ref != value.node.inputs[0].ref or softmax_count > 1:
            continue
        (axis,), is_hidden = attrs_of(last["softmax"].node)["axis"], found.get("is_hidden")
        if mixed.x.shape != last["matmul"].shape or axis not in (-1, mixed.x.ndim - 1):
            continue
        if is_hidden is not None and is_hidden.shape[-1:] != (1,):
            continue
        flips = scores.transpose_x, not scores.transpose_y, mixed.transpose_y
        inputs = [
            layout.transposed(rewriter, x) if flip else x
            for x, flip in zip((scores.x, scores.y, mixed.y), flips, strict=True)
        ]
        attrs = {"scale": scores.alpha, "nan_to_zero": "not_equal" in last}
        y = rewriter.emit_whole(scaled_dot_product_attention, *inputs, found.get("mask"), **attrs)
        if y is None or is_hidden is None:
            return y
        # ONNX's Attention gives a hidden row weights of 0, which still pass on a value's NaN.
        zeros = rewriter.emit(multiply, inputs[2], constant(0, y.dtype))
        row = rewriter.emit(reduce_sum, zeros, axis=-2, keep_dims=True)
        return rewriter.emit(where, is_hidden, row, y)
    return None
