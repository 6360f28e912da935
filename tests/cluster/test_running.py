"""A local cluster on which nothing goes wrong."""

import re
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from scipy import special

import opwire
from opwire import ops
from tests.ops.cases import CASES
from tests.support.cluster import (
    gateway_of,
    held,
    keys_folder,
    member,
    one_worker,
    processes_of,
    scheduling,
    workers_of,
)
from tests.support.scheduling import calling, long_graph, long_kernel, metrics, until, until_load_is
from tests.support.server import assert_problem, serving
from tests.support.wire import BINARY

MIB = 1 << 20
MEMORY = 640 * MIB
SLOW_TO_UNPACK = """
import time
from opwire_service.cluster.packing import Packed
unpack = Packed.open
Packed.open = lambda packed: print("Unpacking", flush=True) or time.sleep(0.5) or unpack(packed)
"""


@pytest.fixture(scope="module")
def cluster():
    with serving("--cluster", "4", "--worker-memory-bytes", str(MEMORY)) as server:
        yield server


@pytest.fixture
def client(cluster):
    until(lambda: sum(held(cluster)) == 0)
    with opwire.Client(cluster.url) as client:
        yield client


def cpu_seconds(server):
    processes = [psutil.Process(worker["pid"]) for worker in workers_of(server)]
    return np.array([process.cpu_times().user for process in processes])


def is_idle(server):
    before = cpu_seconds(server)
    time.sleep(1)
    return (cpu_seconds(server) - before).max() < 0.1


def received(*processes):
    """The bytes that have come in on their open TCP connections."""
    listing = subprocess.check_output(["ss", "-HOtip"], text=True).splitlines()
    own = [line for line in listing if any(f"pid={p.pid}," in line for p in processes)]
    return sum(int(count) for count in re.findall(r"bytes_received:(\d+)", "".join(own)))


def test_info_lists_every_worker_once_the_server_is_ready(cluster):
    workers = workers_of(cluster)
    children = {child.pid for child in processes_of(cluster)}
    assert len({worker["pid"] for worker in workers} & children) == 4
    assert {(w["device"], w["address"].rpartition(":")[0]) for w in workers} == {
        ("cpu", "tls://127.0.0.1")
    }


def test_each_process_listens_on_one_loopback_port_and_no_other(cluster):
    children = processes_of(cluster)
    listening = [
        [c.laddr.ip for c in child.net_connections() if c.status == psutil.CONN_LISTEN]
        for child in children
    ]
    assert listening == [["127.0.0.1"]] * 5


def ports_of(cluster):
    children = processes_of(cluster)
    links = [link for child in children for link in child.net_connections()]
    return [link.laddr for link in links if link.status == psutil.CONN_LISTEN]


@pytest.mark.parametrize("has_other_keys", [False, True])
def test_no_port_answers_a_caller_that_lacks_the_clusters_keys(cluster, has_other_keys):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if has_other_keys:
        context.load_cert_chain(keys_folder() / "cert.pem", keys_folder() / "key.pem")
    ports = ports_of(cluster)
    assert len(ports) == 5
    for address in ports:
        with (
            context.wrap_socket(socket.create_connection(address, 30)) as caller,
            pytest.raises(ssl.SSLError, match=r"CERTIFICATE_REQUIRED|UNKNOWN_CA"),
        ):
            caller.recv(1)  # Dask would greet a caller whom it let in.


def test_unfinished_handshakes_cannot_take_every_file(cluster, client):
    with ExitStack() as stack:
        address = ports_of(cluster)[0]
        idle = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(300)]
        assert idle[0].recv(1) == b""
        assert client.execute(ops.Negative(1)) == -1


