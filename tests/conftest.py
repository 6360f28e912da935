import gc
import os
import secrets
import shutil
import signal

import httpx
import pytest
from hypothesis import HealthCheck, settings

import opwire
from opwire_kernels.backend import Backend
from tests.gpu_check.parts import files_with_gpu_tests
from tests.support.backends import BACKENDS, OPENERS, client_on
from tests.support.clients import KINDS, connected, relaying
from tests.support.large_paths import lower_thresholds
from tests.support.server import INSTALLED, NO_AUTHORITIES, ON_A_CLUSTER, ROOT, serving

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, and some tests send one."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(50_000)  # As in a server. The default makes collecting the tests slow.


def pytest_collection_modifyitems(config, items):
    needs_a_gpu = {item for item in items if item.get_closest_marker("gpu")}
    missed = {item.path for item in needs_a_gpu} - {ROOT / path for path in files_with_gpu_tests()}
    assert not missed, "`make gpu-check` would miss the GPU tests in these files"
    # To skip thousands of tests one by one takes many seconds.
    if "gpu" not in config.option.markexpr and not shutil.which("nvidia-smi"):
        config.hook.pytest_deselected(items=list(needs_a_gpu))
        items[:] = [item for item in items if item not in needs_a_gpu]
    if ON_A_CLUSTER:
        items[:] = filter(is_repeated_on_a_cluster, items)
    if os.environ.get("QUICK"):
        items[:] = filter(is_quick, items)


def parameter(item, name):
    return item.callspec.params.get(name) if hasattr(item, "callspec") else None


def is_repeated_on_a_cluster(item):
    fixtures = {*item.fixturenames}
    is_embedded = (
        fixtures & {"engine", "as_if_large"}
        or fixtures & {"portable", "server"} == {"portable"}
        or parameter(item, "any_client") == "embedded"
        or parameter(item, "is_embedded")
    )
    return not (is_embedded or item.get_closest_marker("one_process"))


def is_quick(item):
    """Of the files that `make quick` names, it runs what needs no server and no compiler."""
    is_portable = parameter(item, "engine") in (None, "portable")
    return is_portable and not {"server", "as_if_large"} & {*item.fixturenames}


def pytest_collection_finish():
    """Without the freeze, each full garbage collection would visit every collected test."""
    gc.freeze()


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
def _client_for_large_paths():
    with client_on(OPENERS["cpu"]()) as client:
        yield client


@pytest.fixture
def as_if_large(_client_for_large_paths, monkeypatch):
    """A CPU client that runs small inputs in blocks, on threads and in generated loops."""
    lower_thresholds(monkeypatch)
    return _client_for_large_paths


@pytest.fixture(scope="session")
def server():
    """`opwire serve` as it starts by default, but on the CPU and with gRPC."""
    cluster = ["--cluster", "2", "--copies", "2"] * ON_A_CLUSTER
    with serving("--grpc-port", "0", *cluster, program=INSTALLED) as running:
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
    url = f"{server.url}/v1"
    with httpx.Client(base_url=url, headers=headers, timeout=300, verify=NO_AUTHORITIES) as client:
        yield client
        client.delete("workspace")


@pytest.fixture(params=["stream", "HTTP"])
def relay(request, server):
    with relaying(server, streams=request.param == "stream") as running:
        yield running
