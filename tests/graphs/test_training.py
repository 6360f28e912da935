"""Optimizers and weights by name. tests/importers/ compares whole models with PyTorch."""

import copy

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

import opwire
from opwire import InvalidArgumentError, ops
from opwire.optim import SGD, Adam, AdamW


def squares(start=(3.0, 4.0), dtype="float64"):
    """A loss whose gradient is the weight itself."""
    graph = opwire.Graph()
    w = graph.variable("w", start, dtype)
    return graph, w, ((w * w).sum() / 2).named("loss")


def trained(client, graph, optimizer, steps):
    step = graph.minimize("loss", optimizer)
    for _ in range(steps):
        client.run(updates=step)
    return graph.state_dict()


def adam_by_hand(w, steps, lr, decay=0.0, shrink=0.0, highest=False):
    w, m, v, top = np.array(w), 0, 0, 0
    for t in range(1, steps + 1):
        g = w + decay * w
        m, v = 0.9 * m + 0.1 * g, 0.5 * v + 0.5 * g**2
        top = np.maximum(top, v) if highest else v
        w = w * (1 - lr * shrink) - lr * m / (1 - 0.9**t) / (np.sqrt(top / (1 - 0.5**t)) + 1e-8)
    return w


BETAS = (0.9, 0.5)


@pytest.mark.parametrize(
    ("optimizer", "steps", "want"),
    [
        (SGD(0.5), 2, [0.75, 1]),
        (SGD(0.25, weight_decay=1), 1, [1.5, 2]),
        (SGD(0.5, momentum=0.25), 2, [0.375, 0.5]),
        (SGD(0.5, momentum=0.25, dampening=0.5), 2, [0.75, 1]),
        (SGD(0.5, momentum=0.5, nesterov=True), 1, [0.75, 1]),
        (SGD(1, clip_value=3.5), 1, [0, 0.5]),
        (SGD(1, clip_norm=1), 1, [3 - 3 / 5.000001, 4 - 4 / 5.000001]),
        (SGD(0.5, clip_norm=6), 1, [1.5, 2]),
        (Adam(), 1, [2.999, 3.999]),
        (AdamW(), 1, [2.999 - 3e-5, 3.999 - 4e-5]),
        (Adam(1, BETAS, weight_decay=0.5), 4, adam_by_hand([3, 4], 4, 1, decay=0.5)),
        (Adam(1, BETAS, amsgrad=True), 4, adam_by_hand([3, 4], 4, 1, highest=True)),
        (AdamW(1, BETAS, weight_decay=0.1), 4, adam_by_hand([3, 4], 4, 1, shrink=0.1)),
    ],
)
def test_steps(portable, optimizer, steps, want):
    assert_allclose(trained(portable, squares()[0], optimizer, steps)["w"], want, atol=1e-10)


def test_the_learning_rate_can_be_fed(client):
    graph, w, loss = squares(dtype="float32")
    lr = graph.placeholder("lr", (), "float64")
    step = graph.minimize(loss, AdamW(lr, weight_decay=1))
    client.run(updates=step, feeds={lr: 0.5})
    client.run(updates=step, feeds={lr: 0})
    assert_allclose(client.run(w), np.float32([1, 1.5]), rtol=1e-6, strict=True)


def test_float16_weights_keep_their_averages_in_float32(portable):
    graph, _, _ = squares([2**-12, 0], "float16")  # The square's average is below float16's range.
    assert_allclose(trained(portable, graph, Adam(2**-13), 1)["w"], [2**-13, 0], rtol=1e-3)


def test_only_trainable_variables_with_gradients_change(client):
    graph, w, loss = squares()
    frozen, stopped = graph.variable("frozen", 1, trainable=False), graph.variable("stopped", 1)
    data = client.put([1.0, 1.0])
    graph.updates[frozen] = frozen + 1
    loss = loss * frozen * ops.StopGradient(stopped).result + (w * data).sum()
    client.run(updates=graph.minimize(loss, SGD(0.25, weight_decay=1)))
    state = {name: x.tolist() for name, x in graph.state_dict().items()}
    assert state == {"w": [1.25, 1.75], "frozen": 2, "stopped": 1}
    assert data.numpy().tolist() == [1, 1]


def test_a_weight_that_joins_later_counts_its_own_steps(portable):
    graph, w, loss = squares()
    late = graph.variable("late", 5)
    portable.run(updates=graph.minimize(loss * late, Adam(0.5), wrt=[w]))
    portable.run(updates=graph.minimize(loss * late, Adam(0.5)))
    assert_allclose(portable.run(late), 4.5)


def by_graph_file(graph, path):
    graph.save(path)
    return opwire.Graph.load(path)


def by_safetensors(graph, path):
    graph.save_state_dict(path, optimizer=True)
    (fresh := squares((0, 0))[0]).load_state_dict(path)
    return fresh


