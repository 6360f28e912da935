"""A contender in a process of its own: `Worker` is the harness's end, and `Bench` the far one."""

import sys
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any

from benchmarks.peers import Peer
from benchmarks.processes import Process
from benchmarks.timing import Call, check, interleave, turn
from benchmarks.workloads import Workload


class Worker(Process):
    def __init__(self, peer: Peer) -> None:
        self._pipe, far_end = Pipe()
        with far_end:
            command = [peer.python, "-m", __name__, peer.key, far_end.fileno()]
            super().__init__(command, pass_fds=[far_end.fileno()])

    def ask(self, method: str, *args: Any) -> Any:
        """Call a method of `Bench`. The cores are free again when this returns."""
        try:
            self._pipe.send((method, args))
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise self.failure(f"failed in {method}") from None
        self.settle()
        return answer


class Bench:
    def __init__(self, contender: str) -> None:
        self._contender = import_module(f"benchmarks.contenders.{contender}")
        self._spellings: dict[str, Call] = {}

    def load(self, work: Workload) -> bool:
        """Make the inputs, as native tensors. False if this library lacks the op."""
        self._spellings = {}
        if spell := getattr(self._contender, work.op, None):
            self._spellings = spell(*map(self._contender.native, work.draw()), **work.args)
        return bool(self._spellings)

    def drop(self, endings: tuple[str, ...]) -> None:
        """Forget the spellings whose names end in one of these."""
        self._spellings = {k: f for k, f in self._spellings.items() if not k.endswith(endings)}

    def result(self) -> Any:
        return self._call()

    def choose(self, expected: Any) -> str:
        """Check every spelling, which also compiles it. Keep the fastest, and return its name."""
        for name, call in self._spellings.items():
            check(name, call(), expected)
        self._narrow(rounds=1, within=3)
        self._narrow(rounds=3, within=1)
        return next(iter(self._spellings))

    def turn(self) -> float:
        return turn(self._call)

    def _narrow(self, rounds: int, within: float) -> None:
        """Keep the spellings that come within a factor of the fastest."""
        if len(self._spellings) > 1:
            turns = {name: partial(turn, call) for name, call in self._spellings.items()}
            times = interleave(turns, rounds)
            limit = within * min(times.values())
            self._spellings = {k: call for k, call in self._spellings.items() if times[k] <= limit}

    @property
    def _call(self) -> Call:
        return next(iter(self._spellings.values()))


if __name__ == "__main__":
    bench, pipe = Bench(sys.argv[1]), Connection(int(sys.argv[2]))
    while True:
        method, args = pipe.recv()
        pipe.send(getattr(bench, method)(*args))
