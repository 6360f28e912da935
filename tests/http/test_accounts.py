"""A server with no key is for the account that started it."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from opwire import ForbiddenError
from opwire_service.transports.http.accounts import peer_uid
from opwire_service.transports.http.auth import RequireAccount
from tests.support.server import command, serving

pytestmark = [
    pytest.mark.one_process,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who is calling"),
]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another account")
OTHER = 65534


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def family_of(host):
    if ":" in host and not has_ipv6():
        pytest.skip("needs IPv6 on loopback")
    return socket.AF_INET6 if ":" in host else socket.AF_INET


@contextmanager
def both_ends(listening="127.0.0.1", called="127.0.0.1"):
    with (
        socket.create_server((listening, 0), family=family_of(listening)) as listener,
        socket.socket(family_of(called)) as caller,
    ):
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        caller.connect((called, listener.getsockname()[1]))
        with listener.accept()[0] as accepted:
            yield caller, accepted


def curl_as_other(server, path):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    words = ["curl", "-qs", "--noproxy", "*", "-w", "\n%{http_code}", server.url + path]
    printed = subprocess.check_output(words, text=True, cwd="/", user=OTHER, timeout=60)
    body, _, status = printed.rpartition("\n")
    return int(status), body


@as_root
def test_another_account_may_only_probe(server):
    for path in ("/v1/tensors", "/v1/info", "/metrics", "/v2/models/neg"):
        status, body = curl_as_other(server, path)
        assert (status, "--allow-anonymous" in body) == (403, True)
        assert server.http.get(path).status_code == 200
    for path in ("/health/live", "/v2/health/ready"):
        assert curl_as_other(server, path)[0] == 200


def test_an_ordinary_accounts_server_admits_that_account_and_root(monkeypatch):
    async def app(scope, receive, send):
        admitted.append(scope["state"]["connection"].uid)

    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    guard, admitted = RequireAccount(app), []
    for uid in (0, 1000, 1001, OTHER, None):
        scope = {"path": "/v1/tensors", "state": {"connection": SimpleNamespace(uid=uid)}}
        with suppress(ForbiddenError):
            asyncio.run(guard(scope, None, None))
    assert admitted == [0, 1000]


@as_root
def test_allow_anonymous_lets_another_account_in():
    with serving("--allow-anonymous", wait=False) as server:
        assert curl_as_other(server, "/v1/tensors")[0] == 200


@as_root
@pytest.mark.parametrize(
    "hosts", [("127.0.0.1",) * 2, ("127.0.0.2",) * 2, ("::1",) * 2, ("127.0.0.1", "::ffff:7f00:1")]
)
def test_the_account_is_the_callers_and_not_the_servers(hosts):
    with both_ends(*hosts) as (caller, accepted):
        os.fchown(caller.fileno(), 4321, -1)
        assert peer_uid(accepted) == 4321


def test_no_other_program_can_take_the_calls_made_to_localhost(server):
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("::1", server.port), family=family_of("::1"))
    assert server.http.get(f"http://[::1]:{server.port}/v1/tensors").is_success
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as first:
        refused = command("serve", "--port", first.getsockname()[1], "--state-dir", "none")
    assert refused.returncode == 1
    assert "'::1'" in refused.stderr


def test_a_caller_that_has_only_finished_sending_is_known():
    with both_ends() as (caller, accepted):
        caller.shutdown(socket.SHUT_WR)
        assert accepted.recv(1) == b""
        assert peer_uid(accepted) == os.geteuid()


@pytest.mark.parametrize("is_reset", [False, True])
def test_a_caller_that_has_closed_is_nobody_even_if_its_port_is_taken_over(is_reset):
    with both_ends() as (caller, accepted):
        address = caller.getsockname()
        if is_reset:
            accepted.send(b"unread")
            caller.recv(1, socket.MSG_PEEK)
        caller.close()
        assert peer_uid(accepted) is None
        with socket.create_server(address):
            assert peer_uid(accepted) is None
