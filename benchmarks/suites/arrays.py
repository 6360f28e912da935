"""The same array code on `opwire.array`, through a real server, and on NumPy."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from scipy import special

import opwire
import opwire.array as xp
from benchmarks.report import Score, Table, ms, verdict
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.timing import check, interleave, turn

ELEMENTS, FEATURES, CLUSTERS = 1 << 22, 16, 8
RATE, VOLATILITY = 0.02, 0.3
TARGET, STEP_SECONDS = 3, 1e-3
AFRESH = "A 20-node expression on 1,000 elements, built afresh for each step"


def black_scholes(xp: Any, spot: Any, strike: Any, years: Any) -> Any:
    """The prices of European calls."""
    ndtr = getattr(xp, "special", special).ndtr
    spread = VOLATILITY * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (RATE + VOLATILITY**2 / 2) * years) / spread
    return spot * ndtr(d1) - strike * xp.exp(-RATE * years) * ndtr(d1 - spread)


def k_means_step(xp: Any, points: Any, centers: Any) -> Any:
    """Each center moves to the mean of the points that are nearest to it."""
    distances = xp.sum((points[:, None, :] - centers[None, :, :]) ** 2, axis=2)
    members = xp.argmin(distances, axis=1)[:, None] == xp.arange(CLUSTERS)
    weights = xp.astype(members, points.dtype)
    return weights.T @ points / xp.sum(weights, axis=0)[:, None]


def twenty_nodes(xp: Any, x: Any, rate: float) -> Any:
    for _ in range(4):
        x = xp.tanh(x * rate + 0.5) - x * x
    return x


def _options(rng: np.random.Generator) -> list[Any]:
    return [rng.uniform(*span, ELEMENTS) for span in ((5, 30), (5, 30), (0.25, 10))]


def _points(rng: np.random.Generator) -> list[Any]:
    points = rng.normal(size=(ELEMENTS // FEATURES, FEATURES))
    return [points, points[:CLUSTERS]]


ROWS: dict[str, tuple[Callable[..., Any], Callable[..., list[Any]]]] = {
    "Black-Scholes, 2^22 options": (black_scholes, _options),
    "A k-means step, 2^18 points of 16 features and 8 centers": (k_means_step, _points),
}


def _evaluated(function: Callable[..., Any], *arguments: Any) -> Any:
    xp.eval(result := function(xp, *arguments))
    return result


def arrays(options: Options) -> list[Score]:
    table = Table("Arrays", "Work", "opwire", "NumPy", "Speed", "Target", "Met")
    rng, scores = np.random.default_rng(0), []
    with launch.opwire() as server, opwire.Client(server.url) as client, xp.default_device(client):
        for row in filter(options.wants, ROWS):
            function, make = ROWS[row]
            data = make(rng)
            lazy = partial(_evaluated, function, *map(xp.asarray, data))
            plain = partial(function, np, *data)
            check("opwire", lazy(), plain())
            turns = {"opwire": partial(turn, lazy), "NumPy": partial(turn, plain)}
            ours, theirs = interleave(turns, options.rounds).values()
            scores.append(score := Score(row, "NumPy", theirs / ours, TARGET))
            table.add(row, ms(ours), ms(theirs), *score.cells())
        if options.wants(AFRESH):
            x, rates = rng.uniform(size=1000), count(0.5, 1e-6)
            resident = xp.asarray(x)
            check("opwire", _evaluated(twenty_nodes, resident, 0.5), twenty_nodes(np, x, 0.5))
            turns = {
                "opwire": partial(turn, lambda: _evaluated(twenty_nodes, resident, next(rates))),
                "NumPy": partial(turn, lambda: twenty_nodes(np, x, next(rates))),
            }
            ours, theirs = interleave(turns, options.rounds).values()
            goal = f"≤ {STEP_SECONDS * 1000:g} ms"
            table.add(AFRESH, ms(ours), ms(theirs), "", goal, verdict(ours <= STEP_SECONDS))
    return scores
