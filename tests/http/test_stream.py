"""/v1/stream, by a stock WebSocket client: its messages, and the guards that each one meets."""

import asyncio
import json
import random
import socket
import time
from contextlib import suppress

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.scheduling import as_, long_graph, metrics, until, until_load_is
from tests.support.server import assert_problem, serving
from tests.support.socketless import Link
from tests.support.streams import frame, pack, reply, request, streaming, unpack

pytestmark = pytest.mark.one_process

KEY, OTHER_KEY = "a" * 32, "b" * 32
NEGATE = {"name": "neg", "tensors": [[1, 2]]}


def zeros(count):
    return {"name": "broadcast_to", "tensors": [0], "args": {"shape": [count]}}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "keys"
    path.write_text(f"one:{KEY}\ntwo:{OTHER_KEY}\n")
    return path


@pytest.fixture(scope="module")
def keyed(keys):
    limits = "--max-queue-length", 70, "--max-body-bytes", 100_000
    with serving("--api-keys-file", keys, *limits, wait=False) as server:
        yield server


def test_a_quick_request_overtakes_a_long_one_which_can_be_cancelled(keyed):
    with streaming(keyed, as_(KEY)) as stream:
        stream.send(request(7, "run", long_graph(300)))
        stream.send(request(8, "execute", NEGATE))
        number, status, answer = reply(stream)
        assert (number, status, answer["outputs"][0]["data"]) == (8, 200, [-1, -2])
        stream.send(pack({"id": 7, "cancel": True}))
        assert reply(stream)[:2] == (7, 503)
        until_load_is(keyed, 0, 0, as_(KEY))


def test_work_stops_at_its_deadline_and_when_the_stream_closes(keyed):
    with streaming(keyed, as_(KEY)) as stream:
        stream.send(request(0, "run", long_graph(300), **{"Opwire-Timeout": "0.05"}))
        assert reply(stream)[1] == 504
        stream.send(request(0, "run", long_graph(300)))
        until_load_is(keyed, 1, 0, as_(KEY))
    until_load_is(keyed, 0, 0, as_(KEY))


def test_streams_share_their_tenants_queue_and_a_waiting_request_can_be_cancelled(keyed):
    with streaming(keyed, as_(KEY)) as first, streaming(keyed, as_(KEY)) as second:
        for number in range(64):
            first.send(request(number, "run", long_graph(100)))
        first.send(request(64, "tensors/never", {"dtype": "int32", "data": [0]}, "PUT"))
        first.send(pack({"id": 64, "cancel": True}))
        until_load_is(keyed, 4, 60, as_(KEY))
        for number in range(11):
            second.send(request(number, "run", long_graph(100)))
        assert reply(second)[2]["code"] == "overloaded"
        with streaming(keyed, as_(OTHER_KEY)) as other:
            other.send(request(0, "execute", NEGATE))
            assert reply(other)[1] == 200
        first.send(pack({"id": 63, "cancel": True}))
        assert [reply(first)[:2] for _ in range(2)] == [(63, 503), (64, 503)]
    until_load_is(keyed, 0, 0, as_(KEY))
    assert keyed.http.get("/v1/tensors/never", headers=as_(KEY)).status_code == 404


def test_a_write_is_applied_once_whichever_transport_repeats_it(keyed):
    add = {"name": "add", "tensors": [{"ref": "n"}, 1], "keep": ["n"]}
    headers = {"Idempotency-Key": "once"}
    with streaming(keyed, as_(KEY)) as stream:
        for message in [
            request(0, "tensors/n", {"dtype": "int32", "data": [0]}, "PUT"),
            *[request(0, "execute", add, **headers)] * 2,
        ]:
            stream.send(message)
            assert reply(stream)[1] == 200
    assert keyed.post("execute", add, headers=as_(KEY, **headers)).status_code == 200
    assert keyed.http.get("/v1/tensors/n", headers=as_(KEY)).json()["data"] == [1]


def test_each_message_is_logged_and_counted(keyed):
    counted = "opwire_requests_total", "validate", "200"
    with streaming(keyed, as_(KEY)) as stream:
        stream.send(request(0, "validate", NEGATE))
        head, _ = unpack(stream.recv())
    line = json.loads(keyed.wait_for(f".*{head['headers']['x-request-id']}.*")[0])
    assert (line["tenant"], line["path"], line["status"]) == ("one", "/v1/validate", 200)
    assert metrics(keyed, as_(KEY))[counted] == 1


@pytest.mark.parametrize(
    ("head", "status", "words"),
    [
        ({"method": "PATCH"}, 400, "method: expected"),
        ({"path": "/metrics"}, 400, "under /v1/"),
        ({"path": "/v1/stream", "method": "GET"}, 400, "handshake"),
        ({"path": "/v1/nothing"}, 404, "no route"),
        ({"headers": {"Authorization": f"Bearer {OTHER_KEY}"}}, 400, "Authorization"),
        ({"headers": {"Opwire-Workspace": "a\r\nb"}}, 400, "printable"),
        ({"body": 1}, 400, "the keys"),
        ({}, 413, "OPWIRE_MAX_BODY_BYTES"),
    ],
)
def test_a_bad_request_gets_an_error_and_leaves_the_stream_open(keyed, head, status, words):
    with streaming(keyed, as_(KEY)) as stream:
        stream.send(pack({"id": 1, "method": "POST", "path": "/v1/execute"} | head, bytes(100_001)))
        _, got, problem = reply(stream)
        assert (got, words in problem["detail"]) == (status, True), problem
        stream.send(request(1, "execute", NEGATE))
        assert reply(stream)[1] == 200


