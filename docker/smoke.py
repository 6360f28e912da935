"""Runs inside the image, for `make check-image`: calls an op, and restarts the server."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import opwire

assert os.getuid() == 10001
started = time.time()

# With chroot isolation the network is the host's, where port 8000 may be taken.
with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
os.environ.update(OPWIRE_HOST="127.0.0.1", OPWIRE_PORT=str(port), OPWIRE_MAKE_API_KEY="true")
url, key_file = f"http://127.0.0.1:{port}", Path("/var/lib/opwire/api-key")


@contextmanager
def serving():
    check = "python3", "/opt/healthcheck.py"
    with subprocess.Popen(["opwire", "serve"]) as server:
        try:
            deadline = time.monotonic() + 180
            while subprocess.run(check, capture_output=True).returncode:
                assert server.poll() is None, "the server exited"
                assert time.monotonic() < deadline, "the health check never passed"
                time.sleep(1)
            yield
            server.terminate()
            assert server.wait(40) == 0
        finally:
            server.kill()


with serving():
    key = key_file.read_text()
    with opwire.Client(url, api_key=key, workspace="default") as client:
        assert client.execute(opwire.ops.BetaInc(2, 3, 0.5)).round(12) == 0.6875
        client.put([1.5, 2.5], "w")
    assert any(os.scandir(os.environ["NUMBA_CACHE_DIR"]))
with serving(), opwire.Client(url, api_key=key, workspace="default") as client:
    assert client.tensor("w").numpy().tolist() == [1.5, 2.5]

# `buildah run` cannot make the root read-only, so look for writes to it instead.
newer = subprocess.run(["find", "/", "-xdev", "-newermt", f"@{started}"], capture_output=True)
written = {path for path in newer.stdout.decode().splitlines() if not os.path.ismount(path)}
assert b"/var/cache/opwire\n" in newer.stdout, newer.stderr
assert not written, written
print("The image served as user 10001, kept its key and a tensor, and wrote nothing to its root.")
