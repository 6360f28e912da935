"""The clients over /v1/stream."""

import asyncio
import gc
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpcore
import numpy as np
import pytest
import trustme

import opwire
from opwire import ops
from tests.support.clients import connected, relaying
from tests.support.scheduling import metrics, until, until_load_is
from tests.support.server import serving

pytestmark = pytest.mark.one_process
X = np.arange(3.0)


@pytest.fixture(scope="module")
def own_server():
    with serving(wait=False) as server:
        yield server


def streams_opened(server):
    return metrics(server).get(("opwire_requests_total", "stream", "101"), 0)


def long_work():
    y = ops.BroadcastTo(opwire.Graph().constant("x", 0.5), (2**21,)).result
    for _ in range(1000):
        y = ops.Lgamma(y).result
    return y.max()


@pytest.mark.parametrize("kind", ["Client", "AsyncClient", "Client by HTTP"])
def test_calls_share_a_stream_even_if_a_reply_turns_out_to_be_large(own_server, kind):
    before = streams_opened(own_server)
    with connected(kind, own_server.url) as client:
        assert client.execute(ops.Negative(X)).tolist() == [0, -1, -2]
        count = opwire.Graph().placeholder("count", (1,), "int64")
        large = client.run(ops.BroadcastTo(count.astype("int32"), count).result, {count: [900_001]})
        assert (large.shape, large.min(), large.max()) == ((900_001,), 900_001, 900_001)
    assert streams_opened(own_server) - before == ("HTTP" not in kind)


def test_many_tasks_share_one_stream_and_a_cancelled_one_stops_its_work(own_server):
    async def use():
        async with opwire.AsyncClient(own_server.url) as client:
            long = asyncio.create_task(client.run(long_work()))
            sums = await asyncio.gather(*[client.execute(ops.AddOp(X, k)) for k in range(200)])
            await asyncio.to_thread(until_load_is, own_server, 1, 0)
            long.cancel()
            await asyncio.to_thread(until_load_is, own_server, 0, 0)
            return [*sums, await client.execute(ops.AddOp(X, 200))]

    before = streams_opened(own_server)
    assert [total[0] for total in asyncio.run(use())] == [*range(201)]
    assert streams_opened(own_server) - before == 1


def test_ctrl_c_stops_the_work_and_leaves_the_client_usable(own_server):
    def interrupt():
        until_load_is(own_server, 1, 0)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with opwire.Client(own_server.url) as client:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            client.run(long_work())
        until_load_is(own_server, 0, 0)
        assert client.execute(ops.Negative(X))[1] == -1


def test_a_graph_that_is_run_once_takes_one_request(server):
    graph = opwire.Graph()
    x = graph.placeholder("x", (None,), "float64")
    y = (x + graph.constant("c", np.ones((1000, 3)))).sum()
    with relaying(server) as relay:
        with opwire.Client(relay.url) as client:
            assert client.run(y, {x: X}) == 6000
        assert [seen.path for seen in relay.seen] == ["/v1/run"]


def test_a_first_run_has_the_same_bits_as_later_ones(client):
    """As a constant, the scale would move into the product, and round differently."""
    graph = opwire.Graph()
    x, scale = graph.placeholder("x", (None, 64), "float32"), graph.placeholder("s", (), "float32")
    y = (x * scale) @ x
    feeds = {x: np.random.default_rng(0).normal(size=(64, 64)).astype("float32"), scale: 0.3}
    assert client.run(y, feeds).tobytes() == client.run(y, feeds).tobytes()


def test_a_server_that_takes_no_placeholders_in_one_request_gets_the_graph_registered():
    older = """
from opwire_service import service
from opwire_service.handlers.graph_documents import FEEDS
service.ONE_RUN = FEEDS
"""
    x = opwire.Graph().placeholder("x", (None,), "float64")
    with serving(prelude=older, wait=False) as server, opwire.Client(server.url) as client:
        assert client.run(-x, {x: X}, keep=True).numpy().tolist() == [0, -1, -2]
        assert metrics(server)["opwire_requests_total", "run", "422"] == 1


