"""Runs inside the image, for `make check-image`: starts the server, calls an op, and stops it."""

import os
import secrets
import socket
import subprocess
import time

import opwire

assert os.getuid() == 10001
started = time.time()

# With chroot isolation the network is the host's, where port 8000 may be taken.
with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
key = secrets.token_urlsafe()
os.environ.update(OPWIRE_HOST="127.0.0.1", OPWIRE_PORT=str(port), OPWIRE_API_KEY=key)

with subprocess.Popen(["opwire", "serve"]) as server:
    try:
        deadline = time.monotonic() + 180
        while subprocess.run(["python3", "/opt/healthcheck.py"], capture_output=True).returncode:
            assert server.poll() is None, "the server exited"
            assert time.monotonic() < deadline, "the health check never passed"
            time.sleep(1)
        with opwire.Client(f"http://127.0.0.1:{port}", api_key=key) as client:
            assert client.execute(opwire.ops.BetaInc(2, 3, 0.5)).round(12) == 0.6875
        assert any(os.scandir(os.environ["NUMBA_CACHE_DIR"]))
        server.terminate()
        assert server.wait(40) == 0
    finally:
        server.kill()

# `buildah run` cannot make the root read-only, so look for writes to it instead.
newer = subprocess.run(["find", "/", "-xdev", "-newermt", f"@{started}"], capture_output=True)
written = {path for path in newer.stdout.decode().splitlines() if not os.path.ismount(path)}
assert b"/var/cache/opwire\n" in newer.stdout, newer.stderr
assert not written, written
print("The image served betainc as user 10001, wrote nothing to its root, and stopped cleanly.")
