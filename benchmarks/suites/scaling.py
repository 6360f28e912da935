"""How our time and peak memory grow when the work does."""

from functools import partial

import numpy as np

from benchmarks import workloads
from benchmarks.peers import OURS
from benchmarks.report import Score, Table, mib, ms, times
from benchmarks.suites import Options
from benchmarks.timing import Turn, interleave, turn
from benchmarks.worker import Worker
from benchmarks.workloads import Workload

GROWTH = 10
WARM_UP = 1 / 64  # Enough to load a kernel, and too little to leave big buffers behind.


def scaling(options: Options) -> list[Score]:
    table = Table(
        f"At {GROWTH} times the work",
        *("Op", "ms before", "ms after", "Growth", "A plain copy's growth"),
        *("Peak MiB before", "Peak MiB after", "Growth"),
    )
    sizes = (workloads.core(scale) for scale in (WARM_UP, 1, GROWTH))
    for warm_up, small, large in zip(*sizes, strict=True):
        if not options.wants(small.name):
            continue
        with Worker(OURS) as first, Worker(OURS) as second:
            before, after = _peak(first, warm_up, small), _peak(second, warm_up, large)
            turns = {
                "small": partial(first.ask, "turn"),
                "large": partial(second.ask, "turn"),
                "small copy": _copying(small),
                "large copy": _copying(large),
            }
            took = interleave(turns, options.rounds)
        growths = took["large"] / took["small"], took["large copy"] / took["small copy"]
        time = ms(took["small"]), ms(took["large"]), *map(times, growths)
        table.add(small.name, *time, mib(before), mib(after), times(after / before))
    return []


def _peak(worker: Worker, warm_up: Workload, work: Workload) -> int:
    """The most bytes that the work holds, inputs included, over those of the warm, idle process."""
    worker.ask("load", warm_up)
    worker.ask("turn")
    idle = worker.reset_peak()
    worker.ask("load", work)
    worker.ask("turn")
    return worker.peak() - idle


def _copying(work: Workload) -> Turn:
    """Copies the first input. What this loses by outgrowing the cache is the machine's doing."""
    source = np.ones(work.tensors[0].shape, work.dtype)
    return partial(turn, partial(np.copyto, source.copy(), source))
