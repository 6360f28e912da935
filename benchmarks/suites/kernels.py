"""`embedded().execute(op)` beside array libraries, each in a long-lived process of its own."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

from benchmarks import workloads
from benchmarks.peers import JAX, NUMPY, OURS, TENSORFLOW, TORCH, Peer
from benchmarks.report import Score, Table, ms
from benchmarks.suites import Options
from benchmarks.timing import interleave
from benchmarks.worker import Worker
from benchmarks.workloads import Workload

LIBRARIES = (NUMPY, TORCH, TENSORFLOW, JAX)


def kernels(options: Options) -> list[Score]:
    peers = [peer for peer in LIBRARIES if peer in options.peers]
    return _compare("Kernels", workloads.core(), peers, options)


def siblings(options: Options) -> list[Score]:
    peers = [peer for peer in LIBRARIES if peer in options.peers]
    return _compare("Scans, segments and scatters", workloads.siblings(), peers, options)


def layouts(options: Options) -> list[Score]:
    return _compare("Other layouts", workloads.layouts(), [NUMPY], options)


def _compare(
    title: str, works: Iterable[Workload], peers: list[Peer], options: Options
) -> list[Score]:
    works = [work for work in works if options.wants(work.name)]
    if not works:
        return []
    table = Table(title, "Op", "opwire", NUMPY.title, "Fastest peer", "Our speed", "Target", "Met")
    scores, details = [], []
    with ExitStack() as stack:
        workers = {peer: stack.enter_context(Worker(peer)) for peer in (OURS, *peers)}
        for work in works:
            times, spellings = race(work, workers, options.rounds)
            ours = times.pop(OURS)
            best = min(times, key=times.__getitem__)
            score = Score(work.name, best.title, times[best] / ours, work.target)
            fastest = f"{ms(times[best])} ({best.title}: {spellings[best]})"
            table.add(work.name, ms(ours), ms(times[NUMPY]), fastest, *score.cells())
            scores.append(score)
            details.append({peer: f"{ms(times[peer])} ({spellings[peer]})" for peer in times})
    if len(peers) > 1:
        table = Table(f"{title}: each peer's best spelling", "Op", *(peer.title for peer in peers))
        for work, cells in zip(works, details, strict=True):
            table.add(work.name, *(cells.get(peer, "no such op") for peer in peers))
    return scores


def race(
    work: Workload, workers: dict[Peer, Worker], rounds: int
) -> tuple[dict[Peer, float], dict[Peer, str]]:
    """The time of each contender that has the op, and the spelling that it was timed on."""
    able = {peer: worker for peer, worker in workers.items() if worker.ask("load", work)}
    expected = able[NUMPY].ask("result")
    spellings = {peer: worker.ask("choose", expected) for peer, worker in able.items()}
    turns = {peer: partial(worker.ask, "turn") for peer, worker in able.items()}
    return interleave(turns, rounds), spellings