def by_dict(graph, path):
    (fresh := squares((0, 0))[0]).minimize("loss", AdamW())
    fresh.load_state_dict(graph.state_dict(optimizer=True))
    return fresh


@pytest.mark.parametrize(
    "resumed", [by_graph_file, by_safetensors, by_dict, lambda graph, _: copy.deepcopy(graph)]
)
def test_a_resumed_run_equals_one_that_never_stopped(client, resumed, tmp_path):
    whole = trained(client, squares()[0], AdamW(0.5), 5)
    trained(client, stopped := squares()[0], AdamW(0.5), 2)
    again = trained(client, resumed(stopped, tmp_path / "file"), AdamW(0.5), 3)
    assert again.keys() == {"w"}
    assert_array_equal(again["w"], whole["w"])


def test_a_file_keeps_what_is_frozen_tied_and_updated(tmp_path):
    graph, w, _ = squares()
    count = graph.variable("count", 0, trainable=False)
    graph.updates[count], graph.state["tied"] = (count + 1).named("next"), w
    loaded = by_graph_file(graph, tmp_path / "file")
    assert (loaded["w"].trainable, loaded["count"].trainable) == (True, False)
    assert loaded.state["tied"] is loaded["w"]
    assert loaded.updates[loaded["count"]] is loaded["next"]


def test_loading_replaces_values_that_a_server_has_trained(client):
    graph, w, loss = squares()
    step = graph.minimize(loss, SGD(0.5))
    for _ in range(2):
        client.run(updates=step)
    given = np.float32([8, 16])
    graph.load_state_dict({"w": given})
    given[:] = 0
    client.run(updates=step)
    graph.state_dict()["w"][:] = 0
    assert client.run(w).tolist() == [4, 8]


def test_safetensors_files_hold_bfloat16_scalars_and_strided_arrays(tmp_path):
    weights = {"half": np.array([1.5], ml_dtypes.bfloat16), "scalar": np.float32(2)}
    weights["strided"] = np.arange(6).reshape(2, 3).T
    graph, other = opwire.Graph(), opwire.Graph()
    for name, array in weights.items():
        graph.variable(name, array), other.variable(name, np.zeros_like(array))
    graph.save_state_dict(path := tmp_path / "weights.safetensors")
    other.load_state_dict(path)
    for found in safetensors.numpy.load_file(path), other.state_dict():
        for name, array in weights.items():
            assert_array_equal(found[name], array, strict=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"w": [0, 0]}, "expected values for 'b' too"),
        ({"w": [0, 0], "b": 0, "bb": 0}, "no weights named 'bb'"),
        ({"w": [0, 0], "b": [0]}, r"'b'.*float64\[1\]"),
        ({"w": [0, 0], "b": np.int32(0)}, "'b'.*int32"),
        ({"w": [0, 0], "tied": [0, 1], "b": 0}, "tied to another weight"),
        ([0], "a dict of arrays"),
        (__file__, "expected a whole safetensors file"),
    ],
    ids=["missing", "unknown", "shape", "dtype", "tied", "list", "file"],
)
def test_a_bad_state_changes_nothing(given, message):
    graph, w, _ = squares()
    graph.variable("b", 1)
    graph.state["tied"] = w
    with pytest.raises(InvalidArgumentError, match=message):
        graph.load_state_dict(given)
    assert graph.state_dict()["w"].tolist() == [3, 4]
    graph.load_state_dict({"tied": [5, 6], "other": 0}, strict=False)
    assert graph.state_dict()["w"].tolist() == [5, 6]


def test_loading_does_not_part_a_variable_from_its_name_on_the_server(portable):
    graph = opwire.Graph()
    graph.variable("w", portable.put([1.0], "named_weight"))
    with pytest.raises(InvalidArgumentError, match=r"client\.run\(updates"):
        graph.load_state_dict({"w": [2]})


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda g: Adam(-1), "Adam: lr: expected a number of 0 or more"),
        (lambda g: Adam(g["w"]), "Adam: lr: expected one element"),
        (lambda g: AdamW(betas=(0.9, 1)), "AdamW: betas: .* below 1"),
        (lambda g: SGD(clip_norm=float("nan")), "SGD: clip_norm"),
        (lambda g: SGD(nesterov=True), "needs a momentum"),
        (lambda g: g.minimize("loss", Adam), "expected an optimizer"),
        (lambda g: g.minimize("w", Adam()), "expected one element"),
        (lambda g: g.minimize("loss", Adam(), wrt=["loss"]), "'loss' is a result"),
        (lambda g: g.minimize(g.constant("c", 1), Adam()), "trainable=True"),
    ],
)
def test_bad_arguments(act, message):
    with pytest.raises(InvalidArgumentError, match=message):
        act(squares()[0])
