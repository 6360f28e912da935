"""RemoteTensors, and how long what they stand for lives."""

import copy
import gc
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import opwire
from opwire import GoneError, InvalidArgumentError, NotFoundError, ops
from opwire_service import embedded
from tests.support.case import f32
from tests.support.clients import relaying
from tests.support.scheduling import until
from tests.support.server import assert_problem, serving
from tests.support.wire import DTYPES, assert_same_bits


def names_in(server, workspace):
    listing = server.http.get("/v1/tensors", headers={"Opwire-Workspace": workspace})
    return [tensor["ref"] for tensor in listing.json()["tensors"]]


def test_a_handle_has_a_shape_a_dtype_and_a_value(any_client):
    w = any_client.put(f32([1, 2, 3]), name="w")
    assert (w.name, w.shape, w.dtype) == ("w", (1, 3), "float32")
    assert (
        w.numpy().tolist() == np.asarray(w).tolist() == any_client.get("w").tolist() == [[1, 2, 3]]
    )
    assert any_client.tensor("w") is w is copy.deepcopy(w)
    assert any_client.tensors() == {"w": w}
    any_client.delete(w)
    with pytest.raises(NotFoundError, match="no tensor named 'w'"):
        w.numpy()


def test_outputs_stay_with_keep_and_with_out(any_client):
    w = any_client.put([1, 2])
    doubled = any_client.execute(ops.MulOp(w, 2), keep=True)
    assert any_client.execute(ops.AddOp(w, doubled, out=w)) is w
    dx, dy = any_client.execute(ops.PowBp(w, 2, 1), keep=["dx", None])
    assert (dx.name, dx.numpy().tolist(), type(dy)) == ("dx", [6, 12], np.ndarray)
    kept = any_client.execute_many([ops.Negative(w), ops.Sum(w)], keep=True)
    assert [tensor.numpy().tolist() for tensor in kept] == [[-3, -6], 9]
    with pytest.raises(InvalidArgumentError, match=r"out: expected float64\[\], got float64\[2\]"):
        any_client.execute(ops.Sum(w), out=w)


def test_a_handle_in_a_condition_stands_for_its_value(any_client):
    no, yes = any_client.execute_many([ops.LessThan(5, 1), ops.LessThan([1], 5)], keep=True)
    assert (bool(no), bool(yes)) == (False, True)
    zero, pair = any_client.put(0), any_client.put([0, 2])
    assert [zero == 0, zero != 0, zero < 1, 0 >= zero] == [True, False, True, True]  # noqa: SIM300
    assert (pair == zero).tolist() == [True, False]
    for ambiguous in pair, any_client.put([]):
        with pytest.raises(ValueError, match="ambiguous"):
            bool(ambiguous)
    assert any_client.execute(ops.Identity(0), out=zero) is zero


def test_a_handle_follows_its_name(any_client):
    w = any_client.put([1, 2], "w")
    any_client.execute(ops.Sum(w), keep="w")
    assert (w.shape, any_client.execute(ops.Negative(w))) == ((), -3)


@pytest.mark.parametrize("name", ["layer/0/w", "..", "a b?c#d%2F", "größe", "run"])
def test_any_printable_name_will_do(any_client, name):
    assert any_client.put(7, name).numpy() == 7
    assert list(any_client.tensors()) == [name]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_comes_back_as_it_went(engine, dtype):
    for array in (
        np.arange(6).reshape(2, 3).astype(dtype).T,
        np.ones((), dtype),
        np.ones((0, 2), dtype),
    ):
        assert_same_bits(engine.put(array).numpy(), array)


def test_a_resident_value_never_changes(engine):
    source = np.arange(4.0)
    made = [engine.put(source), engine.execute(ops.Reshape(source, [4]), keep=True)]
    source[:] = 9
    for resident in made:
        resident.numpy()[:] = 9
        engine.execute(ops.Identity(resident))[:] = 9
        assert resident.numpy().tolist() == [0, 1, 2, 3]
    assert not np.shares_memory(engine.execute(ops.Identity(source)), source)


def test_a_half_tensor_is_not_widened_just_to_take_a_row():
    with embedded("cpu", max_memory_bytes="5MiB") as client:
        table = client.put(np.ones((1024, 1024), ml_dtypes.bfloat16))
        rows = client.execute_many([ops.Gather(table, [3]), ops.Slice(table, [3, 0], [1, -1])])
        assert [row.shape for row in rows] == [(1, 1024)] * 2


def test_a_private_workspace_is_freed_on_close(server):
    with opwire.Client(server.url) as client, opwire.Client(server.url) as other:
        w = client.put([1], "w")
        assert (names_in(server, client.workspace), other.tensors()) == (["w"], {})
        other.put([2], "w")
        with pytest.raises(InvalidArgumentError, match="another workspace"):
            other.execute(ops.Exp(w))
    assert names_in(server, client.workspace) == []
    with pytest.raises(GoneError, match="its client closed"):
        w.numpy()


