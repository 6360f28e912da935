"""Where a run's time and memory went, as a table and as a trace."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

_ROWS, _NAME_WIDTH = 20, 48


class Step(NamedTuple):
    """One call of a kernel. It has several of the graph's nodes if they were fused."""

    nodes: tuple[str, ...]
    ops: tuple[str, ...]
    kernel: str
    start: float
    """In seconds, with the steps laid end to end."""
    seconds: float
    allocated_bytes: int
    """For its results. A view takes none, nor does a result that overwrites an input."""
    live_bytes: int
    """What all results hold as it ends, its own inputs among them."""


class Row(NamedTuple):
    """The steps of one node, or of one group of fused nodes, added up."""

    nodes: tuple[str, ...]
    ops: tuple[str, ...]
    steps: int
    seconds: float
    allocated_bytes: int


@dataclass(frozen=True, repr=False)
class Profile:
    """What `client.profile` gives. It prints as a table of the slowest nodes."""

    device: str
    steps: Sequence[Step]
    admitted_bytes: int
    """What the server reserved for the run, which includes feeds and kernels' working memory."""

    @classmethod
    def read(cls, answer: Mapping[str, Any]) -> Self:
        steps = []
        for step in answer["profile"]["steps"]:
            names, ops = (tuple([node[key] for node in step["nodes"]]) for key in ("name", "op"))
            steps.append(Step(names, ops, *[step[field] for field in Step._fields[2:]]))
        return cls(answer["device"], steps, answer["profile"]["admitted_bytes"])

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

    @property
    def peak_bytes(self) -> int:
        """The most that the steps' results held at once."""
        return max((step.live_bytes for step in self.steps), default=0)

    @property
    def rows(self) -> list[Row]:
        """The slowest comes first."""
        groups: dict[tuple[str, ...], list[Step]] = {}
        for step in self.steps:
            groups.setdefault(step.nodes, []).append(step)
        rows = [
            Row(
                nodes,
                steps[0].ops,
                len(steps),
                sum(step.seconds for step in steps),
                sum(step.allocated_bytes for step in steps),
            )
            for nodes, steps in groups.items()
        ]
        return sorted(rows, key=lambda row: -row.seconds)

    def table(self, limit: int | None = _ROWS) -> str:
        """The slowest rows, and one line for the rest."""
        rows, total = self.rows, self.seconds or 1
        shown, rest = rows[:limit], rows[len(rows[:limit]) :]
        entries = [(_title(row.nodes), _cut(", ".join(row.ops)), [row]) for row in shown]
        entries += [(f"({len(rest)} more)", "", rest)] * bool(rest)
        cells = [("Node", "Ops", "ms", "Share", "Allocated")]
        for title, ops, part in entries:
            seconds, size = sum(r.seconds for r in part), sum(r.allocated_bytes for r in part)
            cells.append(
                (title, ops, f"{1e3 * seconds:.3f}", f"{seconds / total:.1%}", _size(size))
            )
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join(map("{:{}{}}".format, line, "<<>>>", widths))  # Text left, numbers right.
            for line in cells
        ]
        summary = (
            f"{1e3 * self.seconds:.3f} ms in {len(self.steps)} steps on {_plain(self.device)}; "
            f"results held at most {_size(self.peak_bytes)}, "
            f"and {_size(self.admitted_bytes)} was admitted"
        )
        return "\n".join([*lines, summary])

    def trace(self) -> dict[str, Any]:
        """In Chrome's trace event format, whose times are microseconds."""
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": f"opwire {self.device}"}}
        ]
        for step in self.steps:
            # Perfetto rounds to nanoseconds, and drops a slice that then overlaps the next.
            start, end = (round(1e9 * at) for at in (step.start, step.start + step.seconds))
            at = {"pid": 1, "tid": 1, "ts": start / 1e3}
            args = {"nodes": [*step.nodes], "ops": [*step.ops], "bytes": step.allocated_bytes}
            span = {"cat": step.kernel, "dur": max(end - start - 2, 0) / 1e3, "args": args}
            events.append({"ph": "X", "name": _title(step.nodes), **at, **span})
            events.append({"ph": "C", "name": "memory", **at, "args": {"bytes": step.live_bytes}})
        return {"traceEvents": events, "displayTimeUnit": "ms"}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the trace, which https://ui.perfetto.dev opens."""
        Path(path).write_text(json.dumps(self.trace()), encoding="utf-8")

    def __repr__(self) -> str:
        return self.table()


def _title(nodes: Sequence[str]) -> str:
    """A fused group goes by its last node."""
    if not nodes:
        return "(constants)"
    return _cut(_plain(nodes[-1])) + f" (+{len(nodes) - 1})" * (len(nodes) > 1)


def _plain(text: str) -> str:
    """An imported model's names could hold line breaks, or a terminal's control codes."""
    return text if text.isprintable() else repr(text)


def _cut(text: str) -> str:
    return text if len(text) <= _NAME_WIDTH else "..." + text[3 - _NAME_WIDTH :]


def _size(count: int) -> str:
    for power, unit in (30, "GiB"), (20, "MiB"), (10, "KiB"):
        if count >> power:
            return f"{count / (1 << power):.1f} {unit}"
    return f"{count} B"
