"""`client.profile`: time and memory by the user's own nodes."""

import json
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.backend import Backend
from tests.support.backends import OPENERS, client_on


def layer():
    """Its product takes 64 * 32 * 4 bytes."""
    graph = opwire.Graph()
    x = graph.placeholder("x", (None, 16), "float32")
    product = (x @ graph.constant("w", np.ones((16, 32), "float32"))).named("product")
    totals = ops.CumSum(product.T.named("turned"), axis=0).result.named("totals")
    return totals, {x: np.ones((64, 16), "float32")}


def test_every_client_gets_time_and_memory_by_node(any_client):
    profile = any_client.profile(*layer())
    steps = [(s.nodes, s.ops, s.allocated_bytes, s.live_bytes) for s in profile.steps]
    assert steps == [
        (("product",), ("matmul",), 8192, 8192),
        (("turned",), ("permute",), 0, 8192),
        (("totals",), ("cumsum",), 8192, 16384),
    ]
    assert all(step.seconds > 0 for step in profile.steps)
    assert profile.peak_bytes == 16384 <= profile.admitted_bytes
    header, *rows, summary = str(profile).splitlines()
    assert header.split() == ["Node", "Ops", "ms", "Share", "Allocated"]
    assert [row.split()[0] for row in rows] == [row.nodes[0] for row in profile.rows]
    assert "in 3 steps" in summary
    assert profile.table(1).splitlines()[2].startswith("(2 more)")


@pytest.mark.one_process
def test_fused_nodes_loops_and_sizes_from_data_are_named():
    graph = opwire.Graph()
    x = graph.placeholder("x", (None, 64), "float32")
    product = (x @ graph.constant("w", np.eye(64, dtype="float32"))).named("product")
    y = ops.Tanh((product + 1).named("shifted")).result.named("squashed")
    (count,) = opwire.while_loop(lambda n: n < 1000, lambda n: (n * 2,), (y[0, 0].named("first"),))
    distinct = ops.Unique(y[0].named("row")).results[0].named("distinct")
    with client_on(OPENERS["cpu"]()) as client:
        profile = client.profile(
            [count.named("loop"), distinct], {x: np.ones((256, 64), "float32")}
        )
    names = {name for row in profile.rows for name in row.nodes}
    assert names == {"product", "shifted", "squashed", "first", "loop", "row", "distinct"}
    assert len(profile.steps) < 9


@pytest.mark.one_process
def test_it_waits_for_the_device_after_each_step():
    class Queueing(Backend):
        """Like a GPU, it does a step's work when it is waited for."""

        queued = 0

        def bind(self, call):
            run, scratch = super().bind(call)

            def queue(*inputs):
                self.queued += 0.01
                return run(*inputs)

            return queue, scratch

        def finish(self):
            time.sleep(self.queued)
            self.queued = 0

    with client_on(Queueing()) as client:
        profile = client.profile(*layer(), warm_up=0)
    assert min(step.seconds for step in profile.steps) >= 0.01


@pytest.mark.one_process
def test_the_trace_is_json_in_which_names_stay_text(portable, tmp_path):
    y, feeds = layer()
    name = '"},</script>{0}'
    profile = portable.profile((-y).named(name), feeds)
    profile.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [event["name"] for event in slices] == ["product", "turned", "totals", name]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(slices))
    assert sum(event["dur"] for event in slices) == pytest.approx(1e6 * profile.seconds, abs=0.1)
    assert max(e["args"]["bytes"] for e in events if e["ph"] == "C") == profile.peak_bytes
    assert name in str(profile)

    noisy = replace(profile, steps=[profile.steps[0]._replace(nodes=("a\n\x1b[2J",))])
    assert str(noisy).splitlines()[1].startswith(r"'a\n\x1b[2J'")


def test_a_run_by_http_gives_its_profile_when_asked(http):
    ops = [{"name": "neg", "tensors": ["x"], "outputs": ["y"]}]
    run = {"tensors": {"x": [1, 2]}, "ops": ops, "fetch": ["y"]}
    assert "profile" not in http.post("run", json=run).json()
    answer = http.post("run", json=run | {"profile": True}).json()
    assert answer["outputs"]["y"]["data"] == [-1, -2]
    (step,) = answer["profile"]["steps"]
    assert (step["nodes"], step["allocated_bytes"]) == ([{"name": "y", "op": "neg"}], 16)
