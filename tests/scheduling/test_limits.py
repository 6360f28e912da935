"""The limits that are about time, and about all requests together."""

import json
import socket
from contextlib import suppress

import pytest

from opwire import OverloadedError
from opwire_kernels import pool
from opwire_service.config import capacity
from opwire_service.config.limits import Limits
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.memory_limiter import MemoryLimiter
from tests.support.scheduling import as_, calling, metrics, until, until_load_is
from tests.support.server import assert_problem, serving
from tests.support.wire import BINARY

ADA, BOB = as_("ada-1"), as_("bob-1")
TINY = {"name": "neg", "tensors": [1]}
SETTINGS = {
    "MAX_BODY_SECONDS": "2",
    "MAX_JSON_NESTING": "8",
    "MAX_NAME_LENGTH": "40",
    "MAX_WORKSPACES": "2",
    "MAX_BODY_BYTES": "3MB",
    "MAX_TOTAL_BODY_BYTES": "4MB",
    "MAX_MEMORY_BYTES": "90MB",
    "MAX_TOTAL_MEMORY_BYTES": "100MB",
    "MAX_RESIDENT_BYTES": "80KB",
    "MAX_TOTAL_RESIDENT_BYTES": "100KB",
}


@pytest.fixture(scope="module")
def tight(keys_file):
    env = {f"OPWIRE_{name}": value for name, value in SETTINGS.items()}
    with serving("--api-keys-file", keys_file, "--operators", "bob", env=env) as server:
        yield server


def live_bytes(server):
    return metrics(server, BOB)["opwire_memory_bytes", "live"]


def ones(count, **rest):
    return {"name": "broadcast_to", "tensors": [1], "args": {"shape": [count]}, **rest}


def test_every_limit_is_stated(tight):
    stated = tight.http.get("/v1/info", headers=ADA).json()["limits"]
    assert stated.keys() >= Limits.model_fields.keys()
    assert (stated["max_total_body_bytes"], stated["max_json_bytes"]) == (4_000_000, 125_000)


def test_nesting_is_counted_outside_strings(tight):
    def nested(depth):
        return {
            "name": "neg",
            "keep": ['[[\\"[\\'],
            "tensors": [json.loads("[" * depth + "]" * depth)],
        }

    assert tight.post("validate", nested(6), headers=ADA).status_code == 200
    assert_problem(tight.post("validate", nested(7), headers=ADA), 413, "too_large", "JSON_NESTING")


@pytest.mark.parametrize("length", [40, 41])
def test_names_of_every_kind_have_one_limit(tight, length):
    name = "n" * length
    for response in (
        tight.post("execute", TINY | {"keep": [name]}, headers=ADA),
        tight.post("run", {"tensors": {name: 1}, "fetch": [name]}, headers=ADA),
        tight.post("run", {"tensors": {"x": 1}, "keep": {"x": name}}, headers=ADA),
        tight.http.put(f"/v1/graphs/{name}", json={}, headers=ADA),
        tight.post("execute", TINY, headers=ADA | {"Opwire-Workspace": name}),
    ):
        assert ("OPWIRE_MAX_NAME_LENGTH" in response.text) == (length > 40) != response.is_success
    tight.http.delete("/v1/workspace", headers=ADA)


