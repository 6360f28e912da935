"""Ratios against their targets, and the Markdown that they are printed in."""

import os
import platform
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import ThreadpoolController

from benchmarks.peers import Peer

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Score:
    """Our speed over a rival's, or with `is_cost` our cost over a floor's."""

    name: str
    rival: str
    ratio: float
    target: float
    is_cost: bool = False

    @property
    def margin(self) -> float:
        """How many times better than the target. 1 just meets it."""
        return self.target / self.ratio if self.is_cost else self.ratio / self.target

    @property
    def goal(self) -> str:
        return f"{'≤' if self.is_cost else '≥'} {self.target:g}{TIMES}"

    def cells(self) -> tuple[str, str, str]:
        return times(self.ratio), self.goal, verdict(self.margin >= 1)


class Table:
    """Prints each row as it comes, and the heading only if one does."""

    def __init__(self, title: str, *columns: str) -> None:
        self._heading = f"\n### {title}\n\n{_line(columns)}\n{'|---' * len(columns)}|\n"

    def add(self, *cells: str) -> None:
        print(self._heading + _line(cells), flush=True)
        self._heading = ""


def print_header(peers: Iterable[Peer], missing: dict[Peer, str], rounds: int) -> None:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = cpuinfo.partition("model name")[2].partition("\n")[0].strip("\t :")
    print(f"- Machine: {model or platform.machine()}, {len(os.sched_getaffinity(0))} cores")
    python = platform.python_version()
    print(f"- opwire {version('opwire')}, Numba {version('numba')}, Python {python}")
    for blas in ThreadpoolController().select(internal_api="openblas").info()[:1]:
        pin = ", as OPENBLAS_CORETYPE tells it" * ("OPENBLAS_CORETYPE" in os.environ)
        print(f"- OpenBLAS runs its {blas['architecture']} kernels{pin}")
    print("- Peers:", ", ".join(f"{peer.title} {peer.version}" for peer in peers))
    for peer, reason in missing.items():
        print(f"- **Missing: {peer.title}**, which did not install: {reason}")
    print(f"- Times are in ms, and are medians of interleaved rounds ({rounds})", flush=True)


def ms(seconds: float) -> str:
    return _figure(seconds * 1000)


def mib(size: int) -> str:
    return _figure(size / 2**20)


def times(ratio: float) -> str:
    return f"{ratio:.2f}{TIMES}"


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
