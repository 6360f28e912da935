"""Every op at 2^20 elements, beside its plain spelling in NumPy or SciPy."""

from functools import partial
from statistics import median

import numpy as np

from benchmarks.report import Score, Table, ms, times
from benchmarks.suites import Options
from benchmarks.sweep import pairs
from benchmarks.timing import interleave, turn
from opwire_service import embedded

SIDE = 1024
MOST_ROUNDS = 3
LIMIT = 2
# Below this, the plain spelling makes a view or reads a shape, and a ratio says nothing.
NO_WORK_SECONDS = 50e-6


def sweep(options: Options) -> list[Score]:
    title = "Every op" if options.only.pattern else f"Ops that take over {times(LIMIT)} as long"
    table = Table(title, "Op", "opwire", "Plain", "Time over plain")
    ratios, idle = [], []
    with embedded("cpu") as client, np.errstate(all="ignore"):
        for pair in pairs(SIDE, "float32"):
            family = type(pair.op).__module__.rpartition(".")[2]
            if not options.wants(f"{family}:{pair.op.op_name}"):
                continue
            calls = {"ours": partial(client.execute, pair.op), "plain": pair.run_plain}
            calls["ours"]()  # It may have to compile.
            turns = {who: partial(turn, call) for who, call in calls.items()}
            ours, plain = interleave(turns, min(options.rounds, MOST_ROUNDS)).values()
            is_idle = plain < NO_WORK_SECONDS
            (idle if is_idle else ratios).append(ours if is_idle else ours / plain)
            if options.only.pattern or ours > LIMIT * max(plain, NO_WORK_SECONDS):
                table.add(pair.op.op_name, ms(ours), ms(plain), times(ours / plain))
    if ratios:
        within = sum(ratio <= LIMIT for ratio in ratios)
        print(f"\n{within} of {len(ratios)} rows are within {times(LIMIT)} of the plain spelling's")
        print(f"time, and the median is {times(median(ratios))}.")
    if idle:
        print(f"In {len(idle)} more, NumPy only makes a view or reads a shape; our median is")
        print(f"{ms(median(idle))} ms.")
    return []
