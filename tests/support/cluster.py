"""Clusters of real processes: local ones, and ones put together from their parts."""

import atexit
import os
import shutil
import signal
import sys
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil

import opwire
from opwire import ops
from tests.support.scheduling import until
from tests.support.server import ROOT, running, serving


@cache
def keys_folder():
    """The keys of every cluster that this process puts together from its parts."""
    from opwire_service.cluster.keys import ClusterKeys

    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    ClusterKeys.make().write(folder)
    return folder


def gateway_of(address, *flags, **options):
    return serving("--cluster", address, "--cluster-keys", keys_folder(), *flags, **options)


def workers_of(server):
    return server.http.get("/v1/info").json()["workers"]


def processes_of(server):
    """A local cluster's scheduler and workers, which run in the gateway's own folder."""
    folder = psutil.Process(server.process.pid).cwd()
    found = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == folder]
    return [process for process in found if process.pid != server.process.pid]


def held(server):
    """Each worker's bytes, the least first."""
    return sorted(worker["resident_bytes"] for worker in workers_of(server))


def fullest(server):
    return max(workers_of(server), key=lambda worker: worker["resident_bytes"])


def until_workers_are(server, count, without=None):
    def are_there():
        pids = [worker["pid"] for worker in workers_of(server)]
        return len(pids) == count and without not in pids

    until(are_there)


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def member(*words, env=None, **options):
    """Start a scheduler, a worker or a gateway that has the keys in `keys_folder()`."""
    env = {"OPWIRE_CLUSTER_KEYS": str(keys_folder())} | (env or {})
    return running(*words, env=env, cwd=ROOT, **options)


@contextmanager
def scheduling(*flags, **options):
    """A scheduler, and its address."""
    with member("scheduler", "--port", "0", *flags, **options) as scheduler:
        yield scheduler, scheduler.wait_for(r"(?m)^(tls://.*)\n")[1]


@contextmanager
def one_worker(**options):
    """A scheduler and a worker, which start sooner than those of `--cluster 1`.

    Gives the flags with which a gateway joins them.
    """
    with scheduling() as (_, address), member("worker", address, **options):
        yield "--cluster", address, "--cluster-keys", keys_folder()


def after(code):
    """The `program` that runs some code in a new interpreter, and then the command."""
    return sys.executable, "-c", f"{code}\nfrom opwire_service.__main__ import main; main()"


def train(client, steps, before_step=lambda step: None):
    """Fit two layers by gradient descent, and give their weights."""
    rng, graph = np.random.default_rng(0), opwire.Graph()
    x = graph.placeholder("x", (None, 16), "float32")
    first = graph.variable("first", rng.normal(0, 0.3, (16, 32)).astype("float32"))
    second = graph.variable("second", rng.normal(0, 0.3, (32, 1)).astype("float32"))
    loss = ((ops.Tanh(x @ first).result @ second - x[:, :1] * x[:, 1:2]) ** 2).mean()
    weights = [first, second]
    slopes = graph.gradients(loss, weights)
    updates = {weight: weight - 0.05 * slope for weight, slope in zip(weights, slopes, strict=True)}
    for step in range(steps):
        before_step(step)
        client.run([loss], {x: rng.normal(size=(64, 16)).astype("float32")}, updates=updates)
    return [weight.tobytes() for weight in client.run(weights)]
