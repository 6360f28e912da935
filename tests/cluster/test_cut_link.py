"""Each process in a network namespace of its own, joined by a bridge that has no way out."""

import secrets
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.support.cluster import member, scheduling
from tests.support.scheduling import until

HOSTS = {"gateway": "10.99.0.1", "a": "10.99.0.2", "b": "10.99.0.3", "c": "10.99.0.4"}
ENTER = """
import ctypes
with open("/run/netns/{}") as space:
    assert ctypes.CDLL(None).setns(space.fileno(), 0) == 0
"""


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


@contextmanager
def network():
    """Gives each host's namespace. The bridge is in the gateway's."""
    spaces = {host: f"opwire-{secrets.token_hex(4)}-{host}" for host in HOSTS}
    hub = spaces["gateway"]
    with ExitStack() as stack:
        for host, space in spaces.items():
            if not shutil.which("ip") or subprocess.call(["ip", "netns", "add", space]):
                pytest.skip("needs iproute2, and the right to make network namespaces")
            stack.callback(ip, f"netns del {space}")
            if space == hub:
                ip(f"-n {hub} link add wire type bridge")
            else:
                ip(f"-n {hub} link add to-{host} type veth peer name wire netns {space}")
                ip(f"-n {hub} link set to-{host} master wire up")
            ip(f"-n {space} address add {HOSTS[host]}/24 dev wire")
            ip(f"-n {space} link set wire up")
            ip(f"-n {space} link set lo up")
        yield spaces


def test_the_service_recovers_when_a_workers_link_is_cut():
    def within(host):
        """Code that moves the thread that runs it, and those that it starts, to a host."""
        return ENTER.format(spaces[host])

    def call(method, path, body=None):
        url = f"http://127.0.0.1:8000/v1/{path}"
        return caller.submit(http.request, method, url, json=body).result().json()

    def bytes_by_host():
        workers = call("GET", "info")["workers"]
        hosts = {address: host for host, address in HOSTS.items()}
        return {hosts[w["address"][6:].partition(":")[0]]: w["resident_bytes"] for w in workers}

    with network() as spaces, ExitStack() as stack:
        caller = stack.enter_context(ThreadPoolExecutor(1, "", exec, [within("gateway"), {}]))
        http = stack.enter_context(httpx.Client(timeout=60))
        _, address = stack.enter_context(
            scheduling("--host", HOSTS["gateway"], prelude=within("gateway"))
        )
        workers = {
            h: stack.enter_context(member("worker", address, prelude=within(h))) for h in "abc"
        }
        flags = "--cluster", address, "--copies", "2"
        stack.enter_context(member("serve", *flags, prelude=within("gateway"))).wait_for("Ready on")
        until(lambda: len(bytes_by_host()) == 3)
        call("PUT", "tensors/w", {"dtype": "int64", "data": [0] * 1000})
        cut = max(held := bytes_by_host(), key=held.get)

        ip(f"-n {spaces['gateway']} link set to-{cut} down")
        step = {"name": "add", "tensors": [{"ref": "w"}, 1], "keep": ["w"]}
        for _ in range(5):
            assert call("POST", "execute", step)["outputs"][0]["ref"] == "w"
        until(lambda: bytes_by_host() == dict.fromkeys(set("abc") - {cut}, 8000))
        assert call("GET", "tensors/w")["data"] == [5] * 1000

        ip(f"-n {spaces['gateway']} link set to-{cut} up")
        assert workers[cut].process.wait(90) == 3  # It has been given up, and may start afresh.
        stack.enter_context(member("worker", address, prelude=within(cut)))
        until(lambda: cut in bytes_by_host())
