"""`graph.save` and `copy.deepcopy(graph)` take one step's values, and share nothing."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwire
from opwire import Graph
from opwire_service import embedded


def test_a_deep_copy_neither_follows_the_original_nor_changes_it(any_client):
    graph, named = Graph(), any_client.put(10, "named")
    a, b, c = graph.variable("a", 0), graph.variable("b", named), graph.variable("c", 20)
    step = {a: a + 1, b: b + 1}
    any_client.run(c, updates=step)
    its_step, best = copy.deepcopy((step, graph))
    any_client.run(updates=step)
    assert any_client.run(["a", "b", "c"], graph=best) == [1, 11, 20]
    for _ in range(3):
        any_client.run(updates=its_step | {best["c"]: 7})
    assert any_client.run(["a", "b", "c"], graph=best) == [4, 14, 7]
    assert [*any_client.run([a, b, c]), named.numpy()] == [2, 12, 20, 12]


def test_a_long_graph_is_copied_without_recursion(portable):
    value = Graph().variable("w", 0)
    for _ in range(1500):
        value = value + 1
    assert portable.run(copy.deepcopy(value)) == 1500


@pytest.mark.parametrize("is_embedded", [False, True])
def test_checkpoints_during_training_hold_one_step(server, tmp_path, is_embedded):
    graph, is_done = Graph(), threading.Event()
    step = {w: w + 1 for w in [graph.variable(f"w{k}", np.zeros(100)) for k in range(8)]}

    def train():
        while not is_done.is_set():
            client.run(updates=step)

    def steps_in(checkpoint):
        return {checkpoint[w.name].value[0] for w in step}

    with (
        embedded("cpu") if is_embedded else opwire.Client(server.url) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        training, seen = thread.submit(train), set()
        try:
            while len(seen) < 10 and not training.done():
                graph.save(tmp_path / "model")
                for checkpoint in Graph.load(tmp_path / "model"), copy.deepcopy(graph):
                    assert len(steps_in(checkpoint)) == 1
                    seen |= steps_in(checkpoint)
        finally:
            is_done.set()
        training.result()


def test_values_that_do_not_fit_in_one_request_still_come_back(monkeypatch):
    monkeypatch.setenv("OPWIRE_MAX_GRAPH_NODES", "10")
    graph = Graph()
    weights = [graph.variable(f"w{k}", k) for k in range(12)]
    with embedded("cpu") as client:
        for w in weights:
            client.run(updates={w: w + 1})
        assert client.info()["limits"]["max_graph_nodes"] == 10
        checkpoint = copy.deepcopy(graph)
    for holder in checkpoint, graph:
        assert [holder[w.name].value for w in weights] == list(range(1, 13))
