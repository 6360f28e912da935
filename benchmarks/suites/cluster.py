"""What a second worker adds, and what a cluster costs a call."""

import os
from contextlib import ExitStack
from functools import partial
from itertools import product

import numpy as np
from scipy import special

import opwire
from benchmarks.report import Score, Table, ms, times
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.timing import Call, check, interleave
from benchmarks.workloads import Uniform
from opwire import ops

THROUGHPUT, TARGET = "Two one-core workers, betainc", 1.6
# Large parameters make the continued fraction long, so that a task takes over half a second.
A, B, NEAR_THE_MEAN, TASKS = 4000.5, 3000.5, Uniform((2**24,), 0.565, 0.578), 2


def cluster(options: Options) -> list[Score]:
    scores = _throughput(options) if options.wants(THROUGHPUT) else []
    if options.wants("cluster's time per call"):
        _time_per_call(options)
    return scores


def _throughput(options: Options) -> list[Score]:
    """Each task has a resident of its own, and leaves its result on its worker.

    The same work without a cluster shows what the machine's second core is worth.
    """
    x = NEAR_THE_MEAN.draw(np.random.default_rng(0), "float64")
    cores = sorted(os.sched_getaffinity(0))
    turns = {}
    with ExitStack() as stack:
        for is_cluster, count in product((True, False), (1, 2)):
            flags = ("--cluster", str(count)) if is_cluster else ()
            server = stack.enter_context(launch.opwire(*flags, cores=cores[:count]))
            client = stack.enter_context(opwire.Client(server.url))
            work = [ops.BetaInc(A, B, client.put(x)) for _ in range(TASKS)]
            run = partial(client.execute_many, work, keep=True)
            check(THROUGHPUT, run()[-1].numpy()[:1000], special.betainc(A, B, x[:1000]))
            turns[is_cluster, count] = partial(server.turn, run)
        one, two, one_core, two_cores = interleave(turns, options.rounds).values()
    score = Score(THROUGHPUT, "one worker", one / two, TARGET)
    title = f"{TASKS} betainc tasks of {x.size:,} points"
    table = Table(title, "Server", "One core", "Two cores", "Throughput", "Target", "Met")
    table.add("A worker for each core", ms(one), ms(two), *score.cells())
    table.add("One process", ms(one_core), ms(two_cores), times(one_core / two_cores), "", "")
    return [score]


def _time_per_call(options: Options) -> None:
    kinds = {
        "One process": (),
        "Two workers": ("--cluster", "2"),
        "Two copies": ("--cluster", "2", "--copies", "2"),
    }
    table = Table("A cluster's time per call", "Call", *kinds)
    with ExitStack() as stack:
        servers = [stack.enter_context(launch.opwire(*flags)) for flags in kinds.values()]
        clients = [stack.enter_context(opwire.Client(server.url)) for server in servers]
        for row, make in _CALLS.items():
            calls = list(map(make, clients))
            turns = {k: partial(servers[k].turn, call) for k, call in enumerate(calls)}
            table.add(row, *map(ms, interleave(turns, options.rounds).values()))
        spent = _cpu_seconds(servers[1], _CALLS["A tiny op"](clients[1]))
        written = _cpu_seconds(servers[2], _CALLS["A tiny update"](clients[2]))
    table = Table("A cluster's CPU time per call", "Call", *spent)
    table.add("A tiny op", *map(ms, spent.values()))
    table.add("A tiny update, two copies", *map(ms, written.values()))


def _cpu_seconds(server: launch.Server, call: Call, calls: int = 2000) -> dict[str, float]:
    def totals() -> dict[str, float]:
        return {role: sum(sum(p.cpu_times()[:2]) for p in own) for role, own in roles.items()}

    roles = server.roles()
    before = totals()
    for _ in range(calls):
        call()
    return {role: (total - before[role]) / calls for role, total in totals().items()}


def _update(client: opwire.Client) -> partial[object]:
    w = client.put(np.ones(4))
    return partial(client.execute, ops.ScalarReverseSubtraction(w, 1, out=w))


_CALLS = {
    "A tiny op": lambda client: partial(
        client.execute, ops.ScalarReverseSubtraction(np.ones(4), 1)
    ),
    "A tiny update": _update,
    "Upload 64 MiB": lambda client: partial(client.put, np.ones(2**23), "large"),
    "Download 64 MiB": lambda client: client.put(np.ones(2**23)).numpy,
}
