"""A gateway and workers that join a scheduler which was started apart."""

import asyncio
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from distributed import Client
from distributed.comm import CommClosedError

import opwire
from opwire import ops
from opwire_service.cluster import dask_internals
from opwire_service.cluster.keys import ClusterKeys
from opwire_service.config.addresses import checked_interface
from tests.support.cluster import (
    frozen,
    fullest,
    gateway_of,
    held,
    keys_folder,
    member,
    scheduling,
    train,
    until_workers_are,
    workers_of,
)
from tests.support.scheduling import until
from tests.support.server import OPWIRE, assert_problem, command, serving

DASK = (OPWIRE.with_name("dask"),)
ON_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
OLDER = "import opwire; opwire.__version__ = '0.0.1'"
ON_A_STAND_IN = """
from opwire_service.runtime import executor
from tests.support.backends import without_a_gpu
executor.open_backend = lambda device: without_a_gpu(tuned={})
"""


def with_keys():
    """The flags of Dask's own commands."""
    files = {"ca-file": "ca", "cert": "cert", "key": "key"}
    return [f"--tls-{flag}={keys_folder() / name}.pem" for flag, name in files.items()]


def dask_client(address, **options):
    security = ClusterKeys.read(keys_folder()).security()
    return Client(address, security=security, set_as_default=False, **options)


@pytest.fixture(scope="module")
def scheduler():
    """Dask's own command, as an operator may have it already."""
    with member("scheduler", "--port", "0", *ON_LOOPBACK, *with_keys(), program=DASK) as process:
        yield process


@pytest.fixture(scope="module")
def address(scheduler):
    return scheduler.wait_for(r"Scheduler at: +(\S+)\n")[1]


@pytest.fixture(scope="module")
def gateway(address):
    with (
        member("worker", address),
        member("worker", address),
        gateway_of(address, "--copies", "2") as server,
    ):
        until_workers_are(server, 2)
        yield server


@pytest.fixture
def inside(address, gateway):
    until(lambda: sum(held(gateway)) == 0)
    with dask_client(address) as dask:
        yield dask


def test_a_chain_of_updates_leaves_nothing_behind(gateway, inside):
    def count(step):
        if step == 39:
            on_scheduler = inside.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
            on_workers = inside.run(lambda dask_worker: len(dask_worker.state.tasks))
            counts.extend([on_scheduler, *on_workers.values()])

    counts = []
    with opwire.Client(gateway.url) as client:
        train(client, 40, count)
    assert 2 <= min(counts) <= max(counts) < 20

    def keys_remembered():
        from dask.utils import key_split

        return key_split.cache_info().currsize

    until(
        lambda: (
            max(inside.run_on_scheduler(keys_remembered), *inside.run(keys_remembered).values()) < 9
        )
    )
    assert "spans" not in inside.run_on_scheduler(
        lambda dask_scheduler: [*dask_scheduler.extensions]
    )


def test_no_stream_holds_a_message_back(gateway, inside):
    def on_scheduler(dask_scheduler):
        clients = [s for name, s in dask_scheduler.client_comms.items() if name != asker]
        return [stream.interval for stream in (*dask_scheduler.stream_comms.values(), *clients)]

    asker = inside.id
    on_workers = inside.run(lambda dask_worker: dask_worker.batched_stream.interval)
    intervals = [*inside.run_on_scheduler(on_scheduler), *on_workers.values()]
    assert len(intervals) == 5
    assert max(intervals) < 0.001


def test_many_residents_are_copied_and_freeing_them_lets_other_work_pass(gateway, inside):
    async def lets_others_pass(free, **message):
        other = asyncio.create_task(asyncio.Event().wait())
        other.cancel()
        for _ in range(100):
            await free(keys=[], stimulus_id="test", **message)
        return other.done()

    async def on_worker(dask_worker):
        return await lets_others_pass(dask_worker.stream_handlers["free-keys"])

    async def on_scheduler(dask_scheduler):
        free = dask_scheduler.stream_handlers["client-releases-keys"]
        return await lets_others_pass(free, client=asker)

    asker = inside.id
    assert [inside.run_on_scheduler(on_scheduler), *inside.run(on_worker).values()] == [True] * 3

    nodes = [{"name": "neg", "tensors": [k], "outputs": [f"{k}"]} for k in range(1001)]
    keep = {f"{k}": f"t{k}" for k in range(1001)}
    assert gateway.post("run", {"ops": nodes, "fetch": [], "keep": keep}).status_code == 200
    assert min(held(gateway)) >= 8 * 1001
    gateway.http.delete("/v1/workspace")