def test_a_named_workspace_outlives_its_clients_but_their_unnamed_tensors_do_not(server):
    with opwire.Client(server.url, workspace="notebook") as client:
        _, unnamed = client.put([1], "w"), client.put([2])
        assert names_in(server, "notebook") == ["w", unnamed.name]
    with opwire.Client(server.url, workspace="notebook") as client:
        assert client.tensor("w").numpy() == [1]
        assert list(client.tensors()) == ["w"]
        client.delete_workspace()
    assert names_in(server, "notebook") == []


def test_dropped_handles_are_freed_with_the_next_request(server, relay):
    with opwire.Client(relay.url) as client:
        many = client.execute_many([ops.Exp(k) for k in range(600)], keep=True)
        named = client.put(1, "named")
        assert len(names_in(server, client.workspace)) == 601
        del many, named
        assert len(relay.seen) == 2
        client.execute(ops.Exp(0))
        assert names_in(server, client.workspace) == ["named"]


def test_a_fork_frees_nothing_of_its_parents(server):
    script = """if True:
        import os, sys, opwire
        client = opwire.Client(sys.argv[1])
        w = client.put([1, 2])
        if not os.fork():
            del w
            client.info()
            client.close()
            os._exit(0)
        os.wait()
        assert w.numpy().tolist() == [1, 2]
        client.close()
    """
    subprocess.run([sys.executable, "-c", script, server.url], check=True, timeout=120)


@pytest.fixture(scope="module")
def small():
    flags = "--private-idle-seconds", "1", "--max-resident-bytes", "100KB"
    with serving(*flags) as server:
        yield server


@pytest.mark.one_process
def test_a_private_workspace_whose_client_is_cut_off_expires_and_says_so(server, small):
    with (
        relaying(small) as relay,
        opwire.Client(relay.url) as idle,
        opwire.Client(small.url, workspace="kept") as named,
    ):
        w, kept = idle.put([1], "w"), named.put([2], "w")
        before, relay.server = named.info()["resident_bytes"], server
        until(lambda: named.info()["resident_bytes"] < before)
        relay.server = small
        idle.put([3], "later")
        for use in (
            w.numpy,
            lambda: idle.execute(ops.Exp(w)),
            lambda: idle.execute_many([ops.Exp(w)]),
        ):
            with pytest.raises(GoneError, match="'w' is gone: its workspace was idle") as raised:
                use()
            assert raised.value.reason == "expired"
        response = small.http.get("/v1/tensors/w", headers={"Opwire-Workspace": idle.workspace})
        assert_problem(response, 410, "gone")
        with pytest.raises(NotFoundError):
            idle.tensor("never")
        assert kept.numpy() == [2]
        named.delete_workspace()


def test_after_a_restart_handles_say_so_and_graphs_go_up_again(server, small):
    graph = opwire.Graph()
    fixed, trained = graph.variable("fixed", [1, 2]), graph.variable("trained", 0)
    total = ops.Sum(fixed).result
    with relaying(server) as relay, opwire.Client(relay.url) as client:
        w = client.put([1], "w")
        assert client.run(total) == 3
        client.run(updates={trained: total})
        relay.server = small
        assert client.run(total) == 3
        for use in w.numpy, lambda: client.execute(ops.Exp(w)), lambda: client.run(trained):
            with pytest.raises(GoneError, match="the server has restarted") as raised:
                use()
            assert raised.value.reason == "restarted"
    server.http.delete("/v1/workspace", headers={"Opwire-Workspace": client.workspace})


def test_a_full_quota_refuses_the_whole_write_and_evicts_nothing(small):
    with opwire.Client(small.url, workspace="quota") as client:
        w = client.put(np.ones(10_000), "w")
        client.execute(ops.AddOp(w, 1, out=w))  # The old value makes room for the new.
        for write in (
            lambda: client.put(np.ones(3000), "more"),
            lambda: client.execute(ops.PowBp(w, 1, 1), keep=["large", "small"]),
        ):
            with pytest.raises(opwire.TooLargeError, match="OPWIRE_MAX_RESIDENT_BYTES"):
                write()
        assert (list(client.tensors()), w.numpy().sum()) == (["w"], 20_000)
        client.delete("w")
        client.put(np.ones(3000), "more")
        client.delete_workspace()


def test_graphs_that_were_dropped_make_room_before_they_are_collected(small):
    gc.disable()
    try:
        with opwire.Client(small.url) as client:
            for _ in range(5):
                assert client.run(opwire.Graph().variable("w", np.ones(5000)).sum()) == 5000
    finally:
        gc.enable()


def test_a_registered_graph_pays_for_the_names_that_it_keeps(small):
    graph = {"tensors": {"x": 1}, "keep": {"x": [f"n{k}" for k in range(1000)]}}
    assert_problem(small.http.put("/v1/graphs/g", json=graph), 413, "too_large", "RESIDENT_BYTES")
