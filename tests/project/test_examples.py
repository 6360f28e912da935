"""The scripts in examples/ run against a real server, and what they print is right."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread, imsave
from scipy import optimize, special, stats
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


def write_safetensors(path, arrays):
    ends = np.cumsum([x.nbytes for x in arrays.values()]).tolist()
    entries = {
        name: {"dtype": "F32", "shape": x.shape, "data_offsets": [end - x.nbytes, end]}
        for (name, x), end in zip(arrays.items(), ends, strict=True)
    }
    header = json.dumps(entries).encode()
    path.write_bytes(b"".join([len(header).to_bytes(8, "little"), header, *arrays.values()]))


def test_classify_gives_the_chances_of_a_tiny_resnet(server, tmp_path):
    """On an image of one color, and with windows of one pixel, each layer is a matrix product."""
    rng, arrays = np.random.default_rng(0), {}

    def weight(name, *shape, low=-1):
        arrays[name] = rng.uniform(low, 1, shape).astype("float32")
        return arrays[name].squeeze()

    def layer(name, x):
        y = weight(f"resnet.{name}.convolution.weight", 4, len(x), 1, 1) @ x
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, gain, bias = (
            weight(f"resnet.{name}.normalization.{part}", 4, low=0.2) for part in parts
        )
        return (y - mean) / np.sqrt(variance + 1e-5) * gain + bias

    color, block = np.uint8([255, 51, 102]), "encoder.stages.0.layers.0"
    x = layer("embedder.embedder", (color / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    x = y = x.clip(0)
    for k in range(3):
        y = layer(f"{block}.layer.{k}", y.clip(0))
    features = (y + layer(f"{block}.shortcut", x)).clip(0)
    logits = weight("classifier.1.weight", 3, 4) @ features + weight("classifier.1.bias", 3)
    write_safetensors(tmp_path / "model.safetensors", arrays)
    config = {"depths": [1], "id2label": dict(enumerate("abc"))}
    (tmp_path / "config.json").write_text(json.dumps(config))
    imsave(tmp_path / "image.png", np.tile(color, (5, 6, 1)))

    words = "--model", tmp_path, "--image", tmp_path / "image.png"
    rows = [row.split("%  ") for row in printed("classify.py", server.url, *words).splitlines()]
    expected = dict(zip("abc", 100 * special.softmax(logits), strict=True))
    assert {label: float(chance) for chance, label in rows} == pytest.approx(expected, abs=0.002)
