"""Shutting down, failing for good, and coming back."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import opwire
from opwire import ops
from opwire.clients.retries import Retries
from tests.support.scheduling import calling, long_graph, metrics, until, until_load_is
from tests.support.server import ROOT, assert_problem, serving

TINY = {"name": "neg", "tensors": [1]}


def test_sigterm_fails_readiness_finishes_running_work_and_exits():
    body = {"name": "neg", "tensors": [[1, 2]]}
    with serving() as server, calling(server, long_graph(30)) as working:
        with calling(server, body, route="execute", length=len(json.dumps(body)) + 1) as sending:
            assert server.post("execute", TINY).status_code == 200
            server.process.terminate()
            until(lambda: server.http.get("/health/ready").status_code == 503)
            assert server.http.get("/health/live").status_code == 200
            assert_problem(server.post("execute", TINY), 503, "unavailable", "shutting down")
            sending.sendall(b" ")
            assert sending.recv(12) == working.recv(12) == b"HTTP/1.1 200"
        assert server.process.wait(60) == 0


def test_work_that_outlasts_the_shutdown_time_is_cancelled():
    with serving("--shutdown-seconds", "1") as server, calling(server, long_graph()) as working:
        until_load_is(server, running=1, waiting=0)
        server.process.terminate()
        assert working.recv(12) == b"HTTP/1.1 503"
        assert server.process.wait(60) == 0


def test_a_kernel_that_outlasts_it_does_not_hold_the_process():
    ops = [
        {"name": "broadcast_to", "tensors": [0.5], "args": {"shape": [2**24]}, "outputs": ["x"]},
        # Minutes of work.
        {
            "name": "betainc_derivative",
            "tensors": [1e5, 1e5, "x"],
            "args": {"a_order": 2},
            "outputs": ["y"],
        },
    ]
    with serving("--shutdown-seconds", "0") as server:
        with calling(server, {"ops": ops, "keep": {"y": "y"}}) as working:
            until(lambda: metrics(server)["opwire_memory_bytes", "live"] > 10**6)
            server.process.terminate()
            assert working.recv(12) == b"HTTP/1.1 503"
        assert server.process.wait(30) == 0


def test_the_sdk_rides_out_a_crash():
    graph = opwire.Graph()
    doubled = graph.variable("w", [1, 2]) * 2
    with serving() as first, opwire.Client(first.url, retry_seconds=120) as client:
        client.info()
        first.process.kill()
        first.process.wait()
        with ThreadPoolExecutor(3) as threads:
            results = (
                threads.submit(client.execute, ops.Negative(1)),
                threads.submit(client.run, doubled),
                threads.submit(lambda: client.put(1, "named").numpy()),
            )
            with serving("--port", str(first.port)):
                assert [result.result().tolist() for result in results] == [-1, [2, 4], 1]
                client.close()


def test_pauses_are_random_and_respect_retry_after():
    pauses = [Retries(30, has_connected=True).after_refusal(1) for _ in range(50)]
    assert len(set(pauses)) == 50
    assert 1 <= min(pauses) < max(pauses) < 2.1
    assert Retries(0.5, has_connected=True).after_refusal(1) is None


@pytest.mark.cuda
@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in needs CuPy")
@pytest.mark.one_process
def test_a_sticky_cuda_error_fails_both_probes_and_ends_the_process():
    program = [sys.executable, "-m", "tests.cuda.failing_gpu"]
    path = os.pathsep.join([str(ROOT), *sys.path])
    with serving(program=program, env={"PYTHONPATH": path}) as server:
        for op, status, code in ("abs", 507, "out_of_memory"), ("sign", 500, "internal"):
            response = server.post("execute", TINY | {"name": op})
            assert_problem(response, status, code)
            assert server.post("execute", TINY).status_code == 200
        assert response.headers["x-request-id"] in response.json()["detail"]

        assert_problem(
            server.post("execute", TINY | {"name": "tanh"}), 503, "unavailable", "cuda:0"
        )
        for probe in ("live", "ready"):
            assert_problem(server.http.get(f"/health/{probe}"), 503, "unavailable", "has failed")
        assert server.process.wait(60) == 1
        assert "cudaErrorIllegalAddress" in server.log.read_text()
