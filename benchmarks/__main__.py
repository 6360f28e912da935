"""Time opwire beside its peers, and print the results as Markdown. Needs Linux."""

import argparse
import re
import sys

from benchmarks.peers import MLSERVER, NUMPY, ONNXRUNTIME, PEERS, TORCH, MissingPeerError, Peer
from benchmarks.processes import ROOT, leave_cleanly_on_signals
from benchmarks.report import print_header
from benchmarks.suites import (
    Options,
    arrays,
    batching,
    cluster,
    durability,
    finetuning,
    formulas,
    graphs,
    kernels,
    loops,
    model,
    scaling,
    startup,
    sweep,
    wire,
)

# Each suite, and the peers that it can use.
SUITES = {
    "kernels": (kernels.kernels, kernels.LIBRARIES),
    "siblings": (kernels.siblings, kernels.LIBRARIES),
    "layouts": (kernels.layouts, ()),
    "formulas": (formulas.formulas, formulas.COMPILERS),
    "scaling": (scaling.scaling, ()),
    "sweep": (sweep.sweep, ()),
    "import": (startup.startup, ()),
    "wire": (wire.wire, (MLSERVER,)),
    "graphs": (graphs.graphs, (TORCH,)),
    "loops": (loops.loops, ()),
    "arrays": (arrays.arrays, ()),
    "durability": (durability.durability, ()),
    "model": (model.model, (ONNXRUNTIME,)),
    "batching": (batching.batching, ()),
    "finetuning": (finetuning.finetuning, ()),
    "cluster": (cluster.cluster, ()),
}
CHARTED = ("kernels", "formulas", "wire", "graphs", "model", "finetuning", "cluster")
CHART = "docs/performance.svg"
ROUNDS = 9


def main() -> None:
    args = _arguments()
    usable = {peer for suite in args.suites for peer in SUITES[suite][1]}
    asked = [peer for key, peer in PEERS.items() if key in args.peers and peer in usable]
    missing = _install(asked)
    # NumPy always runs, since the others are checked against it.
    peers = [NUMPY, *(peer for peer in asked if peer not in (NUMPY, *missing))]

    print_header(peers, missing, args.rounds)
    options = Options(peers, args.rounds, args.only)
    scores = {suite: SUITES[suite][0](options) for suite in args.suites}

    is_whole = len(scores) == len(SUITES) and len(peers) == len(PEERS) and not args.only.pattern
    if is_whole and args.rounds >= ROUNDS:
        from benchmarks import chart

        chart.draw({suite.title(): scores[suite] for suite in CHARTED}, ROOT / CHART)
        print(f"\nDrew {CHART}.", file=sys.stderr)
    else:
        print(f"\nOnly a full run, with every peer, draws {CHART}.", file=sys.stderr)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("-k", "--only", default="", metavar="REGEX", help="run the rows whose names match")
    add("--peers", default=",".join(PEERS), metavar="A,B", help="default: %(default)s")
    add("--rounds", type=int, default=ROUNDS, help="turns per contender (default: %(default)s)")
    args = parser.parse_args()
    args.suites, args.peers = args.suites or list(SUITES), args.peers.split(",")
    for given, known in ((args.suites, SUITES), (args.peers, PEERS)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"expected any of {', '.join(known)}, got {unknown[0]!r}")
    if args.rounds < 1:
        parser.error(f"--rounds: expected at least 1, got {args.rounds}")
    try:
        args.only = re.compile(args.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only: {error}")
    return args


def _install(peers: list[Peer]) -> dict[Peer, str]:
    """Install the peers, and return those that failed, each with the reason."""
    missing = {}
    for peer in peers:
        try:
            peer.install()
        except MissingPeerError as error:
            missing[peer] = str(error)
    return missing


if __name__ == "__main__":
    leave_cleanly_on_signals()
    main()
