"""What outlasts a crash, and what outlasts an orderly stop."""

import os
import stat

import numpy as np
import pytest

import opwire
from opwire import GoneError, ops
from tests.ops.cases.control import HORNER
from tests.support.scheduling import until
from tests.support.server import assert_problem, command, serving
from tests.support.wire import BINARY, COMPLEXES, DTYPES, assert_same_bits, pack

ZERO = {"dtype": "int64", "data": 0}
ADD_ONE = {"name": "add", "tensors": [{"ref": "n"}, 1], "keep": ["n"]}
PRIVATE = {"Opwire-Workspace": "~mine"}


def stop(server):
    server.process.terminate()
    assert server.process.wait(120) == 0
    assert "Traceback" not in server.log.read_text()


def data(server, name, **options):
    return server.http.get(f"/v1/tensors/{name}", **options).raise_for_status().json()["data"]


def test_named_tensors_and_their_handles_outlast_a_crash(start):
    rng = np.random.default_rng(0)
    arrays = {d.name: rng.integers(0, 2, (2, 3)).astype(d) for d in DTYPES}
    arrays |= {d.name: (rng.random(9000) * (1 + 2j)).astype(d) for d in COMPLEXES}
    arrays |= {"large": rng.random(100_000), "empty": np.ones((0, 4)), "../é 0": np.float32(-0.0)}
    with start() as server:
        client = opwire.Client(server.url, workspace="team")
        handles = {name: client.put(array, name) for name, array in arrays.items()}
        client.put([1], "deleted")
        client.delete("deleted")
        scratch = client.put([1])
        many = [f"n{k}" for k in range(5000)]
        graph = {"tensors": {"x": 7}, "keep": {"x": many}}
        server.post("run", graph).raise_for_status()
        server.http.put("/v1/tensors/w", json=ZERO, headers={"Opwire-Workspace": "emptied"})
        server.http.delete("/v1/workspace", headers={"Opwire-Workspace": "emptied"})
    with start() as server, client:
        assert list(client.tensors()) == list(arrays)
        assert client.execute(ops.Sum(handles["large"])) == pytest.approx(arrays["large"].sum())
        for name, handle in handles.items():
            assert_same_bits(handle.numpy(), np.asarray(arrays[name]))
        with pytest.raises(GoneError, match="restarted"):
            scratch.numpy()
        assert [ref["ref"] for ref in server.http.get("/v1/tensors").json()["tensors"]] == many
        assert data(server, "n0") == data(server, "n4999") == [7]
        emptied = server.http.get("/v1/tensors", headers={"Opwire-Workspace": "emptied"})
        assert emptied.json() == {"tensors": []}


def test_registered_graphs_outlast_a_crash(start):
    big = np.arange(100_000.0)
    graph = {
        "placeholders": {"x": {"dtype": "float64", "shape": [None]}},
        "tensors": {"w": {"ref": "w"}, "big": {"dtype": "float64", "data": big.tolist()}, "k": 0},
        "ops": [
            {"name": "multiply", "tensors": ["x", "w"], "outputs": ["wx"]},
            {"name": "standardize", "tensors": ["x"], "outputs": ["z"]},
            {"name": "reduce_sum", "tensors": ["wx"], "outputs": ["loss"]},
            {"name": "reduce_max", "tensors": ["big"], "outputs": ["top"]},
            {"name": "add", "tensors": ["w", "Infinity"], "outputs": ["endless"]},
            {"name": "add", "tensors": ["w", 1], "outputs": ["next"]},
            {
                "name": "scan",
                "tensors": [0, "x", "w"],
                "args": {"body": HORNER},
                "outputs": ["p", "_"],
            },
        ],
        "gradients": [
            {"of": "loss", "wrt": {"w": "dw", "x": "dx"}},
            {"of": "p", "wrt": {"x": "dp"}},
        ],
        "fetch": ["loss", "dw", "dx", "top", "z", "endless", "k", "dp"],
        "keep": {"next": "w"},
    }

    def run(server, name):
        outputs = server.post(f"graphs/{name}/run", {"tensors": {"x": [1, 3]}}).json()["outputs"]
        return [output["data"] for output in outputs.values()]

    def expected(w):
        return [[4 * w], [4], [w, w], [99_999], [-1, 1], ["Infinity"], [0], [w, 1]]

    with start() as server:
        server.http.put("/v1/tensors/w", json={"dtype": "float64", "data": 2})
        server.http.put("/v1/graphs/softmax", json=graph).raise_for_status()
        frozen = graph | {"capture": True, "keep": {}}
        server.http.put("/v1/graphs/frozen", json=frozen).raise_for_status()
        assert run(server, "softmax") == expected(2)
        paths = ["/v1/graphs", "/v1/graphs/softmax", "/v1/graphs/frozen", "/v2/models/softmax"]
        before = [server.http.get(path).json() for path in paths]
        held = server.http.get("/v1/info").json()["resident_bytes"]
    # What was stored opens whole, even past today's limits.
    with start("--max-resident-bytes", "1MB") as server:
        assert server.http.get("/v1/info").json()["resident_bytes"] == held
        assert [server.http.get(path).json() for path in paths] == before
        assert run(server, "frozen") == expected(2)
        assert run(server, "softmax") == expected(3)
        assert data(server, "w") == [4]


