"""Formulas of plain ops, compiled by `embedded()` and by torch.compile and jax.jit."""

from contextlib import ExitStack
from statistics import geometric_mean

from benchmarks.formulas import MEAN_TARGET, workloads
from benchmarks.peers import JAX, NUMPY, OURS, TORCH
from benchmarks.report import Score, Table, ms
from benchmarks.suites import Options
from benchmarks.suites.kernels import race
from benchmarks.worker import Worker

COMPILERS = (TORCH, JAX)


def formulas(options: Options) -> list[Score]:
    peers = [peer for peer in COMPILERS if peer in options.peers]
    works = [work for work in workloads() if options.wants(work.name)]
    if not (peers and works):
        return []
    titles = [peer.title for peer in (OURS, NUMPY, *peers)]
    table, scores = Table("Formulas", "Work", *titles, "Our speed", "Target", "Met"), []
    with ExitStack() as stack:
        workers = {peer: stack.enter_context(Worker(peer)) for peer in (OURS, NUMPY, *peers)}
        for work in works:
            times, _ = race(work, workers, options.rounds)
            best = min([peer for peer in peers if peer in times], key=times.__getitem__)
            scores.append(Score(work.label, best.title, times[best] / times[OURS], work.target))
            cells = [ms(times[peer]) if peer in times else "" for peer in workers]
            table.add(work.label, *cells, *scores[-1].cells())
    speed = geometric_mean([score.ratio for score in scores])
    mean = Score("Geometric mean", "the faster compiler", speed, MEAN_TARGET)
    table.add(mean.name, *[""] * len(titles), *mean.cells())
    return [*scores, mean]
