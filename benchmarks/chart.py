"""One picture of how far each ratio lies from its target."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.report import TIMES, Score, times

MET, MISSED, INK, FAINT = "#2a7f9e", "#d9662b", "#24292f", "#e4e7eb"
STYLE = {
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "text.color": INK,
    "svg.fonttype": "none",  # Text stays text, which keeps the file small.
    "svg.hashsalt": "opwire",  # The same scores then give the same file.
}


def draw(panels: dict[str, list[Score]], path: Path) -> None:
    heights = [len(scores) for scores in panels.values()]
    margins = [score.margin for scores in panels.values() for score in scores]
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9.8, 1.5 + 0.27 * sum(heights)), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.15, h_pad=0.08)
        grid = figure.subplots(len(panels), sharex=True, height_ratios=heights, squeeze=False)
        for axes, (title, scores) in zip(grid.flat, panels.items(), strict=True):
            _panel(axes, title, scores)
        axes.set_xlim(min(*margins, 0.55) / 1.15, max(*margins, 1.8) * 1.15)
        axes.xaxis.set_major_formatter(lambda x, _: "target" if x == 1 else f"{x:g}{TIMES}")
        axes.set_xlabel("Speed relative to the target; further right is better")
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, metadata={"Date": None})


def _panel(axes: Axes, title: str, scores: list[Score]) -> None:
    rows = range(len(scores))
    colors = [MET if score.margin >= 1 else MISSED for score in scores]
    axes.set_xscale("log", base=2)
    axes.barh(rows, [score.margin - 1 for score in scores], 0.62, left=1, color=colors, zorder=2)
    axes.axvline(1, color=INK, linewidth=1, zorder=3)
    axes.grid(axis="x", color=FAINT)
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set_yticks(rows, [score.name for score in scores])
    axes.set_ylim(len(scores) - 0.5, -0.5)
    captions = axes.secondary_yaxis("right")
    captions.set_yticks(rows, [_caption(score) for score in scores])
    for part in (axes, captions):
        part.spines[:].set_visible(False)
        part.tick_params(which="both", length=0, pad=6)


def _caption(score: Score) -> str:
    measure = "time" if score.is_cost else "speed"
    return f"{times(score.ratio)} the {measure} of {score.rival} (target {score.goal})"