@pytest.mark.parametrize("kind", ["Client", "AsyncClient"])
@pytest.mark.parametrize("streams", [False, "dropped", "unanswered", "swallowed"])
def test_the_caller_sees_no_difference_if_a_proxy_spoils_the_stream(own_server, kind, streams):
    with relaying(own_server, streams) as relay:
        with connected(kind, relay.url, timeout=2, retry_seconds=0) as client:
            assert client.get(client.put(X)).tolist() == [0, 1, 2]
        assert [seen.method for seen in relay.seen[:2]] == ["PUT", "GET"]


def test_a_call_that_times_out_leaves_the_others_on_its_stream_alone(own_server):
    has_timed_out = threading.Event()

    async def use():
        async with opwire.AsyncClient(relay.url, timeout=2, retry_seconds=0) as client:
            await client.tensors()
            relay.delays = lambda seen: has_timed_out.wait(60)
            first = asyncio.create_task(client.info())
            await asyncio.sleep(1.5)
            second = asyncio.create_task(client.execute(ops.Negative(X)))
            with pytest.raises(opwire.DeadlineExceededError):
                await first
            has_timed_out.set()
            return [await second, await client.execute(ops.Negative(X))]

    with relaying(own_server) as relay:
        assert [y[2] for y in asyncio.run(use())] == [-2, -2]


def test_a_request_that_ctrl_c_cuts_short_is_not_run(own_server, monkeypatch):
    """A closing frame has 8 bytes, which would complete it."""
    socket_type = httpcore._backends.sync.SyncStream

    def write_most(self, data, timeout):
        monkeypatch.undo()
        self.write(data[:-8], timeout)
        raise KeyboardInterrupt

    with opwire.Client(own_server.url, workspace="cut") as client:
        client.put(X, "x")
        monkeypatch.setattr(socket_type, "write", write_most)
        with pytest.raises(KeyboardInterrupt):
            client.put(X + 1, "x")
        time.sleep(0.1)
        assert client.get("x").tolist() == [0, 1, 2]


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # The sockets of loops that have ended.
def test_an_async_client_serves_several_event_loops_at_once_and_in_turn(own_server):
    client = opwire.AsyncClient(own_server.url, timeout=20, retry_seconds=0)

    async def sums(first):
        return [(await client.execute(ops.AddOp(X, first + k)))[0] for k in range(20)]

    async def abandon():
        running = asyncio.create_task(client.run(long_work()))
        await asyncio.to_thread(until_load_is, own_server, 1, 0)
        assert not running.done()

    with ThreadPoolExecutor(3) as threads:
        found = threads.map(lambda first: asyncio.run(sums(first)), range(0, 120, 20))
        assert [total for totals in found for total in totals] == [*range(120)]
    asyncio.run(abandon())
    until_load_is(own_server, 0, 0)
    assert asyncio.run(sums(0)) == [*range(20)]
    asyncio.run(client.aclose())
    gc.collect()


@pytest.mark.parametrize("kind", ["Client", "AsyncClient"])
def test_a_stream_works_over_tls_and_is_replaced_after_an_eviction(tmp_path, kind):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with serving("--ssl-certfile", pem, "--max-connections", 64, wait=False) as server:
        url, large = f"https://127.0.0.1:{server.port}", np.arange(30_000.0)
        with connected(kind, url, ca_file=ca, retry_seconds=0) as client, ExitStack() as stack:
            assert client.execute(ops.Negative(large))[-1] == -29_999
            for _ in range(64):
                stack.enter_context(opwire.Client(url, ca_file=ca)).info()
            assert client.execute(ops.Negative(large))[-1] == -29_999
        until(lambda: server.log.read_text().count('"status": 101') == 66)
