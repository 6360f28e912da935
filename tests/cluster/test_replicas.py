"""The shipped configuration, in real nginx, in front of two servers."""

import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import numpy as np
import pytest

import opwire
from opwire import ops
from tests.support.scheduling import as_, calling, metrics, until
from tests.support.server import ROOT, Server, assert_problem, serving
from tests.support.wire import BINARY

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
pytestmark = pytest.mark.skipif(not NGINX, reason="needs nginx")

ONE = {"dtype": "int8", "data": 1}
KEY = "ada-1"
FILES = 128
"""The soft limit on open files that nginx starts with."""


@contextmanager
def replica():
    with serving(env={"OPWIRE_API_KEY": KEY}) as server:
        server.http.headers.update(as_(KEY))
        yield server


@pytest.fixture(scope="module")
def replicas():
    with replica() as first, replica() as second:
        yield first, second


@pytest.fixture(scope="module")
def front(replicas, tmp_path_factory):
    with balancing(tmp_path_factory.mktemp("nginx"), *[r.port for r in replicas]) as server:
        yield server


@contextmanager
def balancing(folder, first, second):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    text = (ROOT / "deploy/nginx.conf").read_text()
    for shipped, own in (8000, port), (8001, first), (8002, second):
        text = text.replace(f"127.0.0.1:{shipped}", f"127.0.0.1:{own}")
    (folder / "nginx.conf").write_text(text.replace("processes auto", "processes 1"))
    with ExitStack() as stack:
        words = [NGINX, "-p", folder, "-e", folder / "log", "-c", folder / "nginx.conf"]
        words = ["sh", "-c", f'ulimit -Sn {FILES} && exec "$@"', "sh", *words]
        server = Server(stack.enter_context(subprocess.Popen(words)), folder / "log", port)
        stack.callback(server.process.terminate)
        server.http = httpx.Client(base_url=server.url, headers=as_(KEY), timeout=60)
        stack.enter_context(server.http)

        def is_up():
            assert server.process.poll() is None
            with suppress(httpx.ConnectError):
                return server.http.get("/health/ready").is_success

        until(is_up)
        yield server


def within(workspace):
    return {"Opwire-Workspace": workspace}


def homes(replicas, workspace, name):
    path = f"/v1/tensors/{name}"
    return [r for r in replicas if r.http.get(path, headers=within(workspace)).is_success]


def test_each_workspace_stays_on_one_server_and_both_are_used(front, replicas):
    used = set()
    for workspace in map(str, range(32)):
        for name in "ab":
            front.http.put(f"/v1/tensors/{name}", json=ONE, headers=within(workspace))
        (home,) = homes(replicas, workspace, "a")
        assert homes(replicas, workspace, "b") == [home]
        used.add(home.port)
    assert len(used) == 2


def test_no_header_is_the_default_workspace(front):
    front.http.put("/v1/tensors/a%2Fb", json=ONE, headers=within("default"))
    assert [front.http.get("/v1/tensors/a%2Fb").status_code for _ in range(4)] == [200] * 4


def test_the_sdk_works_through_it_with_large_tensors(front):
    x = np.arange(2**23, dtype="float64")
    with opwire.Client(front.url, api_key=KEY) as client:
        negated = client.execute(ops.Negative(client.put(x)), keep=True)
        np.testing.assert_array_equal(negated.numpy(), -x)


def test_a_body_reaches_its_server_before_it_has_ended(front, replicas):
    def live():
        return sum(metrics(replica)["opwire_memory_bytes", "live"] for replica in replicas)

    until(lambda: live() == 0)
    with calling(front, ONE, as_(KEY) | {"Content-Type": BINARY}, "execute", length=50_000_000):
        until(lambda: live() == 50_000_000)


def test_headers_may_be_as_long_as_a_server_allows(front):
    names = ",".join(f"~{number:024}" for number in range(2000))
    assert front.http.get("/v1/info", headers={"Opwire-Free": names}).status_code == 200


def test_the_servers_check_the_callers_key(front):
    assert_problem(front.http.get("/v1/info", headers=as_("ada-2")), 401, "unauthorized")


def test_idle_connections_lock_nobody_out(front):
    with ExitStack() as stack:
        for _ in range(FILES + 40):
            stack.enter_context(socket.create_connection(("127.0.0.1", front.port), 30))
        assert httpx.get(f"{front.url}/v1/info", headers=as_(KEY), timeout=8).is_success


def test_a_dead_servers_workspaces_are_unavailable_and_do_not_move(replicas, tmp_path):
    def put(workspace):
        return front.http.put("/v1/tensors/c", json=ONE, headers=within(workspace))

    with replica() as doomed, balancing(tmp_path, doomed.port, replicas[0].port) as front:
        workspaces = [f"w{number}" for number in range(32)]
        assert all(put(workspace).is_success for workspace in workspaces)
        stranded = {workspace for workspace in workspaces if homes([doomed], workspace, "c")}
        assert 0 < len(stranded) < 32
        doomed.process.kill()
        doomed.process.wait()
        for workspace in workspaces * 2:
            if workspace in stranded:
                assert_problem(put(workspace), 503, "unavailable")
            else:
                assert put(workspace).is_success


def test_a_stream_passes_through_to_the_server_that_has_its_workspace(front, replicas):
    def streams():
        return sum(metrics(r).get(("opwire_requests_total", "stream", "101"), 0) for r in replicas)

    before = streams()
    for workspace in "abcd":
        with opwire.Client(front.url, api_key=KEY, workspace=workspace, retry_seconds=0) as client:
            assert client.execute(ops.Negative(client.put(np.int8(1), "streamed"))) == -1
        assert front.http.get("/v1/tensors/streamed", headers=within(workspace)).is_success
    assert streams() - before == 4
