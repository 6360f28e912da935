"""Registered graphs, as a client with no copy of them calls them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, NotFoundError
from tests.support.server import assert_problem, command_here


def affine(scale):
    """y = scale * x + scale, from weights that are large enough to be uploaded one by one."""
    graph = opwire.Graph()
    x = graph.placeholder("x", [None])
    w, b = (graph.variable(name, np.full(1024, scale, np.float32)) for name in "wb")
    graph.outputs = [((x * w[0]).named("scaled") + b[0]).named("y")]
    return graph


def test_a_client_runs_a_graph_by_name_with_its_own_tensors(any_client, name):
    client = any_client
    client.register(affine(2), name)
    assert client.run("y", {"x": np.float32([1, 2])}, graph=name).tolist() == [4, 6]
    (outputs,) = client.run(feeds={"x": [1, -np.inf]}, graph=name).items()
    assert (outputs[0], outputs[1].dtype, outputs[1].tolist()) == ("y", "float32", [4, -np.inf])

    feeds = {"x": client.put(np.float32([3]))}
    y, scaled = client.run(["y", "scaled"], feeds, graph=name, keep=["kept", None])
    assert (client.get("kept").tolist(), y.name, scaled.tolist()) == ([8], "kept", [6])
    assert client.get(client.run("y", {"x": y}, graph=name, keep=True)).tolist() == [18]
    assert any("y" in step.nodes for step in client.profile("y", feeds, graph=name).steps)

    for words, arguments in {
        "nothing named 'z'": {"fetches": "z", "feeds": feeds},
        "expected names": {"fetches": affine(1).outputs},
        "no variables to update": {"updates": {"w": 1}},
        "names of the outputs to keep": {"keep": True},
        "feed 'x': expected real numbers": {"feeds": {"x": [1j]}},
    }.items():
        with pytest.raises(InvalidArgumentError, match=words):
            client.run(**arguments, graph=name)
    client.unregister(name)
    with pytest.raises(NotFoundError, match=f"'default' has no graph named '{name}'"):
        client.run("y", feeds, graph=name)


def test_a_graph_outlives_its_client_and_callers_never_see_half_a_replacement(server, client, name):
    with opwire.Client(server.url) as author:
        author.register(affine(1), name)
    reply = server.post(f"graphs/{name}/run", {"tensors": {"x": [1]}})
    assert reply.json()["outputs"]["y"]["data"] == [2]

    with ThreadPoolExecutor(1) as pool:
        replaced = pool.submit(lambda: [client.register(affine(s), name) for s in (10, 1, 10)])
        seen = set()
        while not replaced.done():
            seen.add(client.run("y", {"x": [1]}, graph=name).item())
        replaced.result()
    assert seen <= {2, 20}
    assert client.run("y", {"x": [1]}, graph=name).item() == 20
    client.unregister(name)


def test_a_graph_reads_and_updates_its_own_workspace_and_the_request_its_callers(server, http):
    home, elsewhere = http.headers["Opwire-Workspace"], {"Opwire-Workspace": "~elsewhere"}
    http.put("tensors/n", json={"dtype": "int32", "data": 1})
    counter = {
        "placeholders": {"x": {"dtype": "int32", "shape": []}},
        "tensors": {"n": {"ref": "n"}},
        "ops": [{"name": "add", "tensors": ["n", "x"], "outputs": ["sum"]}],
        "keep": {"sum": "n"},
    }
    refused = http.put(f"graphs/count?workspace={home}", json=counter, headers=elsewhere)
    assert_problem(refused, 422, "invalid_argument", "capture")
    http.put("graphs/count", json=counter)
    http.put("tensors/n", json={"dtype": "int32", "data": 10}, headers=elsewhere)
    for targets in {}, {"keep": {"sum": "n"}}:
        feeds = {"tensors": {"x": {"ref": "n"}}} | targets
        http.post(f"graphs/count/run?workspace={home}", json=feeds, headers=elsewhere)
    assert http.get("tensors/n").json()["data"] == [11]
    assert http.get("tensors/n", headers=elsewhere).json()["data"] == [21]
    http.delete("workspace", headers=elsewhere)


def test_the_command_imports_a_saved_graph(server, http, tmp_path):
    affine(3).save(path := tmp_path / "m.opwire")
    place = "--url", server.url, "--workspace", http.headers["Opwire-Workspace"]
    done = command_here("import", path, "--output", "scaled", *place)
    assert "output scaled: float32[None]" in done.stdout, done.stderr
    reply = http.post("graphs/m/run", json={"tensors": {"x": [2]}})
    assert reply.json()["outputs"]["scaled"]["data"] == [6]
