"""The parts of the check, and how one is run and judged."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PASSED = "passed"

_SECONDS_TO_EXIT = 15
_TESTS_PASSED = r"^\d+ passed.* in \d"
_SANITIZER_FOUND_NOTHING = r"SUMMARY: (0 errors|0 hazards displayed \(0 errors, 0 warnings\))"
_SUMMARY = re.compile(r"^\d+ (?:passed|failed|skipped|error).* in \d.*|\w+ SUMMARY: .*", re.M)


@dataclass(frozen=True)
class Part:
    name: str
    command: list[str]
    must_print: list[str]
    """Patterns that show that it did its work. Pytest exits with 0 even if every test skips."""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    status: str
    summary: str = ""
    seconds: float = 0
    output: str = ""


def files_with_gpu_tests():
    """Collecting every file would need TensorFlow, Selenium and the other test dependencies."""
    uses_a_gpu = re.compile(r"\b(BACKENDS|CUDA_KERNELS|mark\.gpu)\b|def \w+\([^)]*\bengine\b")
    return [
        path.relative_to(ROOT).as_posix()
        for path in sorted(ROOT.glob("tests/**/test_*.py"))
        if path.parent.name == "cuda" or uses_a_gpu.search(path.read_text())
    ]


def all_parts():
    files = files_with_gpu_tests()
    gradients = [path for path in files if re.search("gradients|derivatives", path)]
    ops = [path for path in files if path.startswith("tests/ops/") and path not in gradients]
    return [
        tests("backend", [path for path in files if path not in ops + gradients]),
        tests("ops", ops),
        tests("gradients", gradients),
        *map(sanitizer, ("memcheck", "racecheck", "synccheck", "initcheck")),
        benchmark("scalar", "^rsub"),
        benchmark("scan", "^cumsum"),
        benchmark("betainc", "^betainc"),
        benchmark("pow", "^Pow"),
        benchmark("segment", "^unsorted_segment"),
    ]


def _pytest(*words):
    # The machine's own plugins stay out: pytest-benchmark warns under xdist, which fails the run.
    options = ["-q", "-m", "gpu", "-rfEs", "--tb=short", "--disable-plugin-autoload"]
    return [sys.executable, "-m", "pytest", *options, *words]


def tests(name, files):
    command = _pytest("-p", "xdist.plugin", "-n", "auto", "--maxprocesses", "8", *files)
    return Part(f"tests-{name}", command, [_TESTS_PASSED], {"GPU_CHECK": "tests"})


def sanitizer(tool):
    # CuPy makes calls that it expects to fail, and raises an exception for any other that does.
    options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    options += ["--launch-timeout", "0"]  # Pytest may take long to reach its first CUDA call.
    files = [
        f"tests/cuda/test_{name}.py"
        for name in ("kernels", "generated", "fused", "loops", "backend")
    ]
    command = [
        "compute-sanitizer",
        *options,
        *_pytest(*files, "-k", "not long_tensor and not admitted"),
    ]
    must_print = [_TESTS_PASSED, _SANITIZER_FOUND_NOTHING]
    return Part(f"sanitizer-{tool}", command, must_print, {"GPU_CHECK": "sanitizer"})


def benchmark(name, rows):
    command = [sys.executable, "-m", "benchmarks.gpu", "--only", rows]
    return Part(f"benchmark-{name}", command, [r"^\|.*float64"])


def run(part, environment, log, limit):
    """Run the part for at most `limit` seconds, with its output in the file `log`."""
    start = time.monotonic()
    try:
        code = _exit_code(part.command, environment | part.variables, log, limit)
    except OSError as error:
        return Result("could not run", f"{part.command[0]}: {error.strerror}")
    output = log.read_text(errors="replace")
    summary = "; ".join(_SUMMARY.findall(output)[-2:])
    if code is None:
        status = "timed out"
    elif code:
        status, summary = "failed", summary or f"exit code {code}"
    elif all(re.search(pattern, output, re.M) for pattern in part.must_print):
        status = PASSED
    else:
        status, summary = "failed", f"its output shows no clean result: {summary or 'see its log'}"
    return Result(status, summary, time.monotonic() - start, output)


def _exit_code(command, environment, log, limit):
    with log.open("w") as file:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        return process.wait(limit)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGINT)  # Pytest then prints the failures that it has seen.
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_EXIT)
        return None
    finally:
        with suppress(ProcessLookupError):  # A process left behind would hold the GPU's memory.
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
