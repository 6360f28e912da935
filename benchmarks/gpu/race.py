"""One workload, timed by CUDA events. Every contender reads the same memory on the GPU."""

import sys
from collections.abc import Mapping
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from benchmarks.gpu.contenders import Contender
from benchmarks.gpu.contenders.opwire import Opwire
from benchmarks.report import Score
from benchmarks.timing import Call, check, interleave
from benchmarks.workloads import Array, Workload
from opwire_kernels.backend import Backend
from opwire_kernels.table import Namespace

CALLS_PER_TURN = 3
LONG_CALL_SECONDS = 0.5  # One such call is a whole turn, so that a slow peer cannot stall the run.
SAMPLE = 100_000


class Time(NamedTuple):
    seconds: float
    spelling: str


class Result(NamedTuple):
    ours: float
    copy: float
    peers: list[Time | None]  # None for a peer that cannot do the work.
    score: Score


def race(backend: Backend, work: Workload, peers: Mapping[str, Contender], rounds: int) -> Result:
    xp = backend.xp
    tensors = [xp.asarray(array) for array in work.draw()]
    ours = partial(getattr(Opwire(backend), work.op), *tensors, **work.args)
    outputs = ours()
    expected = _samples(xp, outputs)
    source = xp.zeros(sum(array.nbytes for array in (*tensors, *outputs)) // 2, xp.uint8)
    del outputs

    calls = {"opwire": ours, "copy": source.copy}
    spellings = {}
    for title, peer in peers.items():
        if right := _right_spellings(xp, title, peer, work, tensors, expected):
            spellings[title] = min(right, key=lambda name: _turn(xp, right[name]))
            calls[title] = right[spellings[title]]
    times = interleave({who: partial(_turn, xp, call) for who, call in calls.items()}, rounds)

    fastest_peer = min(spellings, key=times.__getitem__, default="copy")
    rival = fastest_peer if work.op == "betainc" else "copy"
    return Result(
        times["opwire"],
        times["copy"],
        [Time(times[title], spellings[title]) if title in spellings else None for title in peers],
        Score(work.name, rival, times[rival] / times["opwire"], work.target),
    )


def _right_spellings(
    xp: Namespace,
    title: str,
    peer: Contender,
    work: Workload,
    tensors: list[Any],
    expected: tuple[Array, ...],
) -> dict[str, Call]:
    """Those that run, and agree with us. The others are reported, and not timed."""
    if not hasattr(peer, work.op):
        return {}
    try:
        spellings = getattr(peer, work.op)(*map(peer.native, tensors), **work.args)
    except Exception as error:
        print(f"{work.name}: left out {title}: {error!r:.400}", file=sys.stderr)
        return {}
    right = {}
    for name, call in spellings.items():
        try:
            check(title, _samples(xp, call()), expected)
        except Exception as error:
            print(f"{work.name}: left out {title}'s {name}: {error!r:.400}", file=sys.stderr)
        else:
            right[name] = call
    return right


def _samples(xp: Namespace, outputs: Any) -> tuple[Array, ...]:
    outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    flats = [xp.from_dlpack(output).reshape(-1) for output in outputs]
    # An odd step visits every column of a matrix.
    return tuple(flat[:: flat.size // SAMPLE | 1].get() for flat in flats)


def _turn(xp: Namespace, call: Call) -> float:
    """The median seconds of a few calls, which allocate their outputs from a warm pool."""
    start, end = xp.cuda.Event(), xp.cuda.Event()
    times = []
    for _ in range(CALLS_PER_TURN):
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(xp.cuda.get_elapsed_time(start, end) / 1000)
        if times[-1] > LONG_CALL_SECONDS:
            break
    return median(times)
