"""More residents than one worker could hold."""

from contextlib import ExitStack

import numpy as np
import psutil
import pytest

import opwire
from opwire import ops
from tests.support.cluster import (
    gateway_of,
    held,
    member,
    scheduling,
    until_workers_are,
    workers_of,
)
from tests.support.scheduling import until

MIB = 1 << 20
MEMORY, SHARE, EACH = 600 * MIB, 256 * MIB, 32 * MIB
ROOM = {"OPWIRE_MAX_TOTAL_RESIDENT_BYTES": str(SHARE), "OPWIRE_MAX_MEMORY_BYTES": "70MiB"}


def test_residents_past_one_workers_memory_are_held_evened_out_and_used():
    with ExitStack() as stack:
        _, address = stack.enter_context(scheduling())
        for _ in range(3):
            stack.enter_context(member("worker", address, "--memory-bytes", str(MEMORY), env=ROOM))
        server = stack.enter_context(gateway_of(address))
        client = stack.enter_context(opwire.Client(server.url))
        until_workers_are(server, 3)
        until(lambda: client.info()["limits"]["max_resident_bytes"] == 3 * SHARE)

        # Each is made where the first is, so that worker overflows unless they are moved.
        first = client.put(np.zeros(EACH // 8))
        tensors = [
            first,
            *[client.execute(ops.ScalarAdd(first, k), keep=True) for k in range(1, 22)],
        ]
        assert len(tensors) * EACH > MEMORY
        until(lambda: max(held(server)) <= SHARE and sum(held(server)) == len(tensors) * EACH)
        assert client.execute_many(map(ops.Mean, tensors)) == [*range(22)]
        assert all(psutil.Process(w["pid"]).memory_info().rss < MEMORY for w in workers_of(server))

        with pytest.raises(opwire.TooLargeError, match="must come together on one worker"):
            client.execute(ops.MergeMax(tensors[:9]))
