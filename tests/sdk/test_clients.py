import asyncio
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire.clients.pool import MAX_CONNECTIONS, POOL_LIMITS
from opwire.clients.protocol import Requests
from opwire_service.transports.server import KEEP_ALIVE_SECONDS
from tests.support.case import f64
from tests.support.clients import connected
from tests.support.server import command

RSub = ops.ScalarReverseSubtraction
BAD_ID = ops.UnsortedSegmentProd([1], [9], 1)


def test_one_output_is_an_array_and_several_are_a_tuple(any_client):
    assert any_client.execute(RSub([1, 2], 10)).tolist() == [9, 8]
    dx, dy = any_client.execute(ops.PowBp([1, 1], 3, 1))
    assert (dx.tolist(), dy.tolist()) == ([3, 3], 0)
    assert any_client.info()["device"] == "cpu"


@pytest.mark.parametrize("size", [3, 3_000_001])
def test_results_are_writable_and_stay_the_callers_own(any_client, size):
    x = np.arange(size, dtype=np.float32)
    results = [any_client.execute(RSub(x, num))[1:] for num in range(4)]
    for num, result in enumerate(results):
        assert result.flags.writeable
        np.testing.assert_array_equal(result, num - x[1:])


def test_out_receives_the_result_even_in_place(any_client):
    grid = np.zeros((2, 2))
    column = grid[:, 1]
    assert any_client.execute(RSub([1, 2], 5, out=column)) is column
    assert any_client.execute(ops.CumSum(grid, reverse=True), out=grid) is grid
    assert grid.tolist() == [[7, 7], [3, 3]]
    dx, dy = f64(0), f64(9)
    any_client.execute(ops.PowBp([1], [2], 1, out=(dx, dy)))
    assert (dx[0], dy[0]) == (2, 0)


def test_execute_many_keeps_the_order(any_client):
    results = any_client.execute_many(RSub([1], num) for num in range(1000))
    assert np.concatenate(results).tolist() == list(range(-1, 999))
    assert any_client.execute_many([]) == []


def test_execute_many_raises_the_first_error_or_returns_each(any_client):
    out = f64(0)
    work = [RSub([1], 5, out=out), BAD_ID, ops.UnsortedSegmentProd([1], [0], 10**12)]
    with pytest.raises(opwire.InvalidArgumentError, match=r"segment_ids: .* got 9"):
        any_client.execute_many(work)
    assert out[0] == 0
    first, second, third = any_client.execute_many(work, return_exceptions=True)
    assert (first is out, out[0]) == (True, 4)
    assert (type(second), type(third)) == (opwire.InvalidArgumentError, opwire.TooLargeError)


def test_a_spec_cannot_be_run(any_client):
    with pytest.raises(opwire.InvalidArgumentError, match="cumsum: x: expected a tensor with data"):
        any_client.execute(ops.CumSum(opwire.Spec((2,), "float32")))


def test_only_ops_can_be_run(any_client):
    with pytest.raises(opwire.InvalidArgumentError, match="expected an op"):
        any_client.execute_many([RSub(1, 1).descriptor()])


def test_an_input_that_gives_only_its_shape_needs_no_data(any_client):
    op = ops.CumSumBp(opwire.Spec((None,), "float32"), [1, 2])
    assert any_client.execute(op).tolist() == [3, 2]


def test_threads_may_share_a_client(client):
    def work(num):
        x = np.arange(10 ** (num % 7), dtype=np.float64)
        return np.array_equal(client.execute(RSub(x, num)), num - x)

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(work, range(200)))


@pytest.mark.one_process
def test_forked_processes_do_not_share_the_parents_connection(server):
    script = """if True:
        import multiprocessing, sys, opwire
        client = opwire.Client(sys.argv[1])
        def work(num):
            return client.execute(opwire.ops.ScalarReverseSubtraction(0, num)).item()
        work(0)
        with multiprocessing.get_context("fork").Pool(4) as pool:
            assert pool.map(work, range(400)) == list(range(400))
    """
    subprocess.run([sys.executable, "-c", script, server.url], check=True, timeout=120)


