"""Concurrent calls are joined, and no caller can tell but by the time."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub

import opwire
from opwire import DeadlineExceededError, InvalidArgumentError, OverloadedError, ops
from opwire_kernels.backend import Backend
from opwire_service import embedded
from opwire_service.config import capacity
from opwire_service.config.settings import ExecutorSettings
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.runtime.reservation import Reservation
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import AsyncDispatcher
from opwire_service.service import Service
from tests.serving.conftest import KEYS, as_tenant
from tests.support.server import command_here

MODEL = {
    "placeholders": {"ids": {"dtype": "int64", "shape": [None, None]}},
    "tensors": {"table": {"dtype": "int64", "data": [10 * k for k in range(100)]}},
    "ops": [{"name": "gather", "tensors": ["table", "ids"], "outputs": ["y"]}],
    "fetch": ["y"],
    "shared": True,
    "max_batch": 4,
}


class Held(LocalExecutor):
    """Notes each job's tenant and feed, and holds it until it is let go."""

    def __init__(self):
        super().__init__(Backend(), capacity.fit(ExecutorSettings.load(), 0, 3, None))
        self.jobs, self.is_open = [], asyncio.Event()

    async def submit(self, jobs, dispatcher, reservation):
        for x in jobs[0].inputs:
            if x.ndim == 2:
                self.jobs.append((reservation.context.tenant, x[:, 0].tolist()))
                await self.is_open.wait()
        return await super().submit(jobs, dispatcher, reservation)


class Scene:
    """A service whose event loop the test runs, with ann's model in it."""

    def __init__(self):
        self.executor = Held()
        self.service = Service(self.executor, AsyncDispatcher(is_shared=True))
        self.service.expire(KEYS)

    async def send(self, method, context, name, document):
        with context, self.service.receive(context, "default", ()) as call:
            call.name, call.document = name, document
            return await method(self.service, call)

    async def start(self, tenant, ids):
        """A call, once it is running or waiting. It gives its output as a list, or its error."""

        async def call():
            try:
                answer = await self.send(
                    Service.run_graph, context, "ann:m", {"tensors": {"ids": ids}}
                )
            except opwire.OpwireError as error:
                return error
            return answer["outputs"]["y"].array.tolist()

        def arrived():
            lanes = self.service._batcher._lanes.values()
            batches = [batch.calls for lane in lanes for batch in lane.running]
            calls = [c for group in (*batches, *[lane.waiting for lane in lanes]) for c in group]
            return task.done() or any(c.job.inputs[0].tolist() == ids for c in calls)

        context, task = RequestContext(tenant), asyncio.create_task(call())
        task.context = context
        while not arrived():
            await asyncio.sleep(0.001)
        return task

    async def finish(self, calls):
        self.executor.is_open.set()
        results = await asyncio.gather(*calls)
        await asyncio.gather(*self.service._batcher._tasks)
        assert not self.service._batcher._lanes
        assert self.service.memory.used == self.service.bodies.used == 0
        return results


@pytest.fixture
def play(monkeypatch):
    monkeypatch.setattr("opwire_service.runtime.batcher._PATIENCE_SECONDS", 60)

    async def play(script):
        scene = Scene()
        await scene.send(Service.put_graph, RequestContext("ann"), "m", MODEL)
        await asyncio.wait_for(script(scene), 60)
        await scene.executor.stop()

    return lambda script: asyncio.run(play(script))


def test_a_lone_call_starts_at_once_and_those_behind_it_are_joined_up_to_the_limit(play):
    async def script(scene):
        feeds = [[[1]], [[2]], [[3, 3]], [[4], [5]], [[6], [7]], [[8]]]
        calls = [await scene.start("ann", ids) for ids in feeds]
        assert await scene.finish(calls) == [(10 * np.array(ids)).tolist() for ids in feeds]
        assert [ids for _, ids in scene.executor.jobs] == [[1], [3], [2, 4, 5], [6, 7, 8]]

    play(script)


def test_tenants_share_a_job_that_the_owner_does_not_pay_for(play):
    async def script(scene):
        calls = [await scene.start(t, [[k]]) for k, t in enumerate(["ann", "ann", "bob", "cy"])]
        assert await scene.finish(calls) == [[[0]], [[10]], [[20]], [[30]]]
        assert scene.executor.jobs == [("ann", [0]), ("bob", [2, 1, 3])]

    play(script)


def test_no_call_waits_long_for_another_tenants_job(play, monkeypatch):
    async def script(scene):
        calls = [await scene.start(t, [[k]]) for k, t in enumerate(["bob", "bob", "ann"])]
        while len(scene.executor.jobs) < 2:
            await asyncio.sleep(0.001)
        assert 2 in scene.executor.jobs[1][1]
        await scene.finish(calls)

    monkeypatch.setattr("opwire_service.runtime.batcher._PATIENCE_SECONDS", 0.005)
    play(script)


def test_no_call_joins_the_queue_of_a_tenant_that_has_just_lost_its_turn(play):
    async def script(scene):
        calls = [await scene.start(t, [[k]]) for k, t in enumerate(["ann", "bob", "cy"])]
        answers = iter([True])
        scene.service.dispatcher.has_slot = lambda tenant: next(answers, False)
        assert await scene.finish(calls) == [[[0]], [[10]], [[20]]]
        assert scene.executor.jobs == [("ann", [0]), ("bob", [1]), ("cy", [2])]

    play(script)


