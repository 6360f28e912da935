"""A server whose device is a GPU."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.scheduling import metrics, until
from tests.support.server import ROOT, assert_problem, serving
from tests.support.wire import BINARY

pytestmark = pytest.mark.cuda


def on_a_stand_in(*flags):
    program = [sys.executable, "-m", "tests.cuda.failing_gpu"]
    path = os.pathsep.join([str(ROOT), *sys.path])
    return serving(*flags, program=program, env={"PYTHONPATH": path})


def test_a_worker_thread_that_cannot_attach_fails_both_probes_and_ends_the_process():
    with ThreadPoolExecutor() as callers, on_a_stand_in() as server:
        callers.submit(server.post, "execute", {"name": "atan", "tensors": [[1.0]]})
        server.wait_for("Holding a worker")
        response = server.post("execute", {"name": "exp", "tensors": [[1.0]]})
        assert_problem(response, 503, "unavailable", "cuda:0 has failed")
        for probe in ("live", "ready"):
            assert_problem(server.http.get(f"/health/{probe}"), 503, "unavailable", "has failed")
        assert server.process.wait(30) == 1
        assert "cudaErrorMemoryAllocation" in server.log.read_text()


def tiled(size, **rest):
    return {"name": "tile", "tensors": [[1.0]], "args": {"repeat": [size]}, **rest}


def test_the_host_must_hold_a_replys_text_and_a_value_on_its_way_to_disk():
    with on_a_stand_in("--max-total-host-bytes", "1MB") as server:
        assert server.post("execute", tiled(50_000), headers={"Accept": BINARY}).is_success
        assert_problem(server.post("execute", tiled(50_000)), 413, "too_large", "HOST_BYTES")
        assert server.post("execute", tiled(50_000, keep=["fits"])).is_success
        refused = server.post("execute", tiled(500_000, keep=["large"]))
        assert_problem(refused, 413, "too_large", "HOST_BYTES")
        listed = server.http.get("/v1/tensors").json()["tensors"]
        assert [tensor["ref"] for tensor in listed] == ["fits"]
        until(lambda: metrics(server)["opwire_memory_bytes", "live"] == 0)


def test_scratch_outlasts_a_restart_since_none_is_kept_that_the_host_could_not_hold(tmp_path):
    flags = "--max-total-host-bytes", "1MB", "--state-dir", tmp_path
    with on_a_stand_in(*flags) as server:
        for name, size in {"~a": 2, "~b": 3, "~c": 4}.items():
            server.post("execute", tiled(size, keep=[name])).raise_for_status()
        refused = server.post("execute", tiled(500_000, keep=["~large"]))
        assert_problem(refused, 413, "too_large", "storing the tensor", "HOST_BYTES")
        server.process.terminate()
        assert server.process.wait(120) == 0
    with on_a_stand_in(*flags) as server:
        found = [server.http.get(f"/v1/tensors/{name}").json() for name in ("~a", "~b", "~c")]
        assert [tensor["data"] for tensor in found] == [[1] * 2, [1] * 3, [1] * 4]
