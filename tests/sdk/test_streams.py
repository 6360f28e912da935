"""The clients over /v1/stream."""

import asyncio
import signal
import threading

import numpy as np
import pytest

import opwire
from opwire import ops
from tests.support.clients import connected, relaying
from tests.support.scheduling import metrics, until_load_is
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
