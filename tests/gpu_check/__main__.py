"""Run the gpu tests, compute-sanitizer and the GPU benchmark, and print one report."""

import argparse
import hashlib
import json
import sys
from dataclasses import asdict
from pathlib import Path

from tests.gpu_check import machine, parts, report
from tests.gpu_check.parts import PASSED, ROOT, Result

_SOURCES = ("client", "kernels", "service", "tests", "benchmarks")


def main(words=None):
    """The exit code: 0 if each part that was asked for has passed."""
    everything = parts.all_parts()
    args = _arguments(words, [part.name for part in everything])
    chosen = [part for part in everything if part.name.startswith(tuple(args.parts or [""]))]
    args.out.mkdir(parents=True, exist_ok=True)

    wheels = sorted(args.wheels.glob("*.whl"))
    site = args.out / f"site-{_digest(wheels)}"
    environment = machine.environment(site)
    results = {part.name: Result("not run") for part in everything}
    try:
        machine.install(wheels, site)
        gpu = machine.describe_gpu(environment)
    except machine.NotReadyError as reason:
        gpu = f"**{reason}**"
        results |= {part.name: Result("could not run", "see Machine, above") for part in chosen}
        print(f"The GPU check cannot run: {reason}", file=sys.stderr)
    else:
        results |= _run(chosen, environment, gpu, args.out, args.seconds)

    text = report.render(results, gpu, machine.package_versions(site))
    (args.out / "report.md").write_text(text)
    print(text, end="")
    return int(any(results[part.name].status != PASSED for part in chosen))


def _run(chosen, environment, gpu, out, seconds):
    """These parts' results, with those of earlier commands on the same sources and GPU."""
    sources = [path for folder in _SOURCES for path in sorted((ROOT / folder).rglob("*.*"))]
    sources = [path for path in sources if path.suffix in (".py", ".cu", ".cuh")]
    saved = out / f"results-{_digest(sources, gpu)}.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    for part in chosen:
        log = out / f"{part.name}.log"
        print(f"Running {part.name}, for at most {seconds:g} s, into {log}", file=sys.stderr)
        results[part.name] = asdict(parts.run(part, environment, log, seconds))
        saved.write_text(json.dumps(results))
        print("  {status}: {summary}".format(**results[part.name]), file=sys.stderr)
    return {name: Result(**fields) for name, fields in results.items()}


def _digest(files, text=""):
    return hashlib.sha256(b"".join([text.encode(), *map(Path.read_bytes, files)])).hexdigest()[:12]


def _arguments(words, names):
    def folder(text):
        return Path(text).resolve()

    parser = argparse.ArgumentParser(prog="python -m tests.gpu_check", description=__doc__)
    add, listed = parser.add_argument, ", ".join(names)
    add("parts", nargs="*", help=f"the parts to run, or the start of their names: {listed}")
    add("--seconds", type=float, default=480, help="each part's time limit (default: %(default)s)")
    add("--wheels", type=folder, default=ROOT / ".gpu-wheels", help="packages to use, as wheels")
    add("--out", type=folder, default=ROOT / ".gpu-check", help="for the report and the logs")
    args = parser.parse_args(words)
    for start in args.parts:
        if not any(name.startswith(start) for name in names):
            parser.error(f"there is no part {start!r}; the parts are {listed}")
    return args


if __name__ == "__main__":
    sys.exit(main())
