"""Writes land whole, take turns, and never run twice."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_service import embedded
from tests.support.server import ON_A_CLUSTER, assert_problem, serving
from tests.support.wire import BINARY, pack

ZERO = {"dtype": "int64", "data": 0}
ADD_ONE = {"name": "add", "tensors": [{"ref": "n"}, 1], "keep": ["n"]}
# The same code orders the writes on a cluster, where each one costs over ten times as much.
ROUNDS = 16 if ON_A_CLUSTER else 100


def in_threads(count, work):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


# The small one runs on the event loop, and the large one on the workers.
@pytest.mark.parametrize("size", [pytest.param(1, marks=pytest.mark.one_process), 20_000])
def test_eight_clients_that_keep_adding_one_lose_no_write(server, size):
    def count(index):
        with opwire.Client(server.url, workspace="counting") as client:
            n = opwire.Graph().variable("n", client.tensor("n"))
            for _ in range(ROUNDS):
                if index % 2:
                    client.run(updates={n: n + 1})
                else:
                    client.execute(ops.AddOp(n.value, 1, out=n.value))

    with opwire.Client(server.url, workspace="counting") as client:
        n = client.put(np.zeros(size, int), "n")
        in_threads(8, count)
        assert set(n.numpy().tolist()) == {8 * ROUNDS}
        client.delete_workspace()


@pytest.mark.parametrize("is_embedded", [False, True])
def test_threads_that_share_a_client_and_a_new_variable_lose_no_update(server, is_embedded):
    n = opwire.Graph().variable("n", np.zeros(20_000))
    updates = {n: n + 1}
    with embedded("cpu") if is_embedded else opwire.Client(server.url) as client:
        in_threads(8, lambda _: [client.run(updates=updates) for _ in range(ROUNDS // 4)])
        assert set(client.run(n).tolist()) == {2 * ROUNDS}


def test_a_reader_never_sees_half_of_a_write(server):
    graph = opwire.Graph()
    a, b = graph.variable("a", np.zeros(20_000)), graph.variable("b", np.zeros(20_000))
    updates, totals = {a: a + 1, b: b + 1}, [ops.Sum(a).result, ops.Sum(b).result]
    with opwire.Client(server.url) as client:
        client.run(updates=updates)
        runs = in_threads(
            4,
            lambda k: [
                client.run(totals, {}, updates if k % 2 else {}) for _ in range(ROUNDS // 2)
            ],
        )
    assert all(first == second for results in runs for first, second in results)


def test_a_run_that_fails_late_writes_nothing(any_client):
    graph = opwire.Graph()
    a, b = graph.variable("a", [1, 2]), graph.variable("b", 5)
    place = graph.placeholder("place", (), "int64")
    updates = {a: a + 1, b: a[place].named("picked")}
    with pytest.raises(opwire.InvalidArgumentError, match="node 'picked': gather: indices: 2"):
        any_client.run([], {place: 2}, updates)
    assert [value.tolist() for value in any_client.run([a, b], {place: 1}, updates)] == [[1, 2], 5]
    assert [value.tolist() for value in any_client.run([a, b])] == [[2, 3], 2]


def test_a_write_whose_reply_is_dropped_is_sent_again_and_applied_once(relay):
    with opwire.Client(relay.url) as client:
        n = opwire.Graph().variable("n", client.put(0, "n"))
        step = {n: n + 1}
        client.run(n, updates=step)
        for write, expected in (
            (
                lambda: client.run(n, updates=step),
                1,
            ),  # The first reply, with the value from before.
            (lambda: client.execute(ops.AddOp(n.value, 1, out=n.value)).numpy(), 3),
            (lambda: client.delete("n"), None),
        ):
            relay.seen.clear()
            relay.spoils = lambda seen: len(relay.seen) <= 2
            assert write() == expected
            assert len({seen.headers["idempotency-key"] for seen in relay.seen[:3]}) == 1


def test_a_key_gives_the_first_reply_again(http):
    http.put("tensors/n", json=ZERO)
    graph = {
        "tensors": {"n": {"ref": "n"}},
        "ops": [{"name": "add", "tensors": ["n", 1], "outputs": ["next"]}],
        "fetch": ["next"],
        "keep": {"next": "n"},
    }
    key = {"Idempotency-Key": "once"}
    replies = in_threads(8, lambda _: http.post("run", json=graph, headers=key).json())
    assert [reply["outputs"]["next"]["data"] for reply in replies] == [[1]] * 8
    other = http.post("execute", json=ADD_ONE, headers=key)
    assert_problem(other, 422, "invalid_argument", "another request")
    elsewhere = http.post("run?workspace=other", json=graph, headers=key)
    assert_problem(elsewhere, 422, "invalid_argument", "another request")
    assert http.get("tensors/n").json()["data"] == [1]


def test_a_key_covers_the_binary_data_too(http):
    def put(last):
        body = pack(
            {"dtype": "uint8", "shape": [1 << 20], "offset": 0}, bytes((1 << 20) - 1) + last
        )
        headers = {"Content-Type": BINARY, "Idempotency-Key": "k"}
        return http.put("tensors/~w", content=body, headers=headers)

    assert put(b"a").status_code == put(b"a").status_code == 200
    assert_problem(put(b"b"), 422, "invalid_argument", "another request")


def test_a_repeat_gets_its_reply_even_if_its_graph_has_gone(http):
    http.put("graphs/g", json={"tensors": {"x": 1}, "fetch": ["x"], "keep": {"x": "n"}})
    first = http.post("graphs/g/run", json={}, headers={"Idempotency-Key": "k"}).json()
    http.delete("graphs/g")
    assert http.post("graphs/g/run", json={}, headers={"Idempotency-Key": "k"}).json() == first


def test_a_write_that_failed_does_not_run_on_a_repeat_either(http):
    key = {"Idempotency-Key": "early"}
    assert http.post("execute", json=ADD_ONE, headers=key).status_code == 404
    http.put("tensors/n", json=ZERO)
    assert http.post("execute", json=ADD_ONE, headers=key).status_code == 404


@pytest.mark.one_process
def test_keys_and_replies_have_limits_that_never_let_a_write_run_twice():
    limits = {"MAX_IDEMPOTENCY_KEYS": "2", "MAX_REPLAY_BYTES": "100", "IDEMPOTENCY_SECONDS": "2"}
    with serving(env={f"OPWIRE_{name}": value for name, value in limits.items()}) as server:
        with opwire.Client(server.url, workspace="default") as client:
            for _ in range(5):  # The SDK tells the server which keys it may forget.
                client.put(np.int64(0), "n")

        def add(key):
            return server.post("execute", ADD_ONE, headers={"Idempotency-Key": key})

        assert add("a").status_code == add("b").status_code == 200
        assert_problem(add("a"), 413, "too_large", "has run already")
        assert_problem(add("c"), 503, "overloaded", "OPWIRE_MAX_IDEMPOTENCY_KEYS")
        deadline = time.monotonic() + 60
        while (response := add("c")).status_code == 503:
            assert time.monotonic() < deadline
            time.sleep(float(response.headers["retry-after"]))
        assert server.http.get("/v1/tensors/n").json()["data"] == [3]