@pytest.mark.parametrize(
    ("message", "code"),
    [("text", 1003), (b"OPW", 1002), (pack({"id": "1"}), 1002), (bytes(2**19 + 1), 1009)],
    ids=["text", "short", "id", "large"],
)
def test_a_message_that_cannot_be_answered_closes_the_stream(keyed, message, code):
    with streaming(keyed, as_(KEY)) as stream:
        with suppress(ConnectionClosed):
            stream.send(message)
        with pytest.raises(ConnectionClosed) as closed:
            stream.recv(60)
    assert closed.value.rcvd.code == code


def test_damaged_frames_and_heads_never_break_the_server(keyed):
    rng, whole = random.Random(0), request(1, "execute", NEGATE, Accept="*/*")
    for _ in range(150):
        damaged = bytearray(frame(whole) * 2)
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(rng.choice([16, len(damaged)]))
            damaged[place : place + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        with streaming(keyed, as_(KEY), close_timeout=0) as stream:
            stream.socket.sendall(damaged)
    with streaming(keyed, as_(KEY)) as stream:
        stream.send([whole[:5], whole[5:]])
        assert reply(stream)[1] == 200
    assert "Traceback" not in keyed.log.read_text()


def test_a_peer_that_never_reads_is_held_back_in_bounded_memory(keyed):
    with socket.create_connection(("127.0.0.1", keyed.port), timeout=1) as raw:
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        keys = f"Sec-WebSocket-Key: {'A' * 22}==\r\nAuthorization: Bearer {KEY}\r\n"
        raw.sendall(f"GET /v1/stream HTTP/1.1\r\nHost: localhost\r\n{upgrade}{keys}\r\n".encode())
        assert raw.recv(1000).startswith(b"HTTP/1.1 101")
        keyed.wait_for("Ready on")
        server = psutil.Process(keyed.process.pid)
        before = server.memory_info().rss

        def flood():
            for number in range(300_000):
                raw.sendall(frame(request(number, "execute", zeros(20_000))))

        with pytest.raises(TimeoutError):
            flood()
        assert server.memory_info().rss - before < 50 << 20
        assert keyed.post("execute", NEGATE, headers=as_(OTHER_KEY)).status_code == 200
    until(lambda: metrics(keyed, as_(KEY))["opwire_memory_bytes", "live"] == 0)


def test_requests_that_wait_take_little_memory_and_never_start_after_a_close():
    async def use():
        async def answer(scope):
            started.append(scope)
            await may_end.wait()
            return b""

        started, may_end = [], asyncio.Event()
        large, closed = Link(answer), Link(answer)
        for link in large, closed:
            link.stream.data_received(b"".join(frame(request(k, "run")) for k in range(65)))
        closed.stream.data_received(frame(b"", 0x88))
        for number in range(65, 75):
            large.stream.data_received(frame(request(number, "run", "x" * 60_000)))
            await large.settle()
        assert large.is_paused
        may_end.set()
        while large.is_paused or large.server.tasks:
            await large.settle()
        return len(started)

    assert asyncio.run(use()) == 75 + 64


def test_a_slow_reader_has_the_whole_time_limit_for_each_reply():
    async def use():
        link = Link(lambda scope: asyncio.sleep(0, b""))
        link.write = lambda data: link.stream.pause_writing()
        link.stream.data_received(b"".join(frame(request(k, "run")) for k in range(4)))
        await link.settle()
        after_first = time.monotonic()
        link.stream.resume_writing()
        await link.settle()
        link.stream.drop_if_stalled(after_first)
        assert not link.is_closed
        link.stream.drop_if_stalled(time.monotonic())
        assert link.is_closed

    asyncio.run(use())


def refusal(server, headers):
    with pytest.raises(InvalidStatus) as refused, streaming(server, headers):
        pass
    return refused.value.response.status_code


def test_it_takes_a_key_and_no_page_of_another_origin(server, keyed):
    assert [refusal(keyed, headers) for headers in ({}, as_("c" * 32))] == [401, 401]
    for origin in ("http://example.test", "http://127.0.0.1:1", "null"):
        assert refusal(server, {"Origin": origin}) == refusal(keyed, as_(KEY, Origin=origin)) == 403
    with streaming(server, {"Origin": server.url}):
        pass
    assert server.http.get("/v1/stream", headers={"Host": "example.test"}).status_code == 403
    assert_problem(server.http.get("/v1/stream"), 400, "malformed_request", "handshake")


def test_a_revoked_key_stops_working_on_a_stream_that_is_open(keyed, keys):
    def status():
        stream.send(request(0, "info", method="GET"))
        return reply(stream)[1]

    with streaming(keyed, as_(OTHER_KEY)) as stream:
        assert status() == 200
        keys.write_text(f"one:{KEY}\n")
        until(lambda: status() == 401)
