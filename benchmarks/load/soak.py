"""Many clients send mixed work for a long time: no wrong result, no 500, and flat memory."""

import multiprocessing
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks.load.checks import Checks, load_average
from benchmarks.load.mix import SHARES, Caller
from benchmarks.load.server import KEYS, Gauges, Shared, shared
from benchmarks.report import Table, mib

CLIENTS, PROCESSES = 64, 4
PERIODS, WARM_UP_PERIODS, LOOKS_PER_PERIOD = 10, 2, 12
MOST_GROWTH = 1.1

Tally = Counter[tuple[str, str]]  # By the kind of work, and its error if it had one.


def soak(minutes: float) -> bool:
    spawn = multiprocessing.get_context("spawn")
    with shared() as server, ProcessPoolExecutor(PROCESSES, spawn) as pool:
        end = time.monotonic() + 60 * minutes
        tallies = pool.map(partial(_callers, server.url, end), range(PROCESSES))
        sizes = _watch(server, end, minutes)
        tally, last = sum(tallies, Tally()), server.drained()

    checks = Checks("Soak: results", "What", "Measured", "Target")
    for name in (work.__name__ for work in SHARES):
        errors = {error: n for (kind, error), n in tally.items() if kind == name and error}
        measured = f"{tally[name, '']:,} right, {errors or 'none'} wrong"
        checks.add(tally[name, ""] > 0 and not errors, name, measured, "none wrong")
    statuses = ", ".join(f"{n:,} of {status}" for status, n in sorted(last.statuses.items()))
    checks.add(not last.statuses[500], f"{last.statuses.total():,} requests", statuses, "no 500")
    warm, final = sizes[WARM_UP_PERIODS], sizes[-1]
    checks.add(
        final <= MOST_GROWTH * warm,
        "Resident set less the pool, after warm-up and at the end",
        f"{mib(warm)} and {mib(final)} MiB",
        f"at most {MOST_GROWTH - 1:.0%} more",
    )
    left = f"{last.live}, {last.resident} and {last.queued}"
    what = "Live bytes, resident bytes and queue depth afterwards"
    checks.add(last.is_idle and not last.resident, what, left, "0")
    return checks.all_met


def _watch(server: Shared, end: float, minutes: float) -> list[float]:
    """Each period's median of the resident set, less the pool."""
    columns = (
        "Minute",
        "Requests so far",
        "Resident set",
        "Pooled",
        "Set less pool",
        "Files",
        "Load",
    )
    table = Table(f"Soak: {CLIENTS} clients, {len(KEYS)} tenants (medians, in MiB)", *columns)
    sizes, step = [], 60 * minutes / PERIODS / LOOKS_PER_PERIOD
    looks: list[Gauges] = []
    for left in reversed(range(PERIODS * LOOKS_PER_PERIOD)):
        time.sleep(max(0, end - (left + 0.5) * step - time.monotonic()))
        looks.append(server.gauges())
        if len(looks) == LOOKS_PER_PERIOD:
            rows = [(look.rss, look.pooled, look.unpooled) for look in looks]
            medians, last = list(map(median, zip(*rows, strict=True))), looks[-1]
            sizes.append(medians[-1])
            minute, requests = f"{len(sizes) * minutes / PERIODS:g}", f"{last.statuses.total():,}"
            table.add(minute, requests, *map(mib, medians), str(last.files), load_average())
            looks.clear()
    return sizes


def _callers(url: str, end: float, first: int) -> Tally:
    seeds = range(first, CLIENTS, PROCESSES)
    with ThreadPoolExecutor(len(seeds)) as threads:
        return sum(threads.map(partial(_call, url, end), seeds), Tally())


def _call(url: str, end: float, seed: int) -> Tally:
    tally = Tally()
    with ExitStack() as stack:
        caller = Caller(url, KEYS[seed * len(KEYS) // CLIENTS], seed, stack)
        while time.monotonic() < end:
            work, error = caller.random.choice(list(SHARES), p=list(SHARES.values())), ""
            try:
                work(caller)
            except Exception as failure:
                error = repr(failure)[:200]
            tally[work.__name__, error] += 1
    return tally