def test_workspaces_and_bytes_have_a_limit_for_each_tenant_and_bytes_for_all(tight):
    def keep(tenant, workspace, size):
        headers = tenant | {"Opwire-Workspace": workspace}
        return tight.post("execute", ones(size // 8, keep=["x"]), headers=headers)

    assert keep(ADA, "a", 40_000).is_success
    assert_problem(keep(ADA, "b", 40_008), 413, "too_large", "OPWIRE_MAX_RESIDENT_BYTES")
    assert keep(ADA, "b", 40_000).is_success
    assert_problem(keep(ADA, "c", 8), 413, "too_large", "OPWIRE_MAX_WORKSPACES")
    assert_problem(keep(BOB, "c", 20_008), 413, "too_large", "OPWIRE_MAX_TOTAL_RESIDENT_BYTES")
    assert keep(BOB, "c", 20_000).is_success
    tight.http.delete("/v1/workspace", headers=ADA | {"Opwire-Workspace": "a"})
    assert keep(ADA, "c", 8).is_success
    for tenant, workspace in (ADA, "b"), (ADA, "c"), (BOB, "c"):
        tight.http.delete("/v1/workspace", headers=tenant | {"Opwire-Workspace": workspace})


def test_a_stalled_body_holds_only_its_tenants_share_and_only_for_a_time(tight):
    binary = {"Content-Type": BINARY}
    with calling(tight, TINY, ADA | binary, "execute", length=1_500_000) as stalled:
        until(lambda: live_bytes(tight) == 1_500_000)
        refused = tight.post("execute", bytes(1_500_000), headers=ADA | binary)
        assert_problem(refused, 503, "overloaded", "OPWIRE_MAX_TOTAL_BODY_BYTES")
        assert tight.post("execute", bytes(1_500_000), headers=BOB | binary).status_code == 400
        assert tight.post("execute", TINY, headers=ADA).status_code == 200
        reply = b"".join(iter(lambda: stalled.recv(4096), b""))
    assert reply.startswith(b"HTTP/1.1 504")
    assert b"OPWIRE_MAX_BODY_SECONDS" in reply
    assert live_bytes(tight) == 0


def test_others_cannot_take_a_tenants_last_sixty_fourth():
    limiter = MemoryLimiter(Limits(max_total_body_bytes="64MiB"), "max_total_body_bytes", True)
    for tenant in "ab":
        limiter.grow(RequestContext(tenant), 32 << 20)
    limiter.grow(RequestContext("c"), 1 << 20)
    with pytest.raises(OverloadedError):
        limiter.grow(RequestContext("c"), 1 << 20)


def test_json_is_counted_for_what_it_will_become(tight):
    body = {"name": "neg", "tensors": [[[]] * 25_000]}
    response = tight.post("execute", body, headers=ADA)
    assert_problem(response, 413, "too_large", "OPWIRE_MAX_TOTAL_BODY_BYTES")


@pytest.mark.one_process
def test_work_waits_for_memory_that_an_unread_reply_holds_until_that_is_dropped(tight):
    large, binary = ones(5_000_000), {"Accept": BINARY}
    with calling(tight, large, ADA | binary, "execute"):
        until(lambda: live_bytes(tight) // 10**6 == 40)
        waiter = tight.post("execute", large, headers=BOB | binary | {"Opwire-Timeout": "0.2"})
        assert_problem(waiter, 504, "deadline_exceeded")
        assert len(tight.post("execute", large, headers=BOB | binary).content) > 40_000_000
        until(lambda: live_bytes(tight) == 0)
    until_load_is(tight, running=0, waiting=0, headers=BOB)


@pytest.mark.parametrize("start", [b"", b"POST /v1/execute HTTP/1.1\r\nHost: lo"])
@pytest.mark.one_process
def test_a_caller_who_never_finishes_the_head_is_dropped(tight, start):
    with socket.create_connection(("127.0.0.1", tight.port), timeout=60) as connection:
        connection.sendall(start)
        with suppress(ConnectionResetError):
            assert connection.recv(1) == b""


def test_headers_have_a_limit(tight):
    with socket.create_connection(("127.0.0.1", tight.port), timeout=60) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\nPadding: " + b"x" * 2**16)
        assert b"past the limit of 65536" in connection.recv(4096)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 2**31}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 2**31}),
        ("4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": 2**31}),
    ],
)
def test_a_containers_limit_is_found(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert capacity.host_bytes(tmp_path) == 2**31


def test_defaults_follow_the_memory_or_the_gpu_and_leave_settings_alone(monkeypatch):
    monkeypatch.setattr(capacity, "host_bytes", lambda: 2**29 + 10**9)
    monkeypatch.setattr(pool, "max_idle_bytes", 0)
    on_host = capacity.fit(Limits(), gpu_bytes=0, tenants=3)
    assert (on_host.max_memory_bytes, on_host.max_resident_bytes) == (175_000_000, 100_000_000)
    assert on_host.max_graph_nodes == 250_000_000 // 8192
    on_gpu = capacity.fit(Limits(max_resident_bytes=9 * 10**9), gpu_bytes=10**10, tenants=3)
    assert (on_gpu.max_memory_bytes, on_gpu.max_body_bytes) == (2_500_000_000, 125_000_000)
    assert on_gpu.max_resident_bytes == on_gpu.max_total_resident_bytes == 9 * 10**9
