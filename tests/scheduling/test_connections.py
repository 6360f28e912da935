"""Connections that do nothing make room for those that do."""

import asyncio
import socket
import ssl
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPSConnection

import pytest
import trustme

from opwire_service.transports.http.connections import ConnectionTable
from opwire_service.transports.http.listener import Listener, listen
from tests.support.scheduling import as_, calling, long_graph, until_load_is
from tests.support.server import serving

pytestmark = pytest.mark.one_process
ADA, BOB = as_("ada-1"), as_("bob-1")
FILES = 160
FEW_FILES = f"import resource as r; r.setrlimit(r.RLIMIT_NOFILE, ({FILES}, {FILES}))"
KEYED = b"Host: localhost\r\nAuthorization: Bearer ada-1\r\n"


@pytest.fixture(scope="module")
def small(keys_file):
    with serving("--api-keys-file", keys_file, prelude=FEW_FILES) as server:
        yield server


def status(connection, path, headers=BOB):
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        response.read()
        return response.status


def flood(stack, server, start, is_answered=False):
    """More connections than the server may have files, each of which sends `start` and no more."""
    for _ in range(FILES + 40):
        idle = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
        with suppress(ConnectionError):
            idle.sendall(start)
            assert not is_answered or idle.recv(8) == b"HTTP/1.1"


@pytest.mark.parametrize(
    ("start", "is_answered"),
    [
        pytest.param(b"", False, id="silent"),
        pytest.param(b"GET /v1/info HTTP/1.1\r\nHo", False, id="half a head"),
        pytest.param(b"GET /health/live HTTP/1.1\r\n\r\n", True, id="after a probe"),
        pytest.param(b"POST /v1/run HTTP/1.1\r\nContent-Length: 9\r\n\r\n", True, id="refused"),
        pytest.param(b"GET /v1/info HTTP/1.1\r\n%b\r\n" % KEYED, True, id="a tenant's keep-alive"),
        pytest.param(
            b"POST /v1/run HTTP/1.1\r\n%bExpect: 100-continue\r\nContent-Length: 9\r\n\r\n" % KEYED,
            True,
            id="a tenant's missing body",
        ),
    ],
)
def test_idle_connections_cost_another_tenant_nothing(small, start, is_answered):
    with ExitStack() as stack:
        kept, fresh, probe = (
            stack.enter_context(closing(HTTPConnection("127.0.0.1", small.port, timeout=10)))
            for _ in range(3)
        )
        assert status(kept, "/v1/info") == 200
        flood(stack, small, start, is_answered)
        assert status(probe, "/health/live", {}) == 200
        assert status(fresh, "/v1/info") == status(kept, "/v1/info") == 200
    assert "Too many open files" not in small.log.read_text()


def test_a_tenants_idle_connections_are_closed_before_its_running_request(small):
    until_load_is(small, running=0, waiting=0, headers=ADA)
    with calling(small, long_graph(), ADA), ExitStack() as stack:
        until_load_is(small, running=1, waiting=0, headers=ADA)
        flood(stack, small, b"GET /v1/info HTTP/1.1\r\n%b\r\n" % KEYED, is_answered=True)
        until_load_is(small, running=1, waiting=0, headers=ADA)


def test_unfinished_tls_handshakes_lock_nobody_out(tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(context := ssl.create_default_context())
    with (
        serving("--ssl-certfile", pem, prelude=FEW_FILES, wait=False) as server,
        ExitStack() as stack,
    ):
        for start in (b"", b"\x16\x03\x01\x02\x00\x01"):
            flood(stack, server, start)
            fresh = HTTPSConnection("127.0.0.1", server.port, timeout=10, context=context)
            assert status(stack.enter_context(closing(fresh)), "/v1/tensors") == 200
        assert "ERROR" not in server.log.read_text()


def test_replies_are_not_held_back_for_an_ack_on_asyncios_own_event_loop():
    async def accepted_option():
        made = asyncio.get_running_loop().create_future()

        class Noting(asyncio.Protocol):
            connection_made = made.set_result

        listener = Listener(ConnectionTable(8), lambda link: Noting(), None, finds_accounts=False)
        listener.start(sockets := listen("127.0.0.1", 0))
        with socket.create_connection(sockets[0].getsockname()), closing(await made) as transport:
            listener.stop()
            accepted = transport.get_extra_info("socket")
            return accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)

    assert asyncio.run(accepted_option())


def test_a_head_of_many_short_lines_is_refused(small):
    with socket.create_connection(("127.0.0.1", small.port), timeout=60) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\n" + b"a:\r\n" * 257 + b"\r\n")
        assert b"past the limit of 256 lines" in connection.recv(4096)
