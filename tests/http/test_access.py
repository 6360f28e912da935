import socket

import pytest

import opwire
from opwire import ops
from opwire_service.config.settings import ServerSettings
from tests.support.server import assert_problem, command, serving

pytestmark = pytest.mark.one_process
KEY = "correct-horse-battery"
GOOD = {"name": "cumsum", "tensors": [[1, 2]]}


@pytest.fixture(scope="module")
def locked():
    with serving("--api-key", KEY) as server:
        yield server


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer wrong", f"Bearer {KEY}x", f"Basic {KEY}", KEY, b"Bearer \xff"]
)
@pytest.mark.parametrize("path", ["/v1/info", "/v1/execute", "/no/such/path", "/docs/x"])
def test_every_path_needs_the_key(locked, path, header):
    response = locked.http.get(path, headers={"Authorization": header} if header else {})
    assert_problem(response, 401, "unauthorized")
    assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", ["/health/live", "/health/ready", "/docs", "/openapi.json"])
def test_probes_and_docs_need_no_key(locked, path):
    assert locked.http.get(path).status_code == 200


def test_the_key_opens_the_server_to_any_host_and_is_never_logged(locked):
    headers = {
        "Authorization": f"bearer {KEY}",
        "Host": "gpu.example",
        "Origin": "http://a.example",
    }
    assert locked.post("execute", GOOD, headers=headers).status_code == 200
    with opwire.Client(locked.url, api_key=KEY) as client:
        assert client.execute(ops.CumSum([1, 2])).tolist() == [1, 3]
    with opwire.Client(locked.url) as client, pytest.raises(opwire.UnauthorizedError):
        client.info()
    assert KEY not in locked.log.read_text()


def test_the_key_is_checked_before_the_body_is_asked_for(locked):
    with socket.create_connection(("127.0.0.1", locked.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/execute HTTP/1.1\r\nHost: localhost\r\n")
        connection.sendall(b"Expect: 100-continue\r\nContent-Length: 100\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 401"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000"])
def test_loopback_names_and_the_servers_own_pages_may_call(server, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert server.post("execute", GOOD, headers=headers).status_code == 200


@pytest.mark.parametrize(
    "host", ["a.example", "localhost.a.example", "a.example@localhost", "localhost:x", "[", ""]
)
def test_other_hosts_may_only_probe(server, host):
    response = server.http.get("/v1/info", headers={"Host": host})
    assert_problem(response, 403, "forbidden", "--allowed-hosts")
    assert server.http.get("/health/ready", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("origin", ["https://a.example", "null", "http://127.0.0.1:1", "http://["])
def test_other_sites_pages_may_not_call(server, origin):
    response = server.post("execute", GOOD, headers={"Origin": origin})
    assert_problem(response, 403, "forbidden", "Origin")


def test_allowed_hosts_replace_the_loopback_names():
    with serving("--allowed-hosts", "GPU.example, b.example") as server:
        assert server.http.get("/v1/info", headers={"Host": "gpu.example:80"}).status_code == 200
        assert server.http.get("/v1/info").status_code == 403


def test_a_wildcard_host_still_refuses_other_origins():
    with serving(env={"OPWIRE_ALLOWED_HOSTS": "*"}) as server:
        headers = {"Host": "gpu.example"}
        assert server.http.get("/v1/info", headers=headers).status_code == 200
        headers["Origin"] = "http://a.example"
        assert server.http.get("/v1/info", headers=headers).status_code == 403


def test_the_default_address_is_loopback(server):
    assert f"http://127.0.0.1:{server.port}" in server.log.read_text()


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_listening_beyond_loopback_needs_a_key_or_consent(host):
    done = command("serve", "--host", host, "--port", 0)
    assert done.returncode == 1
    assert "--allow-anonymous" in done.stderr
    assert ServerSettings.load(host=host, allow_anonymous=True).api_key is None
    assert KEY not in repr(ServerSettings.load(host=host, api_key=KEY))


def test_an_empty_key_is_refused_rather_than_ignored():
    done = command("serve", "--api-key", "", "--port", 0)
    assert (done.returncode, "api_key" in done.stderr) == (1, True)
