"""A long chain of updates on a cluster with two copies, which must leave its memory flat."""

import numpy as np

import opwire
from benchmarks.load.checks import Checks
from benchmarks.report import mib
from benchmarks.servers import launch
from opwire import ops

# Each process grows once by 1.8 MiB, after 6,000 to 10,000 steps. That fits Python's
# table of interned strings, which is rebuilt as keys come and go.
WARM_UP, STEPS = 15_000, 10_000
MOST_GROWTH = 1 << 20  # Bytes. A record of each task would take kilobytes a step.


def training() -> bool:
    rng, graph = np.random.default_rng(0), opwire.Graph()
    x = graph.placeholder("x", (64, 16), "float64")
    # Computed on the cluster: a chain that starts from uploaded data can hide its lineage.
    with (
        launch.opwire("--cluster", "3", "--copies", "2") as server,
        opwire.Client(server.url) as client,
    ):
        w = graph.variable("w", client.execute(ops.Tanh(rng.normal(size=(16, 16))), keep=True))
        loss = ((x @ w - x) ** 2).mean()
        updates = {w: w - 0.1 * graph.gradients(loss, [w])[0]}
        roles, samples = server.roles(), []
        for step in range(WARM_UP + STEPS + 1):
            last = client.run(loss, {x: rng.normal(size=(64, 16))}, updates=updates)
            if step in (WARM_UP, WARM_UP + STEPS):
                samples.append({r: [p.memory_info().rss for p in own] for r, own in roles.items()})

    checks = Checks(f"{STEPS:,} training steps on a cluster", "Process", "MiB before", "MiB after")
    before, after = samples
    for role in roles:
        for first, second in zip(before[role], after[role], strict=True):
            checks.add(second - first <= MOST_GROWTH, role, mib(first), mib(second))
    checks.add(last < 1e-12, "The loss", "", f"{last:.1e}")
    return checks.all_met