def test_a_large_transfer_to_a_frozen_worker_ends_when_it_is_given_up(address, gateway):
    async def send():
        async with dask_client(address, asynchronous=True) as dask:
            calls = dask.rpc(worker["address"])
            await calls.ping()
            with frozen(worker["pid"]):  # More than the sockets hold, so it is left half sent.
                sending = asyncio.create_task(calls.echo(data=bytes(64 << 20)))
                await asyncio.sleep(0.5)
                dask_internals.abort_calls(dask, worker["address"])
                await asyncio.wait_for(sending, 5)

    worker = fullest(gateway)
    with pytest.raises(CommClosedError):
        asyncio.run(send())


def test_a_copy_of_what_is_forgotten_on_the_way_is_freed(gateway, inside):
    async def copy(dask_scheduler):
        await dask_internals.copy(dask_scheduler, ["stray"], source, target)

    def holders():
        found = inside.run(lambda dask_worker: "stray" in dask_worker.data)
        return [address for address, has in found.items() if has]

    source, target = (worker["address"] for worker in workers_of(gateway))
    inside.run(
        lambda dask_worker: dask_internals.store(dask_worker, {"stray": 1}), workers=[source]
    )
    inside.run_on_scheduler(copy)
    until(lambda: holders() == [source])


def test_a_request_is_not_tried_for_ever_if_its_reply_cannot_be_fetched(gateway, inside):
    def refuse(dask_worker):
        dask_worker.handlers["get_data"] = lambda comm, **_: comm.abort()

    inside.run(refuse)
    try:
        response = gateway.post("execute", {"name": "neg", "tensors": [1]})
    finally:
        inside.run(lambda dask_worker: dask_worker.handlers.update(get_data=dask_worker.get_data))
    assert_problem(response, 503, "unavailable", "lost this request 10 times")
    assert "can all reach each other" in gateway.log.read_text()


def test_a_worker_or_a_gateway_of_another_version_is_refused(address, gateway):
    for words, who in (["worker"], "worker"), (["serve", "--port", "0", "--cluster"], "gateway"):
        with member(*words, address, prelude=OLDER) as older:
            assert older.process.wait(120) == 1
            said = f"the {who} has opwire 0.0.1, and the scheduler {opwire.__version__}"
            assert said in older.log.read_text()
    assert len(workers_of(gateway)) == 2


def test_a_gateway_with_other_keys_exits_and_its_probes_do_not_say_where_to(address, tmp_path):
    ClusterKeys.make().write(tmp_path)
    with serving("--cluster", address, "--cluster-keys", tmp_path, wait=False) as other:
        other.wait_for(f"{address} does not match this gateway's --cluster-keys")
        probe = other.http.get("/health/live")
        assert (probe.status_code, "127.0.0.1" in probe.text) == (503, False)
        assert other.process.wait(60) == 1


def test_dasks_own_scheduler_loses_its_http_port(scheduler, address, gateway):
    links = psutil.Process(scheduler.process.pid).net_connections()
    ports = [link.laddr.port for link in links if link.status == psutil.CONN_LISTEN]
    assert ports == [int(address.rpartition(":")[2])]


def test_a_plain_dask_worker_is_refused(address, gateway):
    flags = "--no-nanny", *ON_LOOPBACK, *with_keys()
    with member("worker", address, *flags, program=DASK) as plain:
        plain.process.wait(120)
        assert "takes only workers that `opwire worker` has started" in plain.log.read_text()
    assert len(workers_of(gateway)) == 2