@pytest.mark.parametrize("size", [800, 2 * MIB], ids=["through the scheduler", "direct"])
def test_residents_spread_and_are_freed(cluster, client, size):
    tensors = []
    for count in range(1, 9):
        tensors.append(client.put(np.full(size // 8, count, "float64"), f"t{count}"))
        until(lambda: sum(held(cluster)) == len(tensors) * size)
    assert held(cluster) == [2 * size] * 4
    assert metrics(cluster)["opwire_memory_bytes", "resident"] == 8 * max(size, 1024)
    assert [tensor.numpy()[-1] for tensor in tensors] == [*range(1, 9)]


def test_work_goes_to_its_input(cluster, client):
    x = client.put(np.ones(MIB))
    kept = client.execute(ops.Negative(x), keep=True)
    until(lambda: held(cluster) == [0, 0, 0, 16 * MIB])
    assert client.execute(ops.Sum(kept)) == -MIB


@pytest.mark.skipif(not shutil.which("ss"), reason="needs iproute2")
def test_data_between_workers_does_not_pass_through_the_gateway_or_the_scheduler(cluster, client):
    a, b = (client.put(np.full(MIB, value, "float64")) for value in (2, 3))
    until(lambda: held(cluster) == [0, 0, 8 * MIB, 8 * MIB])
    gateway, pids = psutil.Process(cluster.process.pid), [w["pid"] for w in workers_of(cluster)]
    (scheduler,) = [child for child in processes_of(cluster) if child.pid not in pids]
    before = received(gateway, scheduler)
    assert client.execute(ops.Dot(a, b)) == 6 * MIB
    assert 0 < received(gateway, scheduler) - before < MIB
    until(lambda: held(cluster) == [0, 0, 8 * MIB, 16 * MIB])


def test_a_batch_spreads_out_and_keeps_its_order_and_its_errors(cluster, client):
    x = np.linspace(0, 1, 20_000, dtype="float32")
    work = [ops.BetaInc(2, k + 1, x) for k in range(64)]
    work[5] = ops.Gather(x, [len(x)])
    results = client.execute_many(work, keep=True, return_exceptions=True)
    assert isinstance(results.pop(5), opwire.InvalidArgumentError)
    # A result stays where it was made.
    until(lambda: sum(held(cluster)) == 63 * x.nbytes)
    assert 0 not in held(cluster)
    for result, k in zip(results, [*range(5), *range(6, 64)], strict=True):
        exact = special.betainc(2, k + 1, x.astype(float))
        np.testing.assert_allclose(result.numpy(), exact, rtol=1e-6)


@pytest.mark.skipif(not shutil.which("ss"), reason="needs iproute2")
def test_a_batchs_large_inputs_go_straight_to_the_workers_that_use_them(cluster, client):
    workers = [psutil.Process(worker["pid"]) for worker in workers_of(cluster)]
    before = [received(worker) for worker in workers]
    kept = client.execute_many(
        [ops.Negative(np.full(MIB, k, "int32")) for k in range(4)], keep=True
    )
    assert [round((received(w) - b) / MIB) for w, b in zip(workers, before, strict=True)] == [4] * 4
    until(lambda: held(cluster) == [4 * MIB] * 4)
    assert [tensor.numpy()[-1] for tensor in kept] == [0, -1, -2, -3]


def test_every_row_of_the_op_table_gives_its_outputs(client):
    for start in range(0, len(CASES), 500):
        cases = CASES[start : start + 500]
        for case, result in zip(cases, client.execute_many(c.op for c in cases), strict=True):
            case.check(result)


def test_a_worker_stops_work_whose_caller_has_left():
    """On a cluster of its own, since the shared one has too little memory for the long kernel."""
    with one_worker() as flags, serving(*flags) as server:
        for body in long_graph(10_000, size=2**19), long_kernel():
            with calling(server, body):
                until_load_is(server, running=1, waiting=0)
                before = cpu_seconds(server)
                until(lambda start=before: (cpu_seconds(server) - start).max() > 1)
                until_load_is(server, running=1, waiting=0)
            until(lambda: is_idle(server))
            assert (cpu_seconds(server) - before).max() < 5


def test_a_worker_drops_work_that_is_cancelled_while_it_unpacks():
    with (
        scheduling() as (_, address),
        member("worker", address, prelude=SLOW_TO_UNPACK) as worker,
        gateway_of(address) as server,
    ):
        before = cpu_seconds(server)
        with calling(server, long_graph(10_000, size=2**19)):
            worker.wait_for("Unpacking")
        assert server.post("execute", {"name": "neg", "tensors": [1]}).status_code == 200
        until(lambda: is_idle(server))
        assert (cpu_seconds(server) - before).max() < 5


def test_a_workers_memory_admits_the_work(cluster):
    limit = cluster.http.get("/v1/info").json()["limits"]["max_memory_bytes"]
    assert limit < MEMORY
    ones = {"name": "broadcast_to", "tensors": [1.0], "args": {"shape": [limit // 8 + 1]}}
    response = cluster.post("execute", ones | {"keep": ["x"]})
    assert_problem(response, 413, "too_large", "broadcast_to", "OPWIRE_MAX_MEMORY_BYTES")


def test_replies_count_against_the_gateways_memory_and_errors_leave_nothing_held():
    large = {"name": "broadcast_to", "tensors": [1], "args": {"shape": [5_000_000]}}
    flags = "--max-memory-bytes", "90MB", "--max-total-memory-bytes", "100MB"
    kept, no_gc = {"name": "neg", "tensors": [1], "keep": ["x"]}, "import gc; gc.disable()"
    with serving("--cluster", "1", *flags, prelude=no_gc) as server, ExitStack() as unread:
        bad = {"name": "gather", "tensors": [[1], {"dtype": "int64", "data": [1]}]}
        done, failed = server.post("batch", {"requests": [kept, bad]}).json()["results"]
        assert (done["outputs"][0]["ref"], failed["error"]["code"]) == ("x", "invalid_argument")
        server.http.delete("/v1/tensors/x")

        for _ in range(2):
            unread.enter_context(calling(server, large, {"Accept": BINARY}, "execute")).recv(1)
        response = server.post("batch", {"requests": [kept, large]}, headers={"Accept": BINARY})
        assert_problem(response, 503, "overloaded", "OPWIRE_MAX_TOTAL_MEMORY_BYTES")
        until(lambda: held(server) == [0])


def test_pickles_stay_data(cluster, client, tmp_path):
    bait = f"cos\nmkdir\n(V{tmp_path / 'taken'}\ntR.".encode()
    for data in (bait, bait * 50_000):
        tensor = client.put(np.frombuffer(data, "uint8"))
        assert client.execute(ops.Identity(tensor)).tobytes() == data
    assert not (tmp_path / "taken").exists()
