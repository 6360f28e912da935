"""Tenants take turns, and work that nobody waits for stops."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest

import opwire
from opwire import ops
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.fair_queue import FairQueue
from tests.support.scheduling import (
    as_,
    calling,
    long_graph,
    long_kernel,
    metrics,
    node,
    until,
    until_load_is,
)
from tests.support.server import assert_problem

ADA, BOB = as_("ada-1"), as_("bob-1")
TINY = {"name": "neg", "tensors": [1]}


def test_tenants_take_turns_however_many_requests_each_has():
    order = []

    async def main():
        queue = FairQueue(1, 1)

        async def work(tenant):
            async with queue.turn(RequestContext(tenant)):
                order.append(tenant)
                await asyncio.sleep(0)

        await asyncio.gather(*map(work, "aaaaabbc"))

    asyncio.run(main())
    assert "".join(order) == "aabcabaa"


def test_a_tenant_gets_a_worker_however_many_others_keep_busy(shared):
    with ExitStack() as callers, opwire.Client(shared.url, api_key="cy-1") as client:
        for tenant in (ADA, ADA, BOB, BOB):
            callers.enter_context(calling(shared, long_graph(), tenant))
        until_load_is(shared, running=4, waiting=0, headers=BOB)
        assert client.execute(ops.Sum(np.ones(100_000))) == 100_000
        until_load_is(shared, running=4, waiting=0, headers=BOB)
    until_load_is(shared, running=0, waiting=0, headers=BOB)


def test_a_full_queue_refuses_its_own_tenant_alone_and_empties_when_callers_leave(shared):
    with ExitStack() as callers, ThreadPoolExecutor(1) as thread:
        for _ in range(6):
            callers.enter_context(calling(shared, long_graph(), ADA))
        until_load_is(shared, running=4, waiting=2, headers=BOB)
        refused = shared.post("execute", TINY, headers=ADA)
        assert_problem(refused, 503, "overloaded", "OPWIRE_MAX_QUEUE_LENGTH")
        assert refused.headers["retry-after"] == "1"
        with opwire.Client(shared.url, api_key="bob-1") as bob:
            assert bob.execute(ops.Sum(np.ones(100_000))) == 100_000

        with opwire.Client(shared.url, api_key="ada-1") as ada:
            patient = thread.submit(ada.put, [1, 2])
            until(lambda: ("opwire_requests_total", "put_tensor", "503") in metrics(shared, BOB))
            callers.close()
            assert patient.result().shape == (2,)
    until_load_is(shared, running=0, waiting=0, headers=BOB)
    until(lambda: metrics(shared, BOB)["opwire_memory_bytes", "live"] == 0)
    assert metrics(shared, BOB)["opwire_requests_total", "run", "499"] >= 6


@pytest.mark.parametrize("ahead", [0, 4], ids=["running", "waiting"])
def test_work_stops_at_its_deadline_and_writes_nothing(shared, ahead):
    with ExitStack() as callers:
        for _ in range(ahead):
            callers.enter_context(calling(shared, long_graph(), ADA))
        until_load_is(shared, running=ahead, waiting=0, headers=BOB)
        headers = ADA | {"Opwire-Timeout": "1", "Idempotency-Key": "again"}
        response = shared.post("run", long_graph(keep={"end": "late"}), headers=headers)
        assert_problem(response, 504, "deadline_exceeded", "Opwire-Timeout")
        until_load_is(shared, running=ahead, waiting=0, headers=BOB)
    assert shared.http.get("/v1/tensors/late", headers=ADA).status_code == 404
    until_load_is(shared, running=0, waiting=0, headers=BOB)


def test_a_write_that_waits_for_its_turn_keeps_its_deadline(shared):
    with calling(shared, long_graph(keep={"end": "slow"}), ADA):
        until_load_is(shared, running=1, waiting=0, headers=BOB)
        response = shared.post(
            "execute", TINY | {"keep": ["x"]}, headers=ADA | {"Opwire-Timeout": ".1"}
        )
        assert_problem(response, 504, "deadline_exceeded")
        assert shared.post("execute", TINY, headers=ADA).status_code == 200


def test_the_sdks_timeout_stops_the_servers_work(shared):
    value = x = opwire.Graph().placeholder("x", (None,), "float64")
    for _ in range(3000):
        value = ops.Lgamma(value).result
    with opwire.Client(shared.url, api_key="ada-1", timeout=2) as client:
        with pytest.raises(opwire.DeadlineExceededError):
            client.run(value, {x: np.full(2**21, 0.5)})
        until_load_is(shared, running=0, waiting=0, headers=BOB)


@pytest.mark.parametrize(
    ("timeout", "status"), [("0", 504), ("1e99", 200), ("-1", 422), ("soon", 422), ("nan", 422)]
)
def test_a_timeout_is_a_number_of_seconds(shared, timeout, status):
    response = shared.post("execute", TINY, headers=BOB | {"Opwire-Timeout": timeout})
    assert response.status_code == status


def isolated_children(server):
    """On a cluster, they are the worker's."""
    workers = server.http.get("/v1/info", headers=BOB).json()["workers"]
    found = []
    for process in psutil.Process(workers[0]["pid"] if workers else server.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [process] * ("opwire_kernels.isolation" in process.cmdline())
    return found


def test_a_worker_comes_free_from_minutes_of_one_kernel(shared):
    headers = ADA | {"Opwire-Timeout": "0.3"}
    with calling(shared, long_kernel(), headers) as caller:
        caller.settimeout(20)
        assert caller.recv(12) == b"HTTP/1.1 504"
    until_load_is(shared, running=0, waiting=0, headers=ADA)


def test_a_factorization_is_killed_when_its_caller_leaves(shared):
    nodes = [
        node("range", [], "r", stop=2000**2, dtype="float64"),
        node("sin", ["r"], "s"),
        node("reshape", ["s"], "x", shape=[2000, 2000]),
        node("sqrtm", ["x"], "y"),
    ]
    with calling(shared, {"ops": nodes, "keep": {"y": "root"}}, ADA):
        until(lambda: isolated_children(shared))
        (child,) = isolated_children(shared)
    until_load_is(shared, running=0, waiting=0, headers=ADA)
    until(lambda: not child.is_running())  # One that had finished would wait for more work.
