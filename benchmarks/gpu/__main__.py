"""Time the CUDA kernels beside CuPy, PyTorch, JAX and a plain copy, and print Markdown."""

import argparse
import importlib
import re
import sys

from benchmarks.gpu.contenders import Contender
from benchmarks.gpu.race import race
from benchmarks.gpu.workloads import workloads
from benchmarks.report import Table, ms
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import NoDeviceError

PEERS = {"CuPy": "cupy", "PyTorch": "torch", "JAX": "jax"}


def main() -> None:
    args = _arguments()
    try:
        backend = open_backend("cuda")
    except NoDeviceError as reason:
        sys.exit(f"The GPU benchmark needs an NVIDIA GPU: {reason}")

    print(f"- opwire with {backend.description}; 2^{args.log2_size} elements")
    peers = _import_peers()
    print(f"- Times are in ms by CUDA events, and medians of interleaved rounds ({args.rounds})")
    table = Table("CUDA", "Op", "opwire", "Copy", *peers, "Rival", "Our speed", "Target", "Met")
    for work in workloads(args.log2_size):
        if args.only.search(work.name):
            result = race(backend, work, peers, args.rounds)
            cells = [f"{ms(t.seconds)} ({t.spelling})" if t else "none" for t in result.peers]
            times = ms(result.ours), ms(result.copy)
            table.add(work.name, *times, *cells, result.score.rival, *result.score.cells())
            # The other libraries cannot draw on what CuPy's pool holds.
            backend.xp.get_default_memory_pool().free_all_blocks()


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("-k", "--only", default="", metavar="REGEX", help="run the rows whose names match")
    add("--log2-size", type=int, default=28, metavar="N", help="2^N elements (default: 28)")
    add("--rounds", type=int, default=9, help="turns per contender (default: %(default)s)")
    args = parser.parse_args()
    for flag, value, least in (("--log2-size", args.log2_size, 12), ("--rounds", args.rounds, 1)):
        if value < least:
            parser.error(f"{flag}: expected at least {least}, got {value}")
    try:
        args.only = re.compile(args.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only: {error}")
    return args


def _import_peers() -> dict[str, Contender]:
    peers = {}
    for title, name in PEERS.items():
        try:
            peers[title] = importlib.import_module(f"benchmarks.gpu.contenders.{name}")
        except (ImportError, RuntimeError) as error:
            print(f"- **Missing: {title}**: {error}")
        else:
            print(f"- Peer: {title} {sys.modules[name].__version__}")
    return peers


if __name__ == "__main__":
    main()