@pytest.mark.one_process
def test_many_tasks_share_a_few_connections_and_one_upload_of_a_graph(server, monkeypatch):
    graph = opwire.Graph()
    x = graph.placeholder("x", (), "float64")
    total = graph.variable("w", np.ones(100_000)).sum() + x
    connects, connect = [], socket.socket.connect
    monkeypatch.setattr(
        socket.socket, "connect", lambda *args: connects.append(1) or connect(*args)
    )

    async def gather():
        async with opwire.AsyncClient(server.url, retry_seconds=0) as client:
            uploads = []
            graph.meter = lambda size: uploads.append(size) or nullcontext(int)
            results = await asyncio.gather(*(client.run(total, {x: k}) for k in range(300)))
            return results, uploads

    assert asyncio.run(gather()) == (list(range(100_000, 100_300)), [800_000])
    assert 1 < len(connects) <= MAX_CONNECTIONS + 1  # The lease has its own.


@pytest.mark.one_process
def test_tasks_that_wait_for_a_connection_time_out_with_those_ahead_of_them():
    async def gather(url):
        async with opwire.AsyncClient(url, timeout=0.3) as client:
            calls = [client.info() for _ in range(2 * MAX_CONNECTIONS)]
            return await asyncio.gather(*calls, return_exceptions=True)

    with socket.create_server(("127.0.0.1", 0), backlog=4 * MAX_CONNECTIONS) as silent:
        errors = asyncio.run(gather(f"http://127.0.0.1:{silent.getsockname()[1]}"))
    assert set(map(type, errors)) == {opwire.DeadlineExceededError}
    assert "ahead of this one" in str(errors[-1].__cause__)


@pytest.mark.parametrize("kind", ["Client", "AsyncClient", "command"])
@pytest.mark.one_process
def test_a_loopback_call_never_goes_to_a_proxy(server, relay, monkeypatch, kind):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, relay.url)
    if kind == "command":
        assert '"data":[-1.0]' in command("run", "neg", "[1]", "--url", server.url).stdout
    else:
        with connected(kind, f"http://localhost:{server.port}") as client:
            assert client.put([1]).numpy() == [1]
    assert relay.seen == []


def test_loopback_is_known_in_each_spelling_and_other_hosts_keep_their_proxy():
    local = "LOCALHOST localhost. a.localhost 127.9.9.9 127.1 0.0.0.0 [::1] [::ffff:127.0.0.1]"
    others = "localhost.example 127.0.0.1.example 192.0.2.1 [2001:db8::1]"
    for hosts, expected in (local, True), (others, False):
        for host in hosts.split():
            assert Requests(f"http://{host}:8000", None, None).is_loopback is expected, host


@pytest.mark.one_process
def test_a_silent_or_absent_server_is_a_typed_error():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with opwire.Client(url, timeout=0.1) as client, pytest.raises(opwire.DeadlineExceededError):
            client.execute(RSub(1, 1))
    with opwire.Client(url) as client, pytest.raises(opwire.UnavailableError, match="no answer"):
        client.execute(RSub(1, 1))


def test_a_bad_url_is_refused_at_once():
    with pytest.raises(opwire.InvalidArgumentError, match="url: expected a URL such as"):
        opwire.Client("localhost:8000")


@pytest.mark.one_process
def test_the_client_lets_go_of_an_idle_connection_before_the_server_does():
    assert POOL_LIMITS.keepalive_expiry < KEEP_ALIVE_SECONDS


@pytest.mark.parametrize("op_class", [ops.Size, ops.Shape])
def test_an_unknown_dimension_cannot_be_measured(client, op_class):
    with pytest.raises(opwire.InvalidArgumentError, match="expected every dimension"):
        client.execute(op_class(opwire.Spec((None, 3), "float32")))
