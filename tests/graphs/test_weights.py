"""Work on weights alone is done once, and equal weights are stored once."""

import gc

import numpy as np
import pytest

import opwire
from opwire_kernels import prepacked
from opwire_kernels.cpu.backend import CpuBackend
from opwire_service import embedded
from tests.support.backends import client_on
from tests.support.onnx_models import model_of

pytestmark = pytest.mark.one_process

RNG = np.random.default_rng(0)
W, X = RNG.integers(-9, 9, (128, 128), np.int8), RNG.integers(-9, 9, (3, 128)).astype("float32")


class Counting(CpuBackend):
    """Counts the kernel calls that give an array in the shape of the weights."""

    calls = 0

    def bind(self, call):
        run, scratch = super().bind(call)

        def counted(*inputs):
            self.calls += call.outputs[0].shape == W.shape and not call.is_invariant
            return run(*inputs)

        return counted, scratch


@pytest.fixture
def copies(monkeypatch):
    monkeypatch.setattr(prepacked, "copies", own := prepacked.PackedCopies(1 << 30))
    return own


def dequantized(make_weights):
    graph = opwire.Graph()
    x, scale = graph.placeholder("x", (None, 128), "float32"), graph.variable("s", np.float32(2))
    return graph, x @ (make_weights(graph).astype("float32") * scale)


def test_a_weight_is_scaled_again_only_when_something_changes(copies):
    graph, y = dequantized(lambda graph: graph.variable("w", W))
    with client_on(backend := Counting()) as client:
        for updates, weights in [({}, 2 * W), ({"s": 3}, 3 * W), ({"w": W.T}, 3 * W.T)]:
            client.run([], updates=updates, graph=graph)
            backend.calls = 0
            for rows in 3, 3, 3, 2, 1:
                np.testing.assert_array_equal(client.run(y, {"x": X[:rows]}), X[:rows] @ weights)
            assert backend.calls == 2
        assert copies.copied_bytes >= 4 * W.size
    del graph, y, client
    gc.collect()
    assert copies.copied_bytes == copies.resident_bytes == 0


def test_without_room_or_from_a_placeholder_it_is_scaled_on_every_run(copies):
    with client_on(backend := Counting()) as client:
        _, y = dequantized(lambda graph: graph.placeholder("w", W.shape, W.dtype))
        feeds = {"x": X, "w": client.put(W)}
        for _ in range(4):
            client.run(y, feeds)
        copies.max_bytes, (_, y) = 0, dequantized(lambda graph: graph.variable("w", W))
        for _ in range(4):
            np.testing.assert_array_equal(client.run(y, {"x": X}), X @ W * 2)
    assert backend.calls == 8


def test_a_kept_result_is_never_overwritten(copies):
    graph = opwire.Graph()
    x, w = graph.placeholder("x", W.shape, "float32"), graph.variable("w", W.astype("float32"))
    y = w @ w.T * x + opwire.ops.CumSum(w, axis=0).result
    with embedded("cpu") as client:
        for _ in range(4):
            got = client.run(y, {x: W.astype("float32")})
            np.testing.assert_array_equal(got, W.astype(int) @ W.T * W + W.cumsum(0))


def test_equal_constants_are_uploaded_once(copies):
    graph, almost = opwire.Graph(), W.copy()
    almost[0, 1] += 1
    arrays = [W, W.copy(), almost]
    constants = [graph.constant(f"c{k}", array) for k, array in enumerate(arrays)]
    with embedded("cpu") as client:
        total = client.run(sum(constants, variable := graph.variable("v", W)))
        assert copies.resident_bytes == 3 * W.nbytes
        client.run([], updates={variable: almost})
        np.testing.assert_array_equal(client.run(constants), arrays)
    np.testing.assert_array_equal(total, 3 * W + almost)


def test_a_tied_weight_is_imported_once(portable):
    table = RNG.integers(-9, 9, (512, 128)).astype("float32")
    nodes = "a = Gather(table, ids) t = Transpose(table) y = MatMul(a, t)"
    graph = opwire.from_onnx(model_of(f"(int64[2] ids) => (y) {{ {nodes} }}", table=table))
    assert sum(v.value.nbytes for v in graph if v.value is not None) == table.nbytes
    got = portable.run("y", {"ids": [5, 7]}, graph=graph)
    np.testing.assert_array_equal(got, table[[5, 7]] @ table.T)
