"""However a request ends, its arrays are freed at once.

The collector counts objects, not bytes, so arrays left in a cycle could pile up past any limit.
"""

import pytest

from tests.support.scheduling import calling, long_graph, metrics, until, until_load_is
from tests.support.server import serving
from tests.support.wire import BINARY, pack

COUNT = 5_000_000  # So many float64s go straight back to the system.
DATA = bytes(8 * COUNT)
SENT = {"dtype": "float64", "shape": [COUNT], "offset": 0}
ONES = {"name": "broadcast_to", "tensors": [1], "args": {"shape": [COUNT]}}
OUTSIDE = {"dtype": "int64", "data": [COUNT]}
LATE = {"Opwire-Timeout": "0.5"}


@pytest.fixture(scope="module")
def server():
    with serving(prelude="import gc; gc.disable()") as server:
        yield server


def send(server, route, document, headers=()):
    headers = {"Content-Type": BINARY, "Accept": BINARY, **dict(headers)}
    return server.post(route, pack(document, DATA), headers=headers).status_code


def an_unread_reply(server):
    with calling(server, ONES, {"Accept": BINARY}, "execute") as caller:
        assert caller.recv(12) == b"HTTP/1.1 200"


def a_cut_upload(server):
    with calling(server, {}, {"Content-Type": BINARY}, "execute", len(DATA) + 9) as caller:
        caller.sendall(DATA)


def a_caller_who_leaves(server):
    with calling(server, long_graph(size=COUNT)):
        until_load_is(server, running=1, waiting=0)
        until(lambda: metrics(server)["opwire_memory_bytes", "live"])


def a_missed_deadline(server):
    assert send(server, "run", long_graph(size=COUNT, tensors={"x": SENT}), LATE) == 504


def an_unknown_op(server):
    assert send(server, "execute", {"name": "nothing", "tensors": [SENT]}) == 404


def a_bad_shape(server):
    assert send(server, "execute", {"name": "add", "tensors": [SENT, [1, 2]]}) == 422


def a_kernels_refusal(server):
    assert send(server, "execute", {"name": "gather", "tensors": [SENT, OUTSIDE]}) == 422


def a_refusal_within_a_graph(server):
    nodes = [ONES | {"outputs": ["x"]}, {"name": "gather", "tensors": ["x", OUTSIDE]}]
    nodes[1]["outputs"] = ["y"]
    assert send(server, "run", {"ops": nodes, "fetch": ["y"]}) == 422


def refusals_within_a_batch(server):
    requests = [ONES, {"name": "gather", "tensors": [SENT, OUTSIDE]}, {"name": "nothing"}]
    assert send(server, "batch", {"requests": requests}) == 200


def too_large_a_result(server):
    wide = {"name": "broadcast_to", "tensors": [SENT], "args": {"shape": [COUNT, COUNT]}}
    assert send(server, "execute", wide) == 413


def unpooled(server):
    found = metrics(server)
    return found["process_resident_memory_bytes",] - found["opwire_memory_bytes", "pooled"]


@pytest.mark.parametrize(
    "ending",
    [
        an_unread_reply,
        a_cut_upload,
        a_caller_who_leaves,
        a_missed_deadline,
        an_unknown_op,
        a_bad_shape,
        a_kernels_refusal,
        a_refusal_within_a_graph,
        refusals_within_a_batch,
        too_large_a_result,
    ],
)
def test_memory_comes_back_without_the_collector(server, ending):
    def repeat(count):
        for _ in range(count):
            ending(server)
            until_load_is(server, running=0, waiting=0)
            until(lambda: not metrics(server)["opwire_memory_bytes", "live"])
        return unpooled(server)

    before = repeat(1)
    assert repeat(4) - before < 2 * len(DATA)
