"""With a GPU, a reply takes the host's memory, of which there may be far less."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwire
from opwire import OverloadedError, TooLargeError, ops
from opwire_kernels import pool
from opwire_service.compiler.program import Program
from opwire_service.config import capacity
from opwire_service.config.limits import Limits
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.scheduling.context import RequestContext
from opwire_service.transports.in_process import InProcess
from tests.support.backends import without_a_gpu

pytestmark = pytest.mark.cuda

MIB = 1 << 20
PROGRAM = Program.of_op(ops.Abs(1).typed)


def client_with(limits):
    return opwire.Client(transport=InProcess(LocalExecutor(without_a_gpu(tuned={}), limits)))


def result_of(size):
    return ops.Tile(np.ones(1, "int8"), (size,))


def test_a_reply_that_fits_the_gpu_but_not_the_host_is_refused_by_default(monkeypatch):
    monkeypatch.setattr(pool, "max_idle_bytes", 0)  # `fit` changes it.
    limits = capacity.fit(Limits(), gpu_bytes=80 << 30, tenants=1, memory=1 << 30)
    with client_with(limits) as client, pytest.raises(TooLargeError, match="TOTAL_HOST_BYTES"):
        client.execute(result_of(600 * MIB))


def test_the_host_counts_replies_and_ops_that_go_through_it_but_not_what_stays():
    with client_with(Limits(max_total_host_bytes=MIB)) as client:
        for _ in range(3):
            assert client.execute(result_of(MIB)).size == MIB
        kept = client.execute(result_of(4 * MIB), keep=True)
        assert client.execute(ops.ReduceMax(kept)) == 1
        for refused in (
            lambda: client.get(kept),
            lambda: client.execute(ops.Eig(np.eye(200)), keep=True),
            lambda: client.execute_many([result_of(MIB // 2)] * 3),
        ):
            with pytest.raises(TooLargeError, match="host's memory"):
                refused()


def claim(memory, limits, context, on_gpu, on_host):
    reservation = Reservation(limits, memory, context, 0)
    reservation.add(on_gpu, PROGRAM, on_host)
    reservation.reply_size = on_host
    reservation.acquire()
    return reservation


def test_a_reply_holds_only_the_host_and_the_next_waits_until_it_is_taken():
    limits = Limits(max_total_host_bytes=4 * MIB)
    memory = WorkMemory(limits, is_shared=False)
    with ThreadPoolExecutor(1) as thread, RequestContext() as second:
        with RequestContext() as first:
            claim(memory, limits, first, 9 * MIB, 3 * MIB).release_work()
            waiting = thread.submit(claim, memory, limits, second, 9 * MIB, 2 * MIB)
            with pytest.raises(TimeoutError):
                waiting.result(0.1)
            assert (memory.device.used, memory.host.used) == (0, 3 * MIB)
        waiting.result(60)
        assert (memory.device.used, memory.host.used) == (9 * MIB, 2 * MIB)
    assert memory.used == 0


def test_a_request_that_holds_the_gpus_memory_does_not_wait_for_the_hosts():
    limits = Limits(max_total_host_bytes=4 * MIB)
    memory = WorkMemory(limits, is_shared=False)
    claim(memory, limits, RequestContext(), 0, 3 * MIB)
    reservation = claim(memory, limits, RequestContext(), 9 * MIB, 0)
    reservation.add(0, PROGRAM, 2 * MIB)
    with pytest.raises(OverloadedError, match="TOTAL_HOST_BYTES"):
        reservation.acquire()


def test_among_tenants_one_reply_gets_half_of_the_host():
    limits = Limits(max_total_host_bytes=4 * MIB)
    memory = WorkMemory(limits, is_shared=True)
    claim(memory, limits, RequestContext("alice"), 0, 2 * MIB)
    with pytest.raises(TooLargeError, match="past half of the limit"):
        claim(memory, limits, RequestContext("bob"), 0, 2 * MIB + 1)
