"""Arrays among NumPy's, handles, graphs, clients and processes, and the namespace itself."""

import asyncio
import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import pytest

import opwire
import opwire.array as xp
from opwire import ops
from opwire.array import _stub
from opwire.clients import workspace
from tests.support.generated import assert_is_current
from tests.support.server import environment

DATA = np.arange(600.0).reshape(3, 200)
sizes = pytest.mark.parametrize("data", [DATA, DATA[:, :2]], ids=["resident", "small"])


@pytest.mark.parametrize("name", _stub.sources())
def test_the_stub_page_is_current(name):
    assert_is_current(Path(xp.__file__).with_name(name), _stub.sources()[name])


def test_the_namespace_describes_itself(client):
    x, info = xp.asarray(1, device=client), xp.__array_namespace_info__()
    assert x.__array_namespace__(api_version=xp.__array_api_version__) is xp
    assert (x.device, x.dtype, xp.__array_api_version__) == (client, xp.int64, "2025.12")
    assert [*info.dtypes(kind=("bool", "real floating"))] == ["bool", "float32", "float64"]
    with xp.default_device(client):
        assert (info.default_device(), info.devices()) == (client, (client,))
    for name in "fft", "linalg", "random", "special":
        assert import_module(f"opwire.array.{name}") is getattr(xp, name)
    with pytest.raises(ValueError, match="among"):
        x.__array_namespace__(api_version="2020.01")


@sizes
@pytest.mark.parametrize("kind", ["client", "portable"])
def test_numpy_data_is_taken_as_it_is_and_given_back_as_a_copy(request, kind, data):
    client = request.getfixturevalue(kind)
    mine = data.copy()
    x = xp.asarray(mine, device=client)
    results = [x + mine, mine + x, xp.add(mine, x), xp.from_dlpack(mine, device=client) * 2]
    mine[:] = -1
    for y in results:
        np.asarray(y)[:] = -1
        np.from_dlpack(y, device="cpu")[:] = -1
        assert type(y) is xp.Array
        np.testing.assert_array_equal(y, 2 * data)
    mine += x
    np.testing.assert_array_equal(mine, data - 1, strict=True)


@pytest.mark.parametrize(
    "expression",
    [
        "x.sum(0)",
        "x.mean(axis=1, keepdims=True)",
        "x.std(ddof=1) + x.var(1)",
        "x.argmax(1) + x.min()",
        "x.clip(3, 9).cumsum(1)",
        "x.reshape(-1, 3).transpose(1, 0).astype('float32')",
        "(x > 3).any(1) & (x > 3).all()",
        "x.dot(x.T)",
        "np.sum(x, axis=0) + np.mean(x) + np.sqrt(x)",
        "np.float32(2) * x.astype('int16') + [[1], [2], [3]]",
        "x.astype('int32') * 0.5 + (x % 200).astype('uint8').sum()",
        "xp.stack([x[0], np.ones(200)]) + xp.zeros((x[0, 2].astype(int), np.int64(1)))",
        "xp.asarray([x[0, 1], 2.5])",
        "[len(x), x.size, 7 in x, [3, 4][x.astype(int)[0, 1]], complex(x[0, 2]), x[1, 1].item()]",
        "[float(row[0]) for row in x] + [{1: 5}[x[0, 1]]]",
        "x.take([2, 0], 1).repeat(2, axis=0).diagonal() + x.trace() + divmod(x, 7)[1][0, :2]",
    ],
)
def test_methods_and_mixed_operands_agree_with_numpy(portable, expression):
    expected = eval(expression, {"np": np, "xp": np, "x": DATA})
    with xp.default_device(portable):
        got = eval(expression, {"np": np, "xp": xp, "x": xp.asarray(DATA)})
    np.testing.assert_allclose(np.asarray(got), np.asarray(expected), strict=True)


def test_printing_is_numpys(portable):
    large = np.arange(10**6).reshape(1000, 1000)
    assert str(xp.asarray(large, device=portable)) == str(large)
    x = xp.asarray([1.5, 2], device=portable)
    assert (repr(x), f"{x[0]} {x[1]:.2f}") == ("Array([1.5, 2. ], dtype=float64)", "1.5 2.00")


