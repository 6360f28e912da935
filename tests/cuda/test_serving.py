"""A server whose device is a GPU."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import ROOT, assert_problem, serving

pytestmark = pytest.mark.cuda

PROGRAM = [sys.executable, "-m", "tests.cuda.failing_card"]


def test_a_worker_thread_that_cannot_attach_fails_both_probes_and_ends_the_process():
    with (
        ThreadPoolExecutor() as callers,
        serving(
            program=PROGRAM, env={"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
        ) as server,
    ):
        callers.submit(server.post, "execute", {"name": "atan", "tensors": [[1.0]]})
        server.wait_for("Holding a worker")
        response = server.post("execute", {"name": "exp", "tensors": [[1.0]]})
        assert_problem(response, 503, "unavailable", "cuda:0 has failed")
        for probe in ("live", "ready"):
            assert_problem(server.http.get(f"/health/{probe}"), 503, "unavailable", "has failed")
        assert server.process.wait(30) == 1
        assert "cudaErrorMemoryAllocation" in server.log.read_text()
