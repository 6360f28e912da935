"""How the time to build, differentiate and first run a graph grows with its size."""

import copy
import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import opwire
from benchmarks import chains
from benchmarks.report import Table, ms, times
from benchmarks.servers import launch
from benchmarks.servers.launch import Server
from benchmarks.suites import Options
from benchmarks.suites.scaling import GROWTH
from benchmarks.timing import check
from opwire import ops

WARM_UP, SMALL, LARGE = 10, 1000, 1000 * GROWTH
TITLE = f"A graph of {SMALL:,} ops, and of {LARGE:,}"
STAGES = ("Building", "Differentiating", "The first run")
COMPLEX_STEP = 1e-30


def report(options: Options) -> None:
    if not options.wants(TITLE):
        return
    with launch.opwire() as server:
        _stages(server, WARM_UP)
        rounds = [[_stages(server, size) for size in (SMALL, LARGE)] for _ in range(options.rounds)]
    (*small, small_copy), (*large, large_copy) = np.median(rounds, axis=0)
    table = Table(TITLE, "Stage", "ms before", "ms after", "Growth", "A plain copy's growth")
    for stage, before, after in zip(STAGES, small, large, strict=True):
        growths = after / before, large_copy / small_copy
        table.add(stage, ms(before), ms(after), *map(times, growths))


def _stages(server: Server, size: int) -> list[float]:
    """The seconds of each stage for a new graph in a new workspace, and then of a plain copy."""
    data, seconds = np.linspace(0.1, 0.9, 16), []
    gc.collect()  # Or this graph would pay for freeing the last.
    with _timed(seconds):
        graph = opwire.Graph()
        x = graph.placeholder("x", data.shape, data.dtype)
        y = chains.mixed(x, size)
    with _timed(seconds):
        (dx,) = graph.gradients(ops.Sum(y).result, [x])
    with opwire.Client(server.url) as client, _timed(seconds):
        results = client.run([y, dx], {x: data})
    server.process.settle()

    # f(x + ih) = f(x) + ih f'(x) for a tiny h, which gets NumPy to differentiate.
    expected = chains.mixed(data + COMPLEX_STEP * 1j, size)
    check(TITLE, results, (expected.real, expected.imag / COMPLEX_STEP))

    # This is linear, so what it loses to the cache and the collector is no fault of a graph's.
    nodes = [{"name": "exp", "tensors": [str(k)], "outputs": [str(k + 1)]} for k in range(size)]
    with _timed(seconds):
        copy.deepcopy(nodes)
    return seconds


@contextmanager
def _timed(seconds: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds.append(time.perf_counter() - start)
