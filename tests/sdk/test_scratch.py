"""Scratch is freed when its client dies or its call is cancelled."""

import asyncio
import subprocess
import sys
import threading

import pytest

import opwire
from opwire import ops
from tests.support.scheduling import until

pytestmark = pytest.mark.one_process  # Only the gateway knows of leases.


def names_in(server, workspace):
    listing = server.http.get("/v1/tensors", headers={"Opwire-Workspace": workspace})
    return [tensor["ref"] for tensor in listing.json()["tensors"]]


def test_the_scratch_of_a_client_that_exits_or_is_dropped_goes_and_its_names_stay(brief):
    script = """if True:
        import sys, threading, opwire
        dropped = opwire.Client(sys.argv[1], workspace="died")
        scratch = dropped.put(1)
        (renewer,) = set(threading.enumerate()) - {threading.current_thread()}
        del dropped, scratch
        renewer.join()
        still_open = opwire.Client(sys.argv[1], workspace="died")
        scratch = still_open.put(1), still_open.put(2, "named")
    """
    subprocess.run([sys.executable, "-c", script, brief.url], check=True, timeout=120)
    until(lambda: names_in(brief, "died") == ["named"])


def test_a_client_that_holds_nothing_starts_no_thread(server):
    before = set(threading.enumerate())
    with opwire.Client(server.url) as client:
        client.execute(ops.Exp(0))
        assert set(threading.enumerate()) <= before


def test_a_cancelled_call_leaves_the_names_that_it_was_to_free_for_the_next(server):
    async def cancel():
        async with opwire.AsyncClient(server.url) as client:
            await client.put(1)
            call = asyncio.create_task(client.info())
            await asyncio.sleep(0)
            call.cancel()
            await asyncio.gather(call, return_exceptions=True)
            assert await client.tensors() == {}

    asyncio.run(cancel())


def test_what_a_cancelled_call_keeps_is_freed_even_if_it_lands_late(server, relay):
    arrived, may_land, landed = threading.Event(), threading.Event(), threading.Event()
    relay.delays = lambda seen: seen.path == "/v1/execute" and (arrived.set(), may_land.wait(60))
    relay.spoils = lambda seen: seen.path == "/v1/execute" and not landed.set()

    async def cancel():
        async with opwire.AsyncClient(relay.url) as client:
            call = asyncio.create_task(client.execute(ops.Exp(0), keep=True))
            await asyncio.to_thread(arrived.wait, 60)
            call.cancel()
            with pytest.raises(asyncio.CancelledError):
                await call
            await client.info()
            may_land.set()
            assert landed.wait(60)
            until(lambda: names_in(server, client.workspace) == [])

    asyncio.run(cancel())


def test_a_batch_that_raises_keeps_nothing(any_client):
    with pytest.raises(opwire.InvalidArgumentError) as raised:
        any_client.execute_many([ops.Exp(0), ops.UnsortedSegmentProd([1], [9], 1)], keep=True)
    assert any_client.tensors() == {}, f"kept while {raised.value!r} is held"
