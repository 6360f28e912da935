"""`make test-lowest`: a short run on the lowest versions that pyproject.toml allows.

This process has the pinned versions. Those that it starts run in the environments that make has
built, one for each extra.
"""

import os
import socket
import ssl
import subprocess
import tomllib
from importlib import metadata

import numpy as np
import pytest
import tritonclient.grpc as triton
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.cluster import after, scheduling
from tests.support.server import ROOT, assert_problem, environment, serving

EXTRAS = os.environ["LOWEST"].split()
LOWEST = ROOT / ".venv/lowest"
OPWIRE = LOWEST / "cluster/bin/opwire"
# To compile every kernel would take longer than all the rest. Each then compiles on first use.
NO_WARM_UP = "from opwire_kernels.cpu.backend import CpuBackend as B; B.warm_up = lambda self: None"


def printed(*words, **options):
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def server():
    program = LOWEST / "cluster/bin/python", *after(NO_WARM_UP)[1:]
    # Another version of Numba would overwrite the cache that the other tests use.
    env = {"NUMBA_CACHE_DIR": str(LOWEST / "cluster/numba")}
    with serving("--grpc-port", "0", program=program, env=env) as server:
        yield server


def test_each_lower_bound_is_a_version_that_is_installed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][extra] for extra in ["server", "grpc", *EXTRAS]]
    sites = [str(site) for extra in EXTRAS for site in LOWEST.glob(f"{extra}/lib/*/site-packages")]
    installed = {
        (canonicalize_name(package.name), Version(package.version))
        for package in metadata.distributions(path=sites)
    }
    for texts in [project["dependencies"], *extras]:
        for needed in map(Requirement, texts):
            if needed.name != "opwire" and (not needed.marker or needed.marker.evaluate()):
                (bound,) = [s.version for s in needed.specifier if s.operator in (">=", "==")]
                assert (canonicalize_name(needed.name), Version(bound)) in installed


def test_json_requests_and_errors(server):
    body = {"name": "rsub_scalar", "tensors": [[1.5, 2]], "args": {"num": 10}}
    assert server.post("execute", body).json()["outputs"][0]["data"] == [8.5, 8]
    assert_problem(server.post("execute", body | {"name": "rsub_scalr"}), 404, "unknown_op")
    assert_problem(server.http.get("/v1/execute"), 405, "not_found", "POST")
    offer = {"Connection": "Upgrade", "Upgrade": "h2c"}
    assert server.post("execute", body, headers=offer).is_success


def test_grpc(server):
    x = triton.InferInput("x", [100_000], "INT32").set_data_from_numpy(np.ones(100_000, "int32"))
    with triton.InferenceServerClient(server.grpc_address) as client:
        assert client.infer("identity", [x]).as_numpy("output0").sum() == 100_000


def test_the_pages_beside_the_api(server):
    assert "/v1/execute" in server.http.get("/openapi.json").json()["paths"]
    assert "SwaggerUIBundle" in server.http.get("/docs/assets/swagger-ui-bundle.js").text
    assert "opwire_" in server.http.get("/metrics").text


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_sdk(server, extra):
    printed(LOWEST / extra / "bin/python", ROOT / "tests/lowest/program.py", server.url, extra)


def test_the_command_line(tmp_path):
    assert "serve" in printed(OPWIRE, "--help")
    (tmp_path / ".env").write_text("OTHER=1\n\nOPWIRE_PROT=1\n")
    done = subprocess.run([OPWIRE, "serve"], cwd=tmp_path, capture_output=True, timeout=120)
    assert b"line 3" in done.stderr


def test_a_clusters_keys_open_its_scheduler(tmp_path):
    printed(OPWIRE, "cluster-keys", keys := tmp_path / "keys")
    tls = ssl.create_default_context(cafile=keys / "ca.pem")
    tls.load_cert_chain(keys / "cert.pem", keys / "key.pem")
    tls.check_hostname = False
    with scheduling("--cluster-keys", keys, program=[OPWIRE]) as (_, address):
        port = int(address.rpartition(":")[2])
        with tls.wrap_socket(socket.create_connection(("127.0.0.1", port), 60)) as connection:
            assert connection.recv(1)  # Dask greets only a caller whose certificate it accepts.
