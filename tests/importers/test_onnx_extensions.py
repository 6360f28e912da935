"""onnxruntime's own ops, against onnxruntime."""

import re

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import opwire
from tests.support.case import assert_close
from tests.support.onnx_models import model_of

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


FED = {
    "x": normal(2, 3, 4),
    "z": normal(2, 3, 4),
    "long": normal(2, 5, 4),
    "heads": normal(2, 2, 5, 2),
    "past": normal(2, 2, 2, 2, 2),
    "added": normal(2, 2, 3, 3),
    "matrix": normal(3, 4),
    "image": normal(1, 2, 4, 4),
    "ids": np.int32([[2, 0, 1], [1, 1, 3]]),
    "mask": np.int32([[1, 1, 0], [1, 0, 0]]),
    "left": np.int32([[0, 1, 1, 1, 1], [0, 0, 0, 1, 1]]),
    "square": RNG.integers(2, size=(2, 3, 3), dtype=np.int32) | np.int32([1, 0, 0]),
    "ends": np.int32([3, 2]),
    "bounds": np.int32([3, 2, 1, 0]),
    "bytes": RNG.integers(256, size=(2, 3, 4), dtype=np.uint8),
}
WEIGHTS = {
    "g": normal(4),
    "b": normal(4),
    "w": normal(4, 12),
    "wb": normal(12),
    "table": normal(4, 4),
    "filters": normal(2, 2, 3, 3),
    # Small, since onnxruntime's products of bytes saturate on some CPUs.
    "q": RNG.integers(-60, 60, size=(4, 12), dtype=np.int8),
    "scale": np.float32(0.01),
    "zero": np.uint8(120),
    "q_zero": np.int8(3),
}
NODES = [
    "y = Gelu(x)",
    "y = BiasGelu(x, b)",
    "y = FastGelu(x, b)",
    "y = QuickGelu<alpha = 1.5>(x)",
    "y, , , y1 = SkipLayerNormalization<epsilon = 0.5>(x, z, g, b, b)",
    "y = SkipLayerNormalization(x, z, g)",
    "y, , , y1 = SkipSimplifiedLayerNormalization<epsilon = 0.5>(x, z, g, b)",
    "y, y1, y2 = EmbedLayerNormalization(ids, mask, table, table, table, g, b, mask)",
    "y, y1 = EmbedLayerNormalization(ids, , table, table, , g, b, , mask)",
    "y = FusedMatMul<transA = 1, alpha = 0.5>(x, z)",
    "y = FusedMatMul<transB = 1, transBatchA = 1, transBatchB = 1>(x, z)",
    'y = FusedGemm<activation = "LeakyRelu", activation_alpha = 0.1, transB = 1>(matrix, table, b)',
    'y = FusedConv<activation = "Relu", pads = [1, 1, 1, 1]>(image, filters, , image)',
    'y = FusedConv<activation = "Clip", activation_params = [0.0, 0.5]>(image, filters)',
    "y = DynamicQuantizeMatMul(x, q, scale, q_zero, wb)",
    "y = MatMulIntegerToFloat(bytes, q, scale, wb, zero)",
    "y = Attention<num_heads = 2>(x, w, wb, ends)",
    "y = Attention<num_heads = 2, scale = 0.3>(x, w, wb, bounds)",
    "y = Attention<num_heads = 2, mask_filter_value = -2.0>(x, w, wb, mask, , added)",
    "y = Attention<num_heads = 1, qkv_hidden_sizes = [2, 2, 8]>(x, w, wb, square)",
    "y, y1 = Attention<num_heads = 2, unidirectional = 1, mask_filter_value = -9.0>"
    "(x, w, wb, left, past)",
    "y = QAttention<num_heads = 2>(bytes, q, wb, scale, scale, ends, zero, q_zero)",
    "y = MultiHeadAttention<num_heads = 2>(x, long, long, wb, left)",
    "y = MultiHeadAttention<num_heads = 2>(x, heads, heads, wb)",
    "y, y1, y2 = MultiHeadAttention<num_heads = 2, unidirectional = 1>"
    "(x, z, z, , , , heads, heads)",
]
NODES = [node.replace(" = ", " = com.microsoft.", 1) for node in NODES] + [
    "y = LayerNormalization<axis = -1>(x, g, b)",
    "y = SimplifiedLayerNormalization<axis = -1, epsilon = 0.5>(x, g)",
]


def model_with(node, are_sizes_known=True):
    words = set(re.findall(r"\w+", node))
    weights = {name: x for name, x in WEIGHTS.items() if name in words}
    feeds = {name: x for name, x in FED.items() if name in words}
    outputs = sorted(words & {"y", "y1", "y2"})
    model = model_of(f"() => ({', '.join(outputs)}) {{ {node} }}", 11, **weights)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for name, x in feeds.items():
        shape = x.shape if are_sizes_known else [None] * (x.ndim - 1) + [x.shape[-1]]
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
    return model, feeds


@pytest.mark.parametrize("node", NODES)
def test_a_node_agrees_with_onnxruntime(portable, node):
    model, feeds = model_with(node)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for graph in map(opwire.from_onnx, (model, model_with(node, are_sizes_known=False)[0])):
        for got, want in zip(
            portable.run(graph.outputs, feeds, graph=graph), expected, strict=True
        ):
            assert_close(got, want, 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("Attention(x, w)", "num_heads is missing"),
        ("Attention<num_heads = 0>(x, w)", "0 heads"),
        ("Attention<num_heads = 2, do_rotary = 1>(x, w)", "do_rotary"),
        ("QuickGelu<alpha = [1, 2]>(x)", "alpha is missing or of the wrong type"),
        ("SkipLayerNormalization(x, , g)", "it has 3 inputs"),
        ("EmbedLayerNormalization(ids, , table, table, , g, )", "inputs"),
        ('FusedGemm<activation = "Tan">(matrix, table)', "activation 'Tan'"),
        ("BeamSearch(x)", "com.microsoft.BeamSearch"),
    ],
)
def test_what_cannot_run_is_refused(node, reason):
    with pytest.raises(opwire.UnsupportedModelError, match=reason):
        opwire.from_onnx(model_with(f"y = com.microsoft.{node}")[0])
