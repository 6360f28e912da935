"""The scripts in examples/ run against a real server, and what they print is right."""

import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread
from scipy import optimize, stats
from sklearn.datasets import load_breast_cancer

from tests.support.server import ROOT, environment


def printed(example, *words):
    words = [sys.executable, ROOT / "examples" / example, *words]
    return subprocess.check_output(words, env=environment(), text=True, timeout=300)


def assert_is_a_plot(path):
    assert path.read_bytes().startswith(b"\x89PNG")
    # Axes and text are grey, so only data has colour.
    assert np.ptp(imread(path)[..., :3], axis=-1).any()


def test_p_values_match_scipy(server):
    *rows, _ = printed("p_values.py", server.url).splitlines()
    data, target = load_breast_cancer(return_X_y=True)
    expected = stats.ttest_ind(data[target == 0], data[target == 1], equal_var=False).pvalue
    assert [float(row.split()[-1]) for row in rows] == pytest.approx(expected, rel=1e-10, abs=0)


def test_digits_reads_95_percent_of_those_held_out(server, tmp_path):
    output = printed("digits.py", server.url, "--short", "--plot", tmp_path / "plot.png")
    assert float(re.search(r"Held-out accuracy: (.*)%", output)[1]) >= 95
    assert_is_a_plot(tmp_path / "plot.png")


def test_beta_fit_finds_the_optimum_that_scipy_does(server, tmp_path):
    output = printed("beta_fit.py", server.url, "--short", "--plot", tmp_path / "plot.png")
    counts = np.array(re.search(r"Counts: (.*)", output)[1].split(), int)
    edges = np.linspace(0, 1, len(counts) + 1)

    def surprise(ab):
        return -counts @ np.log(np.diff(stats.beta.cdf(edges, *ab)))

    expected = optimize.minimize(surprise, [3, 3], method="Nelder-Mead", tol=1e-9).x
    for name in ("opwire", "SciPy"):
        fitted = re.search(rf"{name} +a = (\S+) +b = (\S+)", output).groups()
        assert [*map(float, fitted)] == pytest.approx(expected, rel=1e-5)
    assert_is_a_plot(tmp_path / "plot.png")
