"""ONNX's recurrent layers against onnxruntime, in the forms that ONNX's own tests leave out."""

import numpy as np
import onnxruntime
import pytest

import opwire
from tests.support.case import assert_close, i32
from tests.support.onnx_models import model_of

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", 'activations = ["LeakyRelu", "ScaledTanh"], activation_alpha = [0.3, 2.0], '
         "activation_beta = [0.7], clip = 0.8"),
        ("GRU", "linear_before_reset = 0, clip = 0.8"),
        ("GRU", "linear_before_reset = 1"),
        ("LSTM", "clip = 0.3"),
        ("LSTM", 'input_forget = 1, activation_alpha = [0.3], activation_beta = [0.4], '
         'activations = ["HardSigmoid", "Softsign", "Relu", "Sigmoid", "Tanh", "Softplus"]'),
    ],
)  # fmt: skip
def test_both_directions_on_sequences_of_any_lengths(portable, op, attributes):
    rng, rows, is_lstm = np.random.default_rng(0), 3 * GATES[op], op == "LSTM"
    shapes = {"w": (2, rows, 2), "r": (2, rows, 3), "b": (2, 2 * rows), "h": (2, 3, 3)}
    shapes |= {"c": (2, 3, 3), "p": (2, 9)} if is_lstm else {}
    weights = {name: rng.normal(size=shape).astype("float32") for name, shape in shapes.items()}
    outputs = ["y", "last_h", *["last_c"] * is_lstm]
    text = f"""(float[T, N, 2] x, int32[N] n) => ({", ".join(f"float[] {y}" for y in outputs)}) {{
        {", ".join(outputs)} = {op}<hidden_size = 3, direction = "bidirectional", {attributes}>(
            x, w, r, b, n, h{", c, p" * is_lstm}
        )
    }}"""
    model = model_of(text, **weights)
    feeds = {"x": rng.normal(size=(4, 3, 2)).astype("float32"), "n": i32(4, 0, 2)}
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    found = portable.run(outputs, feeds, graph=opwire.from_onnx(model))
    for got, want in zip(found, wanted, strict=True):
        assert_close(got, want, 1e-5, 1e-5)
