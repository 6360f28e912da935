"""Large structures are freed in steps, and never left to a full collection."""

import gc
import weakref

import pytest

import opwire
from opwire_service import embedded
from opwire_service.handlers.bounded_graph import BoundedGraph
from opwire_service.scheduling import garbage
from tests.support.scheduling import until

pytestmark = pytest.mark.one_process  # It starts no server.


class Leaf:
    pass


def has_graphs():
    return any(type(found) is BoundedGraph for found in gc.get_objects())


@pytest.fixture
def collector(monkeypatch):
    monkeypatch.setattr(garbage, "_expected_bytes", {})  # Other tests' graphs may be alive.
    thresholds = gc.get_threshold()
    gc.disable()
    collector = garbage.Collector()
    collector.freeze()
    yield collector
    gc.set_threshold(*thresholds)
    gc.enable()


def test_only_what_nothing_else_holds_is_freed_and_a_piece_at_a_time():
    shared = {"kept": [Leaf()]}
    pending = [{"a": [[Leaf()] for _ in range(3)], "b": shared}]
    waiting = []
    for (leaf,) in pending[0]["a"]:
        weakref.finalize(leaf, lambda: waiting.append(len(pending)))
    del leaf
    garbage.free_in_steps(pending)
    assert waiting == [2, 1, 0]
    assert isinstance(shared["kept"][0], Leaf)


@pytest.mark.parametrize("length", [3, 5000])
def test_a_graph_leaves_no_cycle_on_the_server(collector, length):
    graph = opwire.Graph()
    y = graph.constant("x", 1.0)
    for _ in range(length):
        y = -y
    with embedded() as client:
        for _ in range(2):  # The second run registers it.
            assert client.run(y) == (-1) ** length
        assert has_graphs()
    del client, graph, y
    until(lambda: not has_graphs())


@pytest.mark.parametrize("explanation", ["none", "a body", "a graph"])
def test_a_full_collection_waits_while_live_work_explains_the_heap(collector, explanation):
    cycle, owner, size = Leaf(), Leaf(), 100 << 20
    cycle.members = [cycle, *([] for _ in range(300_000))]
    gc.collect(1)
    watched = weakref.ref(cycle)
    del cycle
    garbage.expect(owner, size * (explanation == "a graph"))
    collector.collect_if_due(size * (explanation == "a body"))
    assert (watched() is None) == (explanation == "none")
    del owner
    collector.collect_if_due(0)
    assert watched() is None
