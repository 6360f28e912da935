"""`client.run`."""

import gc
import tracemalloc

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, ops
from opwire_kernels import pool
from opwire_service import embedded
from tests.support.backends import CUDA_KERNELS, OPENERS, client_on
from tests.support.case import f32
from tests.support.wire import unpack


def least_squares(weights):
    graph = opwire.Graph()
    x = graph.placeholder("x", shape=(None, 2), dtype="float32")
    v = graph.variable("v", weights)
    loss = ops.Sum((x @ v) ** 2).result.named("loss")
    return graph, x, v, loss, *graph.gradients(loss, [v])


def descend(client):
    w = client.put(f32(1, 2), name="w")
    _, x, v, loss, dv = least_squares(w)
    for expected in (5, 1.25):
        assert client.run([loss], {x: np.eye(2, dtype="float32")}, {v: v - 0.25 * dv}) == [expected]
    assert w.numpy().tolist() == [0.25, 0.5]


def test_updates_change_the_tensor_that_a_variable_stands_for(any_client):
    descend(any_client)


def test_every_backend_trains(engine):
    descend(engine)


@pytest.mark.parametrize("kind", CUDA_KERNELS)
def test_on_a_gpu_a_step_moves_only_its_feeds_and_fetches(kind, monkeypatch):
    backend, moved = OPENERS[kind](), []
    _, x, v, loss, dv = least_squares(f32(1, 2))
    step = [loss], {x: np.ones((5, 2), "float32")}, {v: v - 0.25 * dv}
    for name in ("upload", "download"):
        real = getattr(backend, name)
        monkeypatch.setattr(backend, name, lambda a, real=real: moved.append(a.shape) or real(a))
    with client_on(backend) as client:
        client.run(*step)
        moved.clear()
        client.run(*step)
        assert moved == [(5, 2), ()]


def test_names_handles_and_kept_fetches(any_client):
    graph, x, v, loss, dv = least_squares(f32(1, 2))
    batch = any_client.put(f32([1, 1]))
    assert any_client.run("loss", {"x": batch}, graph=graph) == 9
    value, gradient = any_client.run([loss, dv], {x: [[1, 0]]}, {v: dv}, keep=[None, "dv"])
    assert (value, gradient.shape, gradient.numpy().tolist()) == (1, (2,), [2, 0])
    assert any_client.run(v, keep=True).numpy().tolist() == [2, 0]


def test_updates_are_simultaneous_and_may_be_plain_values(any_client):
    graph = opwire.Graph()
    a, b, c = (graph.variable(name, k) for k, name in enumerate("abc"))
    any_client.run(updates={a: b, b: a, c: b})
    assert any_client.run([a, b, c], updates={a: 7}) == [1, 0, 1]
    assert any_client.run([a, a]) == [7, 7]


def test_a_graph_is_registered_once_even_if_a_loop_builds_its_updates(relay):
    graph, x, v, loss, dv = least_squares(f32(1, 2))
    large = graph.constant("large", np.ones(10_000, "float32"))
    with opwire.Client(relay.url) as client:
        for rows in range(1, 6):
            client.run([loss, large], {x: np.ones((rows, 2), "float32")}, {v: v - 0.1 * dv})
        client.run(large)
        sent = [(seen.method, seen.path.split("/")[2]) for seen in relay.seen]
    uploads, runs = [("PUT", "tensors")] * 2, [("POST", "graphs")] * 5
    assert sent == [*uploads, ("PUT", "graphs"), *runs, ("POST", "run")]
    assert list(unpack(relay.seen[7].body)[0]) == ["tensors"]


def test_updates_that_differ_only_in_a_constant_are_not_confused(any_client):
    n = opwire.Graph().variable("n", 0)
    for step in range(40):
        any_client.run(updates={n: n + step})
    assert any_client.run(n) == 780


def test_a_dropped_graph_frees_what_it_uploaded(any_client):
    graph, x, *_, dv = least_squares(f32(1, 2))
    before = any_client.info()["resident_bytes"]
    any_client.run(dv, {x: [[1, 1]]})
    assert any_client.info()["resident_bytes"] > before
    del graph, x, _, dv
    gc.collect()
    assert any_client.info()["resident_bytes"] == before


