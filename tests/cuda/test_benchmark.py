"""The GPU benchmark's own logic, at a tiny size. No time is judged here."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks.contenders import numpy as on_the_host
from benchmarks.gpu.race import race
from benchmarks.gpu.workloads import workloads

WORKS = [work for work in workloads(12) if work.dtype == "float32"]


def peer_that(xp, op, change):
    """NumPy's plain spelling, with each output changed and then put on the GPU."""

    def spellings(*tensors, **args):
        outputs = next(iter(getattr(on_the_host, op)(*tensors, **args).values()))()
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return {"plain": lambda: [xp.asarray(change(output)) for output in outputs]}

    return SimpleNamespace(native=lambda array: array.get(), **{op: spellings})


@pytest.mark.parametrize("work", WORKS, ids=lambda work: work.name)
def test_only_peers_that_agree_with_us_are_timed(backend, work, capsys):
    peers = {
        "right": peer_that(backend.xp, work.op, lambda output: output),
        "wrong": peer_that(backend.xp, work.op, lambda output: 2 * output),
        "unable": SimpleNamespace(),
        "broken": SimpleNamespace(native=None, **{work.op: None}),
    }
    result = race(backend, work, peers, rounds=1)
    assert [time and time.spelling for time in result.peers] == ["plain", None, None, None]
    assert result.score.rival == ("right" if work.op == "betainc" else "copy")
    assert "left out wrong's plain" in capsys.readouterr().err


@pytest.mark.cuda
def test_without_a_gpu_it_says_so(pytestconfig):
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu"],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("The GPU benchmark needs an NVIDIA GPU: found no NVIDIA driver")
