"""`embedded().execute(op)` beside array libraries, each in a long-lived process of its own."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from benchmarks import workloads
from benchmarks.peers import JAX, NUMPY, OURS, TENSORFLOW, TORCH, Peer
from benchmarks.report import Score, Table, ms
from benchmarks.suites import Options
from benchmarks.timing import interleave
from benchmarks.worker import Worker
from benchmarks.workloads import Workload

LIBRARIES = (NUMPY, TORCH, TENSORFLOW, JAX)
TORCH_COMPILE = replace(TORCH, title="torch.compile")
_TENSORFLOW_COMPILED = "tf.function", "XLA"


def kernels(options: Options) -> list[Score]:
    """There is one target over the eager libraries and jax.jit, and another over torch.compile."""
    peers = [peer for peer in LIBRARIES if peer in options.peers]
    peers += [TORCH_COMPILE] * (TORCH in peers)
    return _compare("Kernels", workloads.core(), peers, options, _TENSORFLOW_COMPILED)


def siblings(options: Options) -> list[Score]:
    peers = [peer for peer in LIBRARIES if peer in options.peers]
    return _compare("Scans, segments and scatters", workloads.siblings(), peers, options)


def layouts(options: Options) -> list[Score]:
    return _compare("Other layouts", workloads.layouts(), [NUMPY], options)


def _compare(
    title: str,
    works: Iterable[Workload],
    peers: list[Peer],
    options: Options,
    without: tuple[str, ...] = (),
) -> list[Score]:
    works = [work for work in works if options.wants(work.name)]
    if not works:
        return []
    table = Table(title, "Op", "opwire", NUMPY.title, "Fastest peer", "Our speed", "Target", "Met")
    scores, details, compiled = [], [], []
    with ExitStack() as stack:
        workers = {peer: stack.enter_context(Worker(peer)) for peer in (OURS, *peers)}
        for work in works:
            times, spellings = race(work, workers, options.rounds, without)
            ours = times.pop(OURS)
            best = min(times.keys() - {TORCH_COMPILE}, key=times.__getitem__)
            score = Score(work.name, best.title, times[best] / ours, work.target)
            fastest = f"{ms(times[best])} ({best.title}: {spellings[best]})"
            table.add(work.name, ms(ours), ms(times[NUMPY]), fastest, *score.cells())
            scores.append(score)
            details.append({peer: f"{ms(times[peer])} ({spellings[peer]})" for peer in times})
            if TORCH_COMPILE in times:
                compiled.append((work, ours, times[TORCH_COMPILE]))
    rival = TORCH_COMPILE.title
    table = Table(f"{title}: beside {rival}", "Op", "opwire", rival, "Our speed", "Target", "Met")
    for work, ours, theirs in compiled:
        scores.append(Score(work.name, rival, theirs / ours, 1))
        table.add(work.name, ms(ours), ms(theirs), *scores[-1].cells())
    if len(peers) > 1:
        table = Table(f"{title}: each peer's best spelling", "Op", *(peer.title for peer in peers))
        for work, cells in zip(works, details, strict=True):
            table.add(work.name, *(cells.get(peer, "no such op") for peer in peers))
    return scores


def race(
    work: Workload, workers: dict[Peer, Worker], rounds: int, without: tuple[str, ...] = ()
) -> tuple[dict[Peer, float], dict[Peer, str]]:
    """The time of each contender that has the op, and the spelling that it was timed on."""
    compiled = replace(work, op="compiled", args={"op": work.op, **work.args})
    able = {
        peer: worker
        for peer, worker in workers.items()
        if worker.ask("load", compiled if peer == TORCH_COMPILE else work)
    }
    for worker in able.values():
        worker.ask("drop", without)
    expected = able[NUMPY].ask("result")
    spellings = {peer: worker.ask("choose", expected) for peer, worker in able.items()}
    turns = {peer: partial(worker.ask, "turn") for peer, worker in able.items()}
    return interleave(turns, rounds), spellings
