"""Workers that die or freeze, in a local cluster that starts them again."""

import math
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import numpy as np
import psutil
import pytest

import opwire
from opwire import ops
from opwire_service import embedded
from opwire_service.cluster.placement import SILENT_SECONDS
from tests.support.cluster import (
    frozen,
    fullest,
    held,
    processes_of,
    train,
    until_workers_are,
    workers_of,
)
from tests.support.scheduling import long_graph, metrics, until, until_load_is
from tests.support.server import INSTALLED, assert_problem, serving

ONES = np.ones(1000)


@pytest.fixture(scope="module")
def twice():
    with serving("--cluster", "3", "--copies", "2") as server:
        yield server


@pytest.fixture(scope="module")
def once():
    with serving("--cluster", "2") as server:
        yield server


def fresh_client(server, workers):
    until_workers_are(server, workers)
    until(lambda: sum(held(server)) == 0)
    return opwire.Client(server.url, retry_seconds=0)  # The server must do the retrying.


def kill(pid):
    os.kill(pid, signal.SIGKILL)


def test_training_gives_the_same_bits_though_workers_are_killed(twice):
    killed = []

    def disturb(step):
        if step in (10, 30):
            until_workers_are(twice, 3)
            until(lambda: held(twice)[1] > 0)
            killed.append(fullest(twice)["pid"])
            Timer(0.05, kill, killed[-1:]).start()  # In the middle of some step.

    with fresh_client(twice, 3) as client, embedded("cpu") as undisturbed:
        assert train(client, 50, disturb) == train(undisturbed, 50)
    assert len(set(killed)) == 2
    assert not any(map(psutil.pid_exists, killed))


def test_a_write_has_two_copies_when_it_is_answered_and_again_after_a_loss(twice):
    with fresh_client(twice, 3) as client:
        tensor = client.put(ONES)
        kill(first := fullest(twice)["pid"])
        until_workers_are(twice, 2, without=first)
        until(lambda: held(twice)[-2:] == [8000, 8000])
        kill(fullest(twice)["pid"])
        assert tensor.numpy().sum() == 1000


def test_a_frozen_worker_is_given_up_and_replaced_and_deadlines_hold_meanwhile(twice):
    with fresh_client(twice, 3) as client:
        tensor = client.put(ONES)
        first, second, third = sorted(workers_of(twice), key=lambda w: -w["resident_bytes"])
        with frozen(first["pid"]), frozen(third["pid"]):
            started = time.monotonic()
            body = {"name": "neg", "tensors": [1], "keep": ["late"]}
            response = twice.post("execute", body, headers={"Opwire-Timeout": "0.5"})
            assert_problem(response, 504, "deadline_exceeded")
            assert time.monotonic() - started < SILENT_SECONDS / 2
            assert tensor.numpy().sum() == 1000
            until(lambda: not any(psutil.pid_exists(w["pid"]) for w in (first, third)))
            assert time.monotonic() - started < 2 * SILENT_SECONDS
        until_workers_are(twice, 3, without=third["pid"])
        assert second["pid"] in [worker["pid"] for worker in workers_of(twice)]
        assert twice.http.get("/v1/tensors/late").status_code == 404


def test_the_last_copy_is_gone_by_name_and_frees_its_quota(once):
    graph = opwire.Graph()
    total = graph.constant("ones", np.ones(100_000)).sum()
    with fresh_client(once, 2) as client:
        tensors = [client.put(np.ones(size), f"of {size}") for size in (10**6, 1000)]
        until(lambda: held(once) == [8000, 8 * 10**6])
        kill(fullest(once)["pid"])
        lost, spared = client.execute_many(map(ops.Sum, tensors), return_exceptions=True)
        assert (type(lost), lost.reason, spared) == (opwire.GoneError, "lost", 1000)
        until(lambda: metrics(once)["opwire_memory_bytes", "resident"] == 8000)
        with pytest.raises(opwire.GoneError, match="'of 1000000' is gone") as caught:
            tensors[0].numpy()
        assert caught.value.reason == "lost"
        assert client.put(ONES, "of 1000000").numpy().sum() == 1000

        assert client.run(total) == 100_000
        kill(fullest(once)["pid"])
        assert client.run(total) == 100_000  # The SDK sends the constant again.


