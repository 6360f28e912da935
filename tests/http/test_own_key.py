"""The keys that a server makes for itself."""

import asyncio
import socket
from pathlib import Path

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError
from opwire_service.config.settings import ServerSettings
from opwire_service.transports.http.own_key import own_key
from tests.support.scheduling import as_
from tests.support.server import assert_problem, command, serving

pytestmark = pytest.mark.one_process
WITH_NO_SOCK_DIAG = (
    "from opwire_service.transports.http import accounts as a; a._NETLINK_SOCK_DIAG = -1"
)


def test_where_accounts_cannot_be_told_apart_only_the_owner_has_the_key(monkeypatch):
    async def version(url):
        async with opwire.AsyncClient(url) as client:
            return (await client.info())["version"]

    with serving(prelude=WITH_NO_SOCK_DIAG) as first:
        file = Path(first.wait_for(r"it is in (.*)\n")[1])
        old_key = file.read_text().strip()
        assert (file.stat().st_mode & 0o77, old_key in first.log.read_text()) == (0, False)
        assert_problem(first.http.get("/v1/info"), 401, "unauthorized")
        client = opwire.Client(f"http://localhost:{first.port}", workspace="default")
        with pytest.raises(opwire.UnauthorizedError):  # Its state folder is not the server's yet.
            client.info()
        monkeypatch.setenv("XDG_STATE_HOME", str(first.log.parent))
        assert client.put(np.ones(1 << 20), "x").shape == (1 << 20,)
        assert asyncio.run(version(first.url)) == opwire.__version__
        assert "[-1.0]" in command("run", "neg", "[1]", "--url", first.url).stdout

    with serving("--port", str(first.port), prelude=WITH_NO_SOCK_DIAG) as second, client:
        monkeypatch.setenv("XDG_STATE_HOME", str(second.log.parent))
        assert second.http.get("/v1/info", headers=as_(old_key)).status_code == 401
        assert client.tensors() == {}


def test_the_sdk_sends_a_key_to_no_other_address_than_the_one_it_was_made_for(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr("opwire_service.transports.http.own_key.can_tell_accounts", lambda: False)
    with socket.create_server(("127.0.0.2", 0)) as ours:
        key, port = own_key(ServerSettings(), [ours]), str(ours.getsockname()[1])
        with (
            serving("--port", port, "--api-key", key, wait=False),
            opwire.Client(f"http://localhost:{port}") as client,
            pytest.raises(opwire.UnauthorizedError, match="expected the header"),
        ):
            client.info()


def test_make_api_key_keeps_one_key_in_the_state_folder_and_says_where(tmp_path):
    flags = "--make-api-key", "--state-dir", tmp_path / "state"
    file, keys = tmp_path / "state/api-key", set()
    for _ in range(2):
        with serving(*flags, wait=False) as server:
            keys.add(key := file.read_text().strip())
            assert_problem(server.http.get("/v1/tensors"), 401, "unauthorized")
            assert server.http.get("/v1/tensors", headers=as_(key)).status_code == 200
            log = server.log.read_text()
            assert (f"cat {file}" in log, key in log) == (True, False)
    assert (len(keys), file.stat().st_mode & 0o77) == (1, 0)


def test_make_api_key_gives_way_to_a_given_key_and_needs_a_folder(tmp_path):
    given = ServerSettings(make_api_key=True, state_dir=str(tmp_path), api_key="mine")
    with socket.create_server(("127.0.0.1", 0)) as listening:
        assert (own_key(given, [listening]), list(tmp_path.iterdir())) == (None, [])
        with pytest.raises(InvalidArgumentError, match="needs a --state-dir"):
            own_key(ServerSettings(make_api_key=True, state_dir="none"), [listening])
