"""How `make gpu-check` runs, judges and reports its parts. Small commands take their place."""

import os
import re
import subprocess
import sys
import zipfile

import psutil
import pytest

from benchmarks.gpu.workloads import workloads
from tests.gpu_check import machine, parts
from tests.gpu_check.__main__ import main
from tests.gpu_check.parts import ROOT, Part

pytestmark = pytest.mark.cuda


def script(name, code):
    return Part(name, [sys.executable, "-c", code], ["done"])


def statuses(report):
    return dict(re.findall(r"^\| ([\w-]+) \| ([a-z ]+) \| \d", report, re.M))


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the command on the given parts, as if there were a GPU. Gives its code and report."""

    def run(everything, *words, gpu="a GPU"):
        monkeypatch.setattr(machine, "describe_gpu", lambda environment: gpu)
        monkeypatch.setattr(parts, "all_parts", lambda: everything)
        code = main([*words, "--out", str(tmp_path), "--wheels", str(tmp_path)])
        return code, (tmp_path / "report.md").read_text()

    return run


def test_without_a_gpu_it_says_so_and_fails(tmp_path):
    done = subprocess.run(
        [
            "make",
            "gpu-check",
            f"PYTHON={sys.executable}",
            f"ARGS=--out {tmp_path} --wheels {tmp_path}",
        ],
        cwd=ROOT,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode
    assert "cannot run: no usable GPU: found no NVIDIA driver" in done.stderr
    assert statuses(done.stdout) == {part.name: "could not run" for part in parts.all_parts()}
    assert "NOT PASSED" in done.stdout


def test_only_a_part_that_did_its_work_passes(check):
    code, report = check(
        [
            script("bad", "print('done'); raise KeyError('the cause')"),
            script("silent", ""),
            Part("absent", ["no-such-sanitizer"], []),
            script("good", "print('done')"),
        ]
    )
    assert code == 1
    want = {"bad": "failed", "silent": "failed", "absent": "could not run", "good": "passed"}
    assert statuses(report) == want
    assert "KeyError: 'the cause'" in report
    assert "no-such-sanitizer: No such file" in report
    assert "NOT PASSED:** 1 of 4" in report


def test_a_benchmarks_notes_come_before_its_table(check):
    output = "- a peer\n## CUDA\n| first |\nleft out\n| done |"
    _, report = check([script("benchmark-x", f"print({output!r})")])
    assert "- a peer\n- left out\n\n| first |\n| done |\n" in report


def test_a_part_is_stopped_at_its_limit_with_its_children(check):
    child = "trap '' INT; echo done by $$; exec sleep 60"
    part = Part("slow", ["sh", "-c", 'sh -c "$0" & exec sleep 60', child], ["done"])
    code, report = check([part], "--seconds", "0.5")
    assert (code, statuses(report)) == (1, {"slow": "timed out"})
    pid = int(re.search(r"done by (\d+)", report)[1])
    for process in filter(lambda process: process.pid == pid, psutil.process_iter()):
        _, alive = psutil.wait_procs([process], timeout=2)
        assert not alive or process.status() == psutil.STATUS_ZOMBIE


def test_parts_run_alone_add_up_to_one_report_for_the_same_gpu(check):
    both = [script("first", "print('done')"), script("second", "print('done')")]
    code, report = check(both, "first")
    assert (code, statuses(report)) == (0, {"first": "passed", "second": "not run"})
    assert "NOT PASSED" in report
    assert "has passed:** 2 of 2" in check(both, "sec")[1]
    assert statuses(check(both, "second", gpu="another")[1])["first"] == "not run"


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("9 passed, 2 deselected in 3.1s\n========= ERROR SUMMARY: 0 errors", "passed"),
        (
            "9 passed in 3s\n= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)",
            "passed",
        ),
        ("9 passed in 3s\n= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)", "failed"),
        ("9 passed in 3.1s\n========= ERROR SUMMARY: 10 errors", "failed"),
        ("9 skipped in 3.1s\n========= ERROR SUMMARY: 0 errors", "failed"),
        ("9 passed in 3.1s", "failed"),
    ],
)
def test_the_sanitizer_must_report_no_finding(tmp_path, output, status):
    fake = tmp_path / "compute-sanitizer"
    fake.write_text(f"#!/bin/sh\necho '{output}'")
    fake.chmod(0o755)
    result = parts.run(parts.sanitizer("memcheck"), {"PATH": str(tmp_path)}, tmp_path / "log", 60)
    assert result.status == status


def test_wheels_are_used_and_missing_packages_are_named(check, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "mpmath-99-py3-none-any.whl", "w") as wheel:
        wheel.writestr("mpmath.py", "print('done')")
        wheel.writestr("mpmath-99.dist-info/METADATA", "Name: mpmath\nVersion: 99\n")
        wheel.writestr("mpmath-99.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("mpmath-99.dist-info/RECORD", "")
    monkeypatch.setattr(machine, "sys", type("sys", (), {"executable": sys.executable, "path": []}))
    code, report = check([script("imports", "import mpmath")])
    assert code == 0
    assert "Packages: mpmath 99\n" in report
    assert re.search(r"Missing packages: .*orjson.*make gpu-wheels", report)


def test_every_file_with_gpu_tests_is_in_a_part():
    """`conftest.py` checks, as tests are collected, that no other file has any."""
    marked = {ROOT / path for path in parts.files_with_gpu_tests()}
    in_parts = [part.command for part in parts.all_parts() if part.name.startswith("tests")]
    assert marked <= {ROOT / word for command in in_parts for word in command}


def test_every_row_of_the_benchmark_is_in_one_part():
    patterns = [part.command[-1] for part in parts.all_parts() if part.name.startswith("bench")]
    for work in workloads(12):
        assert sum(bool(re.search(pattern, work.name, re.I)) for pattern in patterns) == 1