def test_a_durable_value_is_read_from_the_disk_when_its_last_copy_is_lost(once):
    until_workers_are(once, 2)
    until(lambda: sum(held(once)) == 0)
    with opwire.Client(once.url, workspace="team", retry_seconds=0) as client:
        w = client.put(ONES, "w")
        client.execute(ops.AddOp(w, w, out=w))
        until(lambda: held(once) == [0, 8000])
        kill(fullest(once)["pid"])
        assert client.execute(ops.Sum(w)) == 2000
        client.delete_workspace()


@pytest.fixture(scope="module")
def nodes_for_a_second(once):
    """The length of a `long_graph` that costs a worker about a second on this machine."""

    def cpu_seconds():
        return sum(psutil.Process(worker["pid"]).cpu_times().user for worker in workers_of(once))

    until_workers_are(once, 2)
    nodes, spent = 1, 0
    while nodes < 16 or spent < 0.2:  # The first run may compile, so it does not count.
        nodes, before = 4 * nodes, cpu_seconds()
        once.post("run", long_graph(nodes)).raise_for_status()
        spent = cpu_seconds() - before
    return math.ceil(nodes / spent)


@pytest.mark.parametrize("keep", [{}, {"end": "end"}], ids=["read", "write"])
def test_running_work_moves_to_another_worker(once, nodes_for_a_second, keep):
    with fresh_client(once, 2), ThreadPoolExecutor(1) as thread:
        processes = [psutil.Process(worker["pid"]) for worker in workers_of(once)]
        before = {process: process.cpu_times().user for process in processes}
        answer = thread.submit(once.post, "run", long_graph(nodes_for_a_second, keep=keep))
        until_load_is(once, running=1, waiting=0)
        until(lambda: any(p.cpu_times().user > before[p] + 0.2 for p in processes))
        assert not answer.done()
        max(processes, key=lambda p: p.cpu_times().user - before[p]).kill()
        assert answer.result().json()["outputs"]["end"]["shape"] == []
        until(lambda: sum(held(once)) == 8 * len(keep))
        once.http.delete("/v1/workspace")


def test_a_worker_that_is_told_to_end_hands_over_what_is_being_written(once):
    with fresh_client(once, 2) as client:
        count, steps = client.put(np.zeros(1000), "count"), 0
        leaving = psutil.Process(fullest(once)["pid"])
        leaving.terminate()
        while leaving.is_running():
            client.execute(ops.ScalarAdd(count, 1, out=count))
            steps += 1
        assert count.numpy().tolist() == [steps] * 1000


def test_a_lost_scheduler_loses_all_scratch_and_the_cluster_comes_back(once):
    with fresh_client(once, 2) as client:
        tensor, pids = client.put(ONES), [worker["pid"] for worker in workers_of(once)]
        once.http.put("/v1/tensors/durable", json={"dtype": "int8", "data": [7]})
        (scheduler,) = [p for p in processes_of(once) if p.pid not in pids]
        scheduler.kill()
        until(lambda: once.http.get("/health/ready").status_code == 503)
        assert once.http.get("/health/live").status_code == 200
        with pytest.raises(opwire.GoneError, match="lost"):
            tensor.numpy()
        until(lambda: once.http.get("/health/ready").status_code == 200)
        assert len(workers_of(once)) == 2
        assert not any(map(psutil.pid_exists, pids))
        assert client.put(ONES).numpy().sum() == 1000
        assert once.http.get("/v1/tensors/durable").json()["data"] == [7]
    assert "Traceback" not in once.log.read_text()


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_with_too_few_workers_a_write_waits_and_no_process_outlives_the_gateway(ending):
    with serving("--cluster", "1", "--copies", "2", program=INSTALLED) as server:
        body, headers = {"name": "neg", "tensors": [1]}, {"Opwire-Timeout": "1"}
        assert server.post("execute", body, headers=headers).status_code == 200
        response = server.post("execute", body | {"keep": ["x"]}, headers=headers)
        assert_problem(response, 504, "deadline_exceeded")
        assert server.http.get("/v1/tensors").json() == {"tensors": []}

        children = psutil.Process(server.process.pid).children()
        assert len(children) == 2
        getattr(server.process, ending)()
        assert server.process.wait(60) == (0 if ending == "terminate" else -signal.SIGKILL)
        until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))
