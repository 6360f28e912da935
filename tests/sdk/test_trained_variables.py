"""Trained variables outlast idling, closing, failures and forks, and never go back silently."""

import asyncio
import copy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import opwire
from opwire import GoneError, Graph, UnavailableError
from tests.support.clients import KINDS, connected, relaying
from tests.support.scheduling import until


def counter():
    n = Graph().variable("n", 0)
    return n, {n: n + 1}


def checkpoint(variable):
    return copy.deepcopy(variable).value


def is_a_run(seen):
    return seen.path.endswith("/run")


def test_idle_clients_keep_their_variables(brief):
    counters = [counter() for _ in range(3)]
    with (
        opwire.Client(brief.url) as private,
        opwire.Client(brief.url, workspace="idle") as named,
        connected("AsyncClient", brief.url) as without_a_loop,
    ):
        clients = private, named, without_a_loop
        for client, (_, step) in zip(clients, counters, strict=True):
            client.run(updates=step)
        # Nothing renews this one, so once it has gone, the clients' would have gone too.
        headers = {"Opwire-Workspace": "idle", "Opwire-Lease": "silent"}
        brief.http.put("/v1/tensors/~canary", json={"dtype": "int8", "data": 1}, headers=headers)
        until(
            lambda: (
                brief.http.get("/v1/tensors/~canary", headers={"Opwire-Workspace": "idle"}).is_error
            )
        )
        assert [client.run(n) for client, (n, _) in zip(clients, counters, strict=True)] == [1] * 3


@pytest.mark.parametrize("kind", KINDS)
def test_closing_gives_a_graph_its_values_back(server, client, kind, tmp_path):
    graph, before = Graph(), client.info()["resident_bytes"]
    with connected(kind, server.url) as first:
        a, b = graph.variable("a", 0), graph.variable("b", first.put(10, "b"))
        step = {a: a + graph.constant("one", first.put(1)), b: b + 1}
        first.run(updates=step)
    assert client.info()["resident_bytes"] <= before
    graph.save(tmp_path / "model")
    with connected(kind, server.url) as second:
        second.run(updates=step)
        assert second.run([a, b]) == [2, 12]
        assert second.run(["a", "b"], graph=Graph.load(tmp_path / "model")) == [1, 11]


def test_a_named_variable_stays_on_the_server_and_can_be_saved_after_closing(server):
    with opwire.Client(server.url, workspace="stays") as client:
        n = Graph().variable("n", client.put(0, "n"))
        client.run(updates={n: n + 1})
    assert checkpoint(n) == 1
    with opwire.Client(server.url, workspace="stays") as client:
        client.run(updates={n: n + 1})
        assert client.get("n") == 2
        client.delete_workspace()


def test_closing_frees_no_variable_that_it_could_not_download(relay, client):
    n, step = counter()
    with opwire.Client(relay.url, retry_seconds=0) as first:
        first.run(updates=step)
        relay.spoils = lambda seen: seen.method == "GET"
    with pytest.raises(UnavailableError):
        checkpoint(n)
    relay.spoils = lambda seen: False
    assert checkpoint(n) == client.run(n) == 1


def test_an_update_that_is_acknowledged_after_closing_is_kept(relay):
    n, step = counter()
    has_landed, is_closed = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        with opwire.Client(relay.url) as client:
            client.run(n)
            relay.spoils = lambda seen: (
                is_a_run(seen) and (has_landed.set() or not is_closed.wait(60))
            )
            update = thread.submit(client.run, updates=step)
            assert has_landed.wait(60)
        is_closed.set()
        update.result()
    assert checkpoint(n) == 1


def test_clients_of_one_workspace_may_each_close_while_the_other_trains(server):
    for closes_first in range(2):
        n, step = counter()
        clients = [opwire.Client(server.url, workspace="both") for _ in range(2)]
        kept = [client.run(n, updates=step, keep=True) for client in clients]
        clients.pop(closes_first).close()
        with clients[0] as last:
            last.run(updates=step)
            assert kept[1 - closes_first].numpy() == 1 - closes_first
        assert n.value == 3
    assert (
        server.http.get("/v1/tensors", headers={"Opwire-Workspace": "both"}).json()["tensors"] == []
    )


