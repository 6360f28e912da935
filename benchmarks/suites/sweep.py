"""Every op at 2^20 elements, beside its plain spelling in NumPy or SciPy."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.report import Score, Table, ms, times
from benchmarks.suites import Options
from benchmarks.sweep import pairs
from benchmarks.timing import interleave, turn
from opwire import ops
from opwire_service import embedded

SIDE = 1024
MOST_ROUNDS = 3
TURN_SECONDS = 0.02
SLOW_SECONDS = 0.25  # One call this long is steady enough.
LIMIT = 2
# Below this, the plain spelling makes a view or reads a shape, and a ratio says nothing.
NO_WORK_SECONDS = 25e-6


def sweep(options: Options) -> list[Score]:
    slow = f"Ops that take over {times(LIMIT)} as long, net of an empty request"
    title = "Every op" if options.only.pattern else slow
    table = Table(title, "Op", "opwire", "Plain", "Time over plain", "Less an empty request")
    ratios, net_ratios, idle = [], [], []
    with embedded("cpu") as client, np.errstate(all="ignore"):
        (empty,) = _race(options.rounds, partial(client.execute, ops.Negative(np.ones(1))))
        for pair in pairs(SIDE, "float32"):
            family = pair.op.family.rpartition(".")[2]
            if not options.wants(f"{family}:{pair.op.op_name}"):
                continue
            calls = partial(client.execute, pair.op), pair.run_plain
            ours, plain = _race(min(options.rounds, MOST_ROUNDS), *calls)
            if plain < NO_WORK_SECONDS:
                idle.append(ours)
                continue
            ratios.append(ours / plain)
            net_ratios.append((ours - empty) / plain)
            if options.only.pattern or net_ratios[-1] > LIMIT:
                cells = ms(ours), ms(plain), times(ratios[-1]), times(net_ratios[-1])
                table.add(pair.op.op_name, *cells)
    if ratios:
        within, net_within = (sum(r <= LIMIT for r in each) for each in (ratios, net_ratios))
        print(f"\nLess the {ms(empty)} ms that a request for one element takes, {net_within} of")
        print(f"{len(ratios)} rows are within {times(LIMIT)} of the plain spelling's time, and the")
        print(f"median is {times(median(net_ratios))}. With it, {within} are.")
    if idle:
        print(f"In {len(idle)} more, NumPy only makes a view or reads a shape; our median is")
        print(f"{ms(median(idle))} ms, and our slowest {ms(max(idle))} ms.")
    return []


def _race(rounds: int, *calls: Callable[[], Any]) -> list[float]:
    turns = {call: partial(turn, call, TURN_SECONDS) for call in calls}
    if (first := turns[calls[0]]()) > SLOW_SECONDS and (again := turns[calls[0]]()) > first / 2:
        return [again, *[turns[call]() for call in calls[1:]]]  # So it was not compiling.
    return list(interleave(turns, rounds).values())
