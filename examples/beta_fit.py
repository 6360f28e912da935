"""Fit a beta distribution to a histogram by maximum likelihood, through betainc's derivatives.

A bin's probability is the rise of betainc across it, so Newton's method needs that function's first
and second derivatives in a and b. Start a server, and then run: python examples/beta_fit.py [URL]
"""

import argparse
import os
import sys

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from rich.progress import track
from scipy import optimize, special, stats

import opwire
from opwire import ops

Floats, Counts = NDArray[np.float64], NDArray[np.int64]

EDGES = np.linspace(0, 1, 21)
START = (1.0, 1.0)  # The uniform distribution.


def fit(client: opwire.Client, counts: Counts, steps: int) -> Floats:
    """The a and b under which the counts are likeliest."""
    graph = opwire.Graph()
    ab = graph.placeholder("ab", (2,), "float64")
    cdf = ops.BetaInc(ab[0], ab[1], EDGES).result
    log_likelihood = counts @ ops.Log(cdf[1:] - cdf[:-1]).result
    (gradient,) = graph.gradients(log_likelihood, [ab])
    hessian = [graph.gradients(slope, [ab])[0] for slope in gradient]

    estimate = np.array(START)
    for _ in track(range(steps), "Fitting"):
        slope, *curvature = client.run([gradient, *hessian], feeds={ab: estimate})
        estimate -= np.linalg.solve(curvature, slope)
    return estimate


def fit_with_scipy(counts: Counts) -> Floats:
    """SciPy's betainc has no derivatives, so this searches without them."""

    def surprise(ab: Floats) -> float:
        return -counts @ np.log(np.diff(special.betainc(*ab, EDGES)))

    return optimize.minimize(surprise, START, method="Nelder-Mead", tol=1e-9).x


def plot(counts: Counts, a: float, b: float, path: str) -> None:
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    density = counts / counts.sum() / np.diff(EDGES)
    axes.stairs(density, EDGES, fill=True, alpha=0.4, label=f"{counts.sum():,} draws, binned")
    x = np.linspace(0, 1, 400)
    axes.plot(x, stats.beta.pdf(x, a, b), label=f"Beta({a:.2f}, {b:.2f})")
    axes.set(title="The likeliest beta distribution", xlabel="x", ylabel="Density", xlim=(0, 1))
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--plot", default="beta_fit.png", help="default: %(default)s")
    parser.add_argument("--short", action="store_true", help="take 7 steps, not 15")
    args = parser.parse_args()

    counts, _ = np.histogram(np.random.default_rng(0).beta(2, 5, size=5000), EDGES)
    print("Counts:", *counts)
    with opwire.Client(args.url, api_key=os.environ.get("OPWIRE_API_KEY") or None) as client:
        ours = fit(client, counts, steps=7 if args.short else 15)
    for name, (a, b) in {"opwire": ours, "SciPy": fit_with_scipy(counts)}.items():
        print(f"{name:6}  a = {a:.6f}  b = {b:.6f}")
    plot(counts, *ours, args.plot)
    print(f"Drew {args.plot}")


if __name__ == "__main__":
    try:
        main()
    except opwire.OpwireError as error:
        sys.exit(f"opwire: {error}")