def test_a_call_with_no_room_for_its_part_waits_as_it_would_alone(play, monkeypatch):
    def refuse(self, size):
        raise OverloadedError("other requests have taken the memory")

    async def script(scene):
        calls = [await scene.start("ann", [[k]]) for k in range(3)]
        assert await scene.finish(calls) == [[[0]], [[10]], [[20]]]
        assert [ids for _, ids in scene.executor.jobs] == [[0], [1, 2], [1], [2]]

    monkeypatch.setattr(Reservation, "acquire_reply", refuse)
    play(script)


def test_one_callers_bad_input_fails_no_other(play):
    async def script(scene):
        calls = [await scene.start("ann", [[k]]) for k in (1, 2, 500, 3)]
        *good, bad, last = await scene.finish(calls)
        assert [*good, last] == [[[10]], [[20]], [[30]]]
        assert isinstance(bad, InvalidArgumentError)
        assert scene.executor.jobs[1] == ("ann", [2, 500, 3])

    play(script)


@pytest.mark.parametrize("leaving", [[1], [2, 5], [1, 2, 3, 4], [0]])
def test_callers_leave_at_once_and_alone(play, leaving):
    """Call 0 runs by itself, 1 to 4 are one job, and 5 waits."""

    async def script(scene):
        calls = [await scene.start("bob", [[k]]) for k in range(6)]
        for k in leaving:
            calls[k].context.cancel(DeadlineExceededError("too late"))
            if k:
                assert isinstance(await calls[k], DeadlineExceededError)
        for k, result in enumerate(await scene.finish(calls)):
            assert (
                isinstance(result, DeadlineExceededError) if k in leaving else result == [[10 * k]]
            )

    play(script)


def dense():
    """Slow enough for calls to gather behind it."""
    graph, w = opwire.Graph(), np.random.default_rng(0).normal(size=(512, 512)) / 23
    y = graph.placeholder("x", [None, 512], "float64")
    for _ in range(8):
        y = ops.Tanh(y @ w).result
    graph.outputs = [y.named("y")]

    def expected(x):
        for _ in range(8):
            x = np.tanh(x @ w)
        return x

    return graph, expected


def test_a_server_joins_calls_from_every_route_and_tenant(team, name, tmp_path):
    (graph, expected), xs = dense(), np.random.default_rng(1).normal(size=(12, 1, 512))
    graph.save(path := tmp_path / "m.opwire")
    place = "--url", team.url, "--api-key", KEYS["ann"], "--name", name
    done = command_here("import", path, "--shared", "--max-batch", "8", *place)
    assert done.returncode == 0, done.stderr
    described = team.http.get(f"/v1/graphs/ann:{name}", headers=as_tenant("bob")).json()
    assert (described["shared"], described["max_batch"]) == (True, 8)

    def call(k):
        headers, data = as_tenant([*KEYS][k // 4]), xs[k].tolist()
        x = {"name": "x", "datatype": "FP64", "shape": [1, 512]}
        if k % 3 == 0:
            reply = team.post(f"graphs/ann:{name}/run", {"tensors": {"x": data}}, headers=headers)
            y, told = reply.json()["outputs"]["y"]["data"], reply.headers
        elif k % 3 == 1:
            body = {"inputs": [x | {"data": data}]}
            reply = team.http.post(f"/v2/models/ann:{name}/infer", json=body, headers=headers)
            y, told = reply.json()["outputs"][0]["data"], reply.headers
        else:
            message = pb.ModelInferRequest(
                model_name=f"ann:{name}", inputs=[x], raw_input_contents=[xs[k].tobytes()]
            )
            metadata = [("authorization", headers["Authorization"])]
            reply, rpc = stub.ModelInfer.with_call(message, 60, metadata)
            y, told = np.frombuffer(reply.raw_output_contents[0]), dict(rpc.initial_metadata())
        np.testing.assert_allclose(y, ys[k], atol=1e-12)
        return told["server-timing"].partition("compute;")[2].partition(",")[0]

    def has_joined_all_routes():
        """Calls that shared a job report the same time for it."""
        times = list(pool.map(call, range(12)))
        return {*times[0::3]} & {*times[1::3]} and {*times[1::3]} & {*times[2::3]}

    ys = expected(xs[:, 0])
    with grpc.insecure_channel(team.grpc_address) as channel, ThreadPoolExecutor(12) as pool:
        stub = GRPCInferenceServiceStub(channel)
        assert any(has_joined_all_routes() for _ in range(200))


def test_threads_of_an_embedded_client_are_joined_too(monkeypatch):
    (graph, expected), xs = dense(), np.random.default_rng(1).normal(size=(5, 1, 512))
    submit, rows, is_full = LocalExecutor.submit, [], threading.Event()

    def holding(self, jobs, *arguments):
        rows.append(len(jobs[0].inputs[0]))
        is_full.set() if rows[-1] == 4 else is_full.wait(60)
        return submit(self, jobs, *arguments)

    with embedded("cpu") as client, ThreadPoolExecutor(5) as pool:
        client.register(graph, "m", max_batch=4)
        monkeypatch.setattr(LocalExecutor, "submit", holding)
        ys = list(pool.map(lambda x: client.run("y", {"x": x}, graph="m"), xs))
    np.testing.assert_allclose(ys, expected(xs), atol=1e-12)
    assert rows == [1, 4]
    assert sum(y.flags.owndata for y in ys) >= 4