def test_another_client_never_runs_on_a_value_that_has_been_updated_since(server):
    n = opwire.Graph().variable("n", 0)
    with opwire.Client(server.url) as first, opwire.Client(server.url) as second:
        assert first.run(n) == second.run(n) == 0
        first.run(updates={n: n + 1})
        with pytest.raises(InvalidArgumentError, match=r"variable 'n': .* another workspace"):
            second.run(n)


def test_mistakes_are_named(client):
    graph, x, v, loss, dv = least_squares(f32(1, 2))
    y = graph.placeholder("y", (None, 2))
    total, rows = (x + y).named("total"), f32([1, 1], [1, 1])
    for words, arguments in {
        "placeholder 'x': expected float32.None, 2., got no value": ([loss],),
        "feed 'x': expected float32.None, 2., got float64.1, 2.": ([loss], {x: np.ones((1, 2))}),
        "feed 'v': expected a placeholder, got a variable": ([loss], {v: [1, 2]}),
        "update 'x': expected a variable, got a placeholder": ([], {}, {x: x}),
        "update 'v': expected float32.2., got float32..": ([], {}, {v: loss}),
        "node 'total': add: expected shapes": (total, {x: rows, y: np.ones((3, 2), "float32")}),
        "belongs to another graph": ([dv, opwire.Graph().constant("c", 1)],),
        "names and graph=": (["loss"],),
        "use its .result": ([ops.Exp(x)], {x: rows}),
    }.items():
        with pytest.raises(InvalidArgumentError, match=words):
            client.run(*arguments)
    with pytest.raises(InvalidArgumentError, match=r"pass it to client\.run"):
        client.execute(ops.Exp(x))


def test_ten_thousand_nodes_need_no_recursion(client):
    graph = opwire.Graph()
    value = x = graph.placeholder("x", (), "float64")
    for _ in range(5000):
        value = value * 1.0001 + x
    (slope,) = graph.gradients(value, [x])
    expected = (1.0001**5001 - 1) / 0.0001
    assert client.run([value, slope], {x: 2}) == pytest.approx([2 * expected, expected], rel=1e-9)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_chain_frees_each_value_after_its_last_use(dtype):
    data = np.ones(1 << 23, dtype)
    value = x = opwire.Graph().placeholder("x", data.shape, dtype)
    for _ in range(5):
        value = ops.ScalarReverseSubtraction(ops.Sigmoid(value * x).result, 1).result
    with embedded("cpu", max_memory_bytes=4 * data.nbytes) as client:
        client.run(value, {x: data})  # Compiling is not part of it.
        pool._idle.clear()
        tracemalloc.start()
        client.run(value, {x: data})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert data.nbytes <= peak < 2.2 * data.nbytes


def test_a_missing_feed_does_not_split_a_variable_that_two_clients_share(server):
    graph = opwire.Graph()
    w, x = graph.variable("w", 0), graph.placeholder("x", (), "float64")
    with (
        opwire.Client(server.url, workspace="pair") as first,
        opwire.Client(server.url, workspace="pair") as second,
    ):
        first.run(w)
        second.delete(deleted := second.put(1, "deleted"))
        with pytest.raises(opwire.NotFoundError):
            second.run([], {x: deleted}, {w: w + x})
        second.run([], {x: 5}, {w: w + x})
        assert first.run(w) == second.run(w) == 5


def test_an_update_of_another_shape_leaves_the_variable_alone(any_client):
    graph = opwire.Graph()
    w, x = graph.variable("w", f32(1, 2)), graph.placeholder("x", (None,))
    with pytest.raises(InvalidArgumentError, match=r"expected float32\[2\], got float32\[3\]"):
        any_client.run([], {x: [1, 2, 3]}, {w: x})
    assert any_client.run(w).tolist() == [1, 2]


def test_assigning_values_keeps_none_but_the_last(any_client):
    w = opwire.Graph().variable("w", np.zeros(10_000))
    sizes = set()
    for number in range(1, 5):
        value = np.full(10_000, float(number))
        any_client.run(updates={w: any_client.put(value) if number % 2 else value})
        sizes.add(any_client.info()["resident_bytes"])
    assert (len(sizes), any_client.run(w)[0]) == (1, 4)


def test_errors_follow_a_rename(client):
    x = opwire.Graph().placeholder("x", ())
    y = -x
    client.run(y, {x: 1})
    x.named("renamed")
    with pytest.raises(InvalidArgumentError, match="placeholder 'renamed'"):
        client.run(y)