def test_a_write_that_is_repeated_after_a_crash_is_applied_once(start):
    batch = {"requests": [ADD_ONE, {"name": "neg", "tensors": [[1.5]]}, {"name": "nothing"}]}
    once, deleting = {"Idempotency-Key": "once"}, {"Idempotency-Key": "deleting"}
    with start() as server:
        for name in "nm":
            server.http.put(f"/v1/tensors/{name}", json=ZERO)
        first = server.post("batch", batch, headers=once).json()
        server.http.delete("/v1/tensors/m", headers=deleting)
    with start() as server:
        assert server.post("batch", batch, headers=once).json() == first
        assert server.http.delete("/v1/tensors/m", headers=deleting).status_code == 204
        assert_problem(server.post("execute", ADD_ONE, headers=once), 422, "invalid_argument")
        assert data(server, "n") == [1]


def test_scratch_outlasts_an_orderly_stop_but_is_never_an_older_value_after_a_crash(start):
    once = PRIVATE | {"Idempotency-Key": "once"}
    with start() as server:
        epoch = server.http.put("/v1/tensors/n", json=ZERO, headers=PRIVATE).headers["opwire-epoch"]
        server.http.put("/v1/graphs/g", json={"tensors": {"x": 5}, "fetch": ["x"]}, headers=PRIVATE)
        server.post("execute", ADD_ONE, headers=once).raise_for_status()
        for name in "~kept", "~ended":
            server.http.put(f"/v1/tensors/{name}", json=ZERO, headers={"Opwire-Lease": name})
        stop(server)
    with start() as server:
        server.post("execute", ADD_ONE, headers=once).raise_for_status()
        assert data(server, "n", params={"epoch": epoch}, headers=PRIVATE) == [1]
        outputs = server.post("graphs/g/run", {}, headers=PRIVATE).json()["outputs"]
        assert outputs["x"]["data"] == [5]
        server.http.delete("/v1/lease", headers={"Opwire-Lease": "~ended"})
        stop(server)
    with start() as server:
        assert [ref["ref"] for ref in server.http.get("/v1/tensors").json()["tensors"]] == ["~kept"]
        server.post("execute", ADD_ONE, headers=PRIVATE).raise_for_status()
        assert data(server, "n", params={"epoch": epoch}, headers=PRIVATE) == [2]
    with start() as server:
        reply = server.http.get("/v1/tensors/n", params={"epoch": epoch}, headers=PRIVATE)
        assert_problem(reply, 410, "gone", "restarted")
        assert server.http.get("/v1/info").json()["resident_bytes"] == 0


def test_what_has_expired_stays_gone(start):
    with start("--private-idle-seconds", "1", "--named-idle-seconds", "1") as server:
        for name in "w", "~w":
            server.http.put(f"/v1/tensors/{name}", json=ZERO)
        until(lambda: not server.http.get("/v1/info", headers=PRIVATE).json()["resident_bytes"])
        stop(server)
    with start() as server:
        for name in "w", "~w":
            assert_problem(server.http.get(f"/v1/tensors/{name}"), 410, "gone", "was idle")


def test_a_tenant_that_leaves_the_keys_file_keeps_its_names_but_no_memory(start, tmp_path):
    keys, tensor = tmp_path / "keys", {"dtype": "float64", "data": [1] * 10_000}
    keys.write_text("a:key-a\nb:key-b\n")
    a, b = ({"Authorization": f"Bearer key-{name}"} for name in "ab")
    limits = "--max-resident-bytes", "100KB", "--max-total-resident-bytes", "100KB"
    with start("--api-keys-file", keys, "--private-idle-seconds", "1", *limits) as server:
        server.http.put("/v1/tensors/w", json=tensor, headers=a).raise_for_status()
        assert server.http.put("/v1/tensors/v", json=tensor, headers=b).status_code == 413
        keys.write_text("b:key-b\n")
        until(lambda: server.http.put("/v1/tensors/v", json=tensor, headers=b).is_success)
    with start("--api-keys-file", keys) as server:
        assert server.http.get("/v1/tensors/w", headers=b).status_code == 404
        keys.write_text("a:key-a\nb:key-b\n")
        until(lambda: server.http.get("/v1/tensors/w", headers=a).is_success)
        assert data(server, "w", headers=a) == tensor["data"]


def test_the_default_folder_is_private_has_one_server_and_holds_no_scratch_or_garbage(server):
    folder = server.log.parent / "opwire" / str(server.port)
    before = set((folder / "blobs").iterdir())
    body = pack({"dtype": "uint8", "shape": [1 << 20], "offset": 0}, os.urandom(1 << 20))

    def put(name):
        server.http.put(f"/v1/tensors/{name}", content=body, headers={"Content-Type": BINARY})
        return set((folder / "blobs").iterdir()) - before

    assert not put("~scratch")
    (first,) = put("durable")
    assert first.read_bytes() == body[-(1 << 20) :]
    for path in folder, *folder.rglob("*"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
    second = put("durable") - {first}
    until(lambda: not first.exists())
    for name in "durable", "~scratch":
        server.http.delete(f"/v1/tensors/{name}")
    until(lambda: not any(path.exists() for path in second))

    refused = command("serve", "--port", 0, "--state-dir", folder)
    assert refused.returncode == 1
    assert f"{folder}: another server is using it" in " ".join(refused.stderr.split())


def test_a_server_with_no_state_folder_writes_nothing():
    with serving("--state-dir", "none", wait=False) as server:
        server.http.put("/v1/tensors/n", json=ZERO).raise_for_status()
        assert data(server, "n") == [0]
        stop(server)
        assert [path.name for path in server.log.parent.iterdir()] == ["log"]
