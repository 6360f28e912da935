"""Saved graphs."""

import json
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import opwire
from opwire import Graph, InvalidArgumentError, ops
from tests.support.case import f32
from tests.support.wire import COMPLEXES, DTYPES, assert_same_bits

# Every release must open each of these, so none may ever be changed or removed.
SAMPLE = Path(__file__).with_name("samples") / "version-1.opwire"


def test_the_first_formats_sample_opens_and_trains(engine):
    graph = Graph.load(SAMPLE)
    assert [(v.name, v.kind) for v in graph][:4] == [
        ("x", "placeholder"),
        ("w", "variable"),
        ("größe/b", "variable"),
        ("mask", "constant"),
    ]
    # With w = [[1, 2], [3, 4]] and b = [0.5, -8], x @ w + b is [4.5, -2], and the mask drops -2.
    feeds = {"x": [[1, 1]]}
    loss, dw, tail = engine.run(["loss", "dw", "tail"], feeds, {"w": "new_w"}, graph=graph)
    assert (loss, dw.tolist(), tail.tolist()) == (20.25, [[9, 0], [9, 0]], [[-2, 4]])
    assert engine.run("w", graph=graph).tolist() == [[-3.5, 2], [-1.5, 4]]
    assert graph["größe/b"].dtype == ml_dtypes.bfloat16


def test_a_file_has_the_variables_current_values(any_client, portable, tmp_path):
    graph = Graph()
    a, b = graph.variable("a", any_client.put(f32(1, 2))), graph.variable("b", 10)
    ops.Sum(a * b, axis=graph.placeholder("axis", (1,), "int32")).result.named("total")
    any_client.run(updates={a: a + 1, b: b * 2})
    graph.save(tmp_path / "model")
    loaded = Graph.load(str(tmp_path / "model"))
    assert sorted(str(loaded).splitlines()) == sorted(str(graph).splitlines())
    assert portable.run("total", {"axis": [0]}, graph=loaded) == 100


def test_every_dtype_and_odd_arg_survives(portable, tmp_path):
    graph = Graph()
    arrays = [np.arange(6).reshape(2, 3).astype(dtype).T for dtype in DTYPES]
    arrays += [np.array([1 + 2j, -0.5j], dtype) for dtype in COMPLEXES]
    arrays += [np.zeros((0, 2)), np.array(-0.0), f32(np.nan, np.inf)]
    names = [graph.constant(f"c{k}", array).name for k, array in enumerate(arrays)]
    ops.ScalarReverseSubtraction(graph[names[-1]], -np.inf).result.named("NaN")
    (-graph["NaN"]).named("last")
    graph.save(tmp_path / "model")
    outputs = portable.run([*names, "last"], graph=Graph.load(tmp_path / "model"))
    for got, want in zip(outputs, [*arrays, f32(np.nan, np.inf)], strict=True):
        assert_same_bits(got, want)


def test_a_save_that_fails_leaves_the_old_file(server, tmp_path):
    graph, path = Graph(), tmp_path / "model"
    n = graph.variable("n", 1)
    graph.save(path)
    before = path.read_bytes()
    with opwire.Client(server.url) as client:
        client.run(updates={n: n + 1})
        client.delete_workspace()
        with pytest.raises(opwire.NotFoundError, match="variable 'n': "):
            graph.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    with pytest.raises(FileNotFoundError, match="nowhere/model"):
        Graph().save(tmp_path / "nowhere/model")


def test_damage_anywhere_is_an_error_or_harmless(tmp_path):
    whole, path, expected = SAMPLE.read_bytes(), tmp_path / "model", Graph.load(SAMPLE)
    flipped = [
        whole[:k] + bytes([whole[k] ^ 0x55]) + whole[k + 1 :] for k in range(0, len(whole), 3)
    ]
    messages = []
    for damaged in [*flipped, *[whole[:k] for k in range(0, len(whole), 97)]]:
        path.write_bytes(damaged)
        try:
            loaded = Graph.load(path)
        except InvalidArgumentError as error:
            messages.append(str(error))
        else:
            assert str(loaded) == str(expected)
            assert loaded["w"].value.tolist() == [[1, 2], [3, 4]]
    assert len(messages) > len(flipped) / 2
    assert all(message.startswith(f"{path}: ") for message in messages)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "version 1, got 2; upgrade opwire"),
        ({"format": "other"}, "another kind of zip"),
        ({"variables": ["loss"]}, "variables: expected the names of tensors"),
        ({"tensors": {"w": {"dtype": "int8", "shape": [1], "member": "tensors/0"}}}, "1 bytes"),
    ],
)
def test_a_file_that_is_not_ours_to_read_says_why(tmp_path, change, words):
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(tmp_path / "model", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | change) if name == "graph.json" else content
            )
    with pytest.raises(InvalidArgumentError, match=words):
        Graph.load(tmp_path / "model")


def test_a_loaded_variable_that_serves_as_an_axis_still_varies(portable, tmp_path):
    graph = Graph()
    axis = graph.variable("axis", [0], "int64")
    ops.Sum(graph.constant("x", [[1, 2], [3, 4]]), axis=axis).result.named("y")
    graph.save(tmp_path / "model")
    loaded = Graph.load(tmp_path / "model")
    assert portable.run("y", updates={"axis": [1]}, graph=loaded).tolist() == [4, 6]
    assert portable.run("y", graph=loaded).tolist() == [3, 7]


def test_a_first_update_whose_replies_were_all_lost_is_still_saved(relay, tmp_path):
    n = Graph().variable("n", 1)
    with opwire.Client(relay.url, retry_seconds=0) as client:
        relay.spoils = lambda seen: seen.path.endswith("/run")
        with pytest.raises(opwire.UnavailableError):
            client.run(updates={n: n + 1})
        n.graph.save(tmp_path / "model")
    assert Graph.load(tmp_path / "model")["n"].value == 2