def test_a_handle_has_operators_and_is_taken_as_it_is(client):
    handle = client.put(DATA, "taken")
    results = [handle * 2, 2 * handle, xp.add(handle, handle), xp.asarray(handle) * 2]
    row = handle[1, :3]
    client.execute(ops.Negative(handle, out=handle))
    for y in results:
        np.testing.assert_array_equal(y, 2 * DATA)
    assert row.tolist() == [200, 201, 202]
    assert (np.sum(handle), type(np.abs(handle)), type(handle < 0)) == (-179700, *[np.ndarray] * 2)
    one = opwire.Graph().constant("one", 1)
    assert client.run(handle + one)[0, 1] == client.run(xp.asarray(handle) + one)[0, 1] == 0
    client.delete(handle)


@sizes
def test_clients_and_graphs_take_arrays_and_never_write_to_them(client, data):
    x, graph = xp.asarray(data, device=client) + 1, opwire.Graph()
    fed, weight = graph.placeholder("x", data.shape, "float64"), graph.variable("w", x)
    client.run(updates={weight: weight * 0})
    client.execute(ops.Negative(x, out=client.put(x)))
    for got in client.get(x), client.run(fed + weight, {fed: x}), client.execute(ops.Abs(x)):
        np.testing.assert_array_equal(got, data + 1)


ELSEWHERE = """if True:
    import os, sys, opwire, opwire.array as xp

    with opwire.Client(os.environ["OPWIRE_URL"], workspace="named-arrays") as client:
        print(float(xp.sum(xp.asarray(client.tensor("x")))))
        client.delete_workspace()

    x = xp.asarray([1.0] * 1000)
    pending = x + 1
    assert float(xp.sum(x)) == 1000
    pending += 1
    waiting, go = os.pipe()
    if not (pid := os.fork()):
        os.read(waiting, 1)
        os._exit(0 if (float(xp.sum(pending)), float(xp.sum(x))) == (3000, 1000) else 1)
    client = x.device
    del x, pending
    client.close()
    os.write(go, b"!")
    print(os.waitpid(pid, 0)[1])
"""


def test_another_process_finds_a_named_array_and_a_fork_outlives_its_parents_arrays(server):
    with opwire.Client(server.url, workspace="named-arrays") as client:
        client.put(xp.asarray(DATA, device=client) * 2, "x")
    words = sys.executable, "-W", "ignore", "-c", ELSEWHERE
    printed = subprocess.check_output(words, env=environment(OPWIRE_URL=server.url), timeout=120)
    assert printed.split() == [b"359400.0", b"0"]


@sizes
def test_misuse_gives_errors_that_say_what_to_do(server, client, data, monkeypatch):
    with opwire.Client(server.url) as other:
        x, y = xp.asarray(data, device=client), xp.asarray(data, device=other)
        with pytest.raises(ValueError, match="to_device"):
            x + y
        np.testing.assert_array_equal(x + y.to_device(client), 2 * data)
        assert xp.zeros_like(y, device=client).device is client
        with pytest.raises(TypeError, match=r"pickle np.asarray\(x\)"):
            pickle.dumps(x)
        twin = copy.deepcopy({"x": x, "device": client})
        twin["x"] += 1
        assert (twin["device"], float(x[0, 0]), float(twin["x"][0, 0])) == (client, 0, 1)
    for use in np.asarray, xp.exp, xp.eval, x.__add__:
        with pytest.raises(opwire.GoneError, match="before closing it"):
            use(y)
    monkeypatch.delenv("OPWIRE_URL", raising=False)
    with opwire.Client(server.url) as other:
        xp.zeros(3, device=other)
    with pytest.raises(ValueError, match="OPWIRE_URL"):
        xp.zeros(3)


def test_a_new_array_goes_to_no_client_that_is_in_doubt(server, monkeypatch):
    def in_a_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(xp.zeros, 3).result()

    monkeypatch.delenv("OPWIRE_URL", raising=False)
    monkeypatch.setattr(workspace, "_workspaces", WeakValueDictionary())  # Hides the fixtures'.
    with opwire.Client(server.url) as first:
        assert xp.zeros(3, device=first).device is in_a_thread().device is first
        with opwire.Client(server.url) as second:
            for make in xp.asarray, opwire.jit(xp.exp):
                with pytest.raises(ValueError, match="several clients"):
                    make(DATA)
            with xp.default_device(second):
                assert in_a_thread().device is second
                with xp.default_device(first), pytest.raises(ValueError, match="several clients"):
                    in_a_thread()
        assert xp.zeros(3).device is first


def test_an_async_client_is_no_device(server):
    async def use():
        async with opwire.AsyncClient(server.url) as client:
            handle = await client.put(DATA)
            for misuse in lambda: xp.asarray(DATA, device=client), lambda: handle * 2:
                with pytest.raises(ValueError, match="to_thread"):
                    misuse()

    asyncio.run(use())