@pytest.mark.cuda
def test_a_worker_on_a_gpu_takes_residents_over_and_hands_them_on():
    pytest.importorskip("cupy")
    gpu = {"prelude": ON_A_STAND_IN}
    with ExitStack() as stack:
        _, address = stack.enter_context(scheduling())
        first = stack.enter_context(member("worker", address))
        server = stack.enter_context(gateway_of(address))
        client = stack.enter_context(opwire.Client(server.url, workspace="default"))
        client.put(np.arange(5000, dtype="bfloat16") % 7, "x")

        for options, device, expected in (gpu, "cuda:0", -3), ({}, "cpu", 3):
            second = stack.enter_context(member("worker", address, **options))
            until_workers_are(server, 2)
            first.process.terminate()
            assert first.process.wait(60) == 0
            negated = {"name": "neg", "tensors": [{"ref": "x"}], "keep": ["x"]}
            assert server.post("execute", negated).json()["device"] == device
            assert client.get("x")[3] == expected
            first = second


@pytest.mark.cuda
def test_a_worker_whose_gpu_fails_ends_and_another_does_its_work():
    pytest.importorskip("cupy")
    failing = sys.executable, "-m", "tests.cuda.failing_gpu"
    with (
        scheduling() as (_, address),
        member("worker", address, program=failing) as gpu,
        gateway_of(address) as server,
        ThreadPoolExecutor(1) as thread,
    ):
        assert_problem(
            server.post("execute", {"name": "abs", "tensors": [0]}), 507, "out_of_memory"
        )
        answer = thread.submit(server.post, "execute", {"name": "tanh", "tensors": [0]})
        assert gpu.process.wait(60) == 3
        with member("worker", address):
            assert answer.result().json()["device"] == "cpu"


def test_the_gateway_outlives_its_scheduler():
    with (
        scheduling() as (scheduler, address),
        member("worker", address) as worker,
        gateway_of(address) as server,
        opwire.Client(server.url, retry_seconds=0) as client,
    ):
        assert fullest(server)["address"].startswith("tls://127.0.0.1:")
        tensor = client.put(np.ones(10**6))
        assert client.execute(ops.Sum(tensor)) == 10**6

        scheduler.process.send_signal(signal.SIGKILL)
        assert worker.process.wait(60) == 3
        until(lambda: server.http.get("/health/ready").status_code == 503)
        refused = server.post("execute", {"name": "neg", "tensors": [1]})
        assert_problem(refused, 503, "unavailable", "scheduler")
        with (
            scheduling("--port", address.rpartition(":")[2]),
            member("worker", address),
        ):
            until(lambda: server.http.get("/health/ready").status_code == 200)
            assert client.execute(ops.Negative(1)) == -1
            with pytest.raises(opwire.GoneError, match="lost"):
                tensor.numpy()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("serve --cluster 0", "expected 1 to 256 workers, or tls://host:8786, got '0'"),
        ("serve --cluster tcp://localhost:1", "expected an address such as tls://host:8786"),
        ("serve --cluster localhost:1", "make its keys with `opwire cluster-keys FOLDER`"),
        ("scheduler --port 0", "make its keys with `opwire cluster-keys FOLDER`"),
        ("serve --copies 2", "--copies needs --cluster"),
        ("serve --port 0 --cluster 2 --device cuda:999", "cannot use device cuda:999"),
        ("worker localhost", "ADDRESS: expected an address such as"),
        ("worker localhost:1 --memory-bytes lots", "worker_memory_bytes"),
        ("scheduler --host 0.0.0.0", "--host: expected the name or address of one interface"),
    ],
)
def test_a_mistake_is_named(words, complaint):
    done = command(*words.split())
    assert (done.returncode, complaint in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("host", ["*", "0x0", "0.0", "::0", "[::]", "tcp://", "0.0.0.0:8786"])
def test_no_spelling_of_every_interface_is_taken(host):
    with pytest.raises(opwire.InvalidArgumentError, match="one interface"):
        checked_interface(host)
