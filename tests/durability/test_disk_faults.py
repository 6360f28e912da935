"""A disk that fails gives a clear error, and harms nothing else."""

import resource
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import opwire
from opwire import GoneError, StorageError, ops
from tests.durability.sample import FOLDER
from tests.support.server import OPWIRE, assert_problem, command, serving

LARGE = np.arange(100_000.0)
ADD_ONE = {"name": "add", "tensors": [{"ref": "n"}, 1], "keep": ["n"]}


def test_writes_that_the_disk_refuses_change_nothing_and_can_be_repeated(start):
    def add(key):
        return server.post("execute", ADD_ONE, headers={"Idempotency-Key": str(key)})

    with start() as server, opwire.Client(server.url, workspace="default") as client:
        n, large = client.put(0, "n"), client.put(LARGE, "large")
        held = client.info()["resident_bytes"]
        _, most = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, most))
        with pytest.raises(StorageError, match="cannot write to its state folder: File too large"):
            client.put(-LARGE, "large")
        with ThreadPoolExecutor(8) as threads:
            for reply in threads.map(add, range(32)):
                assert_problem(reply, 507, "storage_failed", "state folder")
        assert client.info()["resident_bytes"] == held
        assert client.execute(ops.AddOp(n, 5), keep=True).numpy() == 5
        assert (large.numpy() == LARGE).all()

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (most, most))
        assert add(0).is_success
        assert n.numpy() == 1
    with start() as server, opwire.Client(server.url, workspace="default") as client:
        assert client.get("n") == 1
        assert (client.get("large") == LARGE).all()


def test_a_full_disk_says_so_and_deleting_makes_room(tmp_path):
    mount = f'mount -t tmpfs -o size=8m tmpfs {tmp_path} && exec "$0" "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount]
    if subprocess.run([*on_a_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    with (
        serving("--state-dir", tmp_path, program=(*on_a_small_disk, OPWIRE), wait=False) as server,
        opwire.Client(server.url, workspace="default") as client,
    ):

        def fill(array):
            for count in range(1000):
                try:
                    client.put(array, f"{array.size}-{count}")
                except StorageError as error:
                    return count, str(error)
            pytest.fail("the disk never filled")

        for array in LARGE, LARGE[:10_000]:
            count, error = fill(array)
            assert count * array.nbytes > 5 << 20
            assert error.endswith("the disk is full")
            assert (client.get(f"{array.size}-0") == array).all()
            other_program = Path(f"/proc/{server.process.pid}/root{tmp_path}/other")
            other_program.write_bytes(bytes(300_000))
            client.delete_workspace()
            other_program.unlink()


def flip_a_byte(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


def test_a_damaged_value_is_gone_and_spoils_no_other(start, tmp_path):
    files, folder = {}, tmp_path / "state"
    with start() as server, opwire.Client(server.url, workspace="default") as client:
        for name in "flipped", "cut", "missing", "whole":
            client.put(LARGE, name)
            (files[name],) = set((folder / "blobs").iterdir()) - set(files.values())
        client.put([1], "row")
        server.http.put("/v1/graphs/g", json={"tensors": {"x": 1}, "fetch": ["x"]})
    flip_a_byte(files["flipped"], 12345)
    files["cut"].write_bytes(files["cut"].read_bytes()[:-8])
    files["missing"].unlink()
    with closing(sqlite3.connect(folder / "state.sqlite")) as database, database:
        database.execute("UPDATE blobs SET data = zeroblob(length(data))")

    with start() as server, opwire.Client(server.url, workspace="default") as client:
        assert "damaged" not in server.log.read_text()  # Start-up reads no value.
        for name in "flipped", "cut", "missing", "row":
            with pytest.raises(GoneError, match=f"'{name}': its copy .* is damaged") as raised:
                client.get(name)
            assert raised.value.reason == "damaged"
        assert str(files["cut"]) in server.log.read_text()
        assert_problem(server.post("graphs/g/run", {}), 410, "gone", "the graph 'g'", "damaged")
        sums = [{"name": "reduce_sum", "tensors": [{"ref": name}]} for name in ("cut", "whole")]
        cut, whole = server.post("batch", {"requests": sums}).json()["results"]
        assert (cut["error"]["code"], whole["outputs"][0]["data"]) == ("gone", [4_999_950_000])
        client.delete("missing")
        assert client.put([2], "cut").numpy() == [2]


def change_a_dtype(database):
    database.write_bytes(database.read_bytes().replace(b'"dtype":"int32"', b'"dtype":"int16"'))


def from_the_future(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda database: flip_a_byte(database, 0), "state.sqlite is damaged"),
        (change_a_dtype, "state.sqlite is damaged"),
        (lambda database: database.write_bytes(b""), "state.sqlite is missing or empty"),
        (from_the_future, "expected format 1, got 2; upgrade opwire"),
    ],
)
def test_a_folder_that_cannot_be_opened_is_left_as_it_is(tmp_path, spoil, words):
    folder = shutil.copytree(FOLDER, tmp_path / "state")
    spoil(folder / "state.sqlite")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    refused = command("serve", "--port", 0, "--state-dir", folder)
    assert refused.returncode == 1
    assert "Traceback" not in refused.stderr
    assert words in " ".join(refused.stderr.split())
    assert {path: path.read_bytes() for path in before} == before