@pytest.mark.parametrize("was_read", [False, True])
def test_after_a_crash_an_unanswered_update_is_undone_only_if_nobody_saw_it(relay, brief, was_read):
    n, step = counter()
    with opwire.Client(relay.url, retry_seconds=0) as client:
        relay.spoils = is_a_run
        with pytest.raises(UnavailableError):
            client.run(updates=step)
        relay.spoils = lambda seen: False
        if was_read:
            assert client.run(n) == 1
        crashed, relay.server = relay.server, brief
        for read in checkpoint, client.run:
            if was_read:
                with pytest.raises(GoneError, match="restarted"):
                    read(n)
            else:
                assert read(n) == 0
    crashed.http.delete("/v1/workspace", headers={"Opwire-Workspace": client.workspace})


def test_an_unanswered_update_is_repeated_only_while_its_key_is_remembered(relay, monkeypatch):
    monkeypatch.setattr("opwire.clients.remote.REPEATABLE_SECONDS", 0)
    n, step = counter()
    with opwire.Client(relay.url) as client:
        relay.spoils = is_a_run
        with pytest.raises(UnavailableError):
            client.run(updates=step)
    assert (sum(map(is_a_run, relay.seen)), n.value) == (1, 1)


def test_an_update_that_is_refused_or_never_sent_leaves_the_array_in_use(server):
    n, _ = counter()
    x = n.graph.placeholder("x", (), "float64")
    with relaying(server) as relay:
        client = opwire.Client(relay.url, retry_seconds=0)
        with pytest.raises(opwire.InvalidArgumentError, match="got no value"):
            client.run(updates={n: n + x})
        assert client.run(n) == 0
    with client:
        with pytest.raises(UnavailableError):
            client.run(feeds={x: 1}, updates={n: n + x})
        assert checkpoint(n) == 0
    server.http.delete("/v1/workspace", headers={"Opwire-Workspace": client.workspace})


def test_a_cancelled_update_that_landed_is_in_the_checkpoint(relay):
    n, step = counter()

    async def cancel():
        async with opwire.AsyncClient(relay.url) as client:
            loop, update = asyncio.get_running_loop(), asyncio.create_task(client.run(updates=step))
            relay.spoils = lambda seen: is_a_run(seen) and loop.call_soon_threadsafe(update.cancel)
            with pytest.raises(asyncio.CancelledError):
                await update

    asyncio.run(cancel())
    assert n.value == 1


FORKS = """if True:
    import copy, gc, os, sys, time, opwire

    def in_a_fork(work):
        if not (pid := os.fork()):
            work()
            os._exit(0)
        return lambda: os.waitpid(pid, 0)[1] == 0

    def started(workspace):
        client, n = opwire.Client(sys.argv[1], workspace=workspace), opwire.Graph().variable("n", 0)
        client.run(n)
        return client, n

    def train_and_close():
        client.run(updates={n: n + 1})
        client.close()

    def go_on_alone():
        os.read(waiting, 1)
        train_and_close()
        assert n.value == 2

    for workspace in None, "forks":
        client, n = started(workspace)
        assert all(has_passed() for has_passed in [in_a_fork(train_and_close) for _ in range(3)])
        client.register(n.graph, "model", [n])
        assert copy.deepcopy(n).value == client.run(n) == 3
        sys.stdout.write((workspace or "default") + "\\n")
        sys.stdout.flush()
        sys.stdin.readline()
        client.delete_workspace()

        # A fork's update is known here without asking, so losing it is an error.
        client, n = started(workspace)
        assert in_a_fork(train_and_close)()
        client.delete_workspace()
        for read in client.run, copy.deepcopy:
            try:
                sys.exit(f"fell back to {read(n)}")
            except opwire.NotFoundError:
                pass

        client, n = started(workspace)
        client.run(updates={n: n + 1})
        waiting, go = os.pipe()
        has_passed = in_a_fork(go_on_alone)
        client.close()
        os.write(go, b"!")
        assert has_passed() and n.value == 1

        # The parent drops the graph. Its variable lasts as long as the fork does.
        for closes in True, False:
            client, n = started(workspace and f"{workspace}-{closes}")
            client.run(updates={n: n + 1})
            has_passed = in_a_fork(go_on_alone)
            del n
            gc.collect()
            for _ in range(2):
                client.close() if closes else client.info()
            os.write(go, b"!")
            assert has_passed()
            deadline = time.monotonic() + 60
            while not closes and client.tensors():
                assert time.monotonic() < deadline
                time.sleep(0.05)
"""


def test_forks_train_their_parents_variables_whichever_of_them_closes_first(brief):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", FORKS, brief.url], **pipes) as parent:
        for workspace in parent.stdout:
            served = brief.post(
                "graphs/model/run", {}, headers={"Opwire-Workspace": workspace[:-1]}
            )
            print(file=parent.stdin, flush=True)
            assert served.json()["outputs"]["n"]["data"] == [3]
    assert parent.returncode == 0
