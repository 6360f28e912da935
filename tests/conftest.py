import gc
import secrets
import signal

import httpx
import pytest
from hypothesis import HealthCheck, settings

import opwire
from opwire_kernels.backend import Backend
from tests.support.backends import BACKENDS, OPENERS, client_on
from tests.support.clients import KINDS, connected, relaying
from tests.support.server import INSTALLED, ON_A_CLUSTER, serving

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, and some tests send one."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    if ON_A_CLUSTER:
        items[:] = [
            item
            for item in items
            if "engine" not in item.fixturenames and not item.get_closest_marker("one_process")
        ]


def pytest_collection_finish():
    """Or every full collection of garbage would walk through tens of thousands of tests."""
    gc.freeze()
    gc.set_threshold(50_000)  # As in a server.


@pytest.fixture(scope="session", params=BACKENDS)
def engine(request):
    """An embedded client on each backend in turn."""
    with client_on(OPENERS[request.param]()) as client:
        yield client


@pytest.fixture(scope="session")
def portable():
    with client_on(Backend()) as client:
        yield client


@pytest.fixture(scope="session")
def server():
    """`opwire serve` as it starts by default, but on the CPU."""
    with serving(*["--cluster", "2", "--copies", "2"] * ON_A_CLUSTER, program=INSTALLED) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with opwire.Client(server.url) as client:
        yield client


@pytest.fixture(params=KINDS)
def any_client(request, server):
    with connected(request.param, server.url) as client:
        yield client


@pytest.fixture
def http(server):
    """Plain HTTP under /v1, in a workspace of the test's own."""
    headers = {"Opwire-Workspace": secrets.token_hex(8)}
    with httpx.Client(base_url=f"{server.url}/v1", headers=headers, timeout=300) as client:
        yield client
        client.delete("workspace")


@pytest.fixture
def relay(server):
    with relaying(server) as running:
        yield running
