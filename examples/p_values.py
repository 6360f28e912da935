"""Welch's t-test for each feature of the breast cancer data set, with p-values from opwire.

The data is Wolberg, Street and Mangasarian's Breast Cancer Wisconsin (Diagnostic) set, as
scikit-learn bundles it. Start a server, and then run: python examples/p_values.py [URL]
"""

import os
import sys

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.datasets import load_breast_cancer

import opwire
from opwire import ops

Floats = NDArray[np.float64]


def welch_p_values(client: opwire.Client, first: Floats, second: Floats) -> Floats:
    """Two-sided p-values for each column of two samples."""
    u, v = (sample.var(axis=0, ddof=1) / len(sample) for sample in (first, second))
    t_squared = (first.mean(axis=0) - second.mean(axis=0)) ** 2 / (u + v)
    freedom = (u + v) ** 2 / (u**2 / (len(first) - 1) + v**2 / (len(second) - 1))
    # Both tails of Student's distribution together are an incomplete beta function.
    return client.execute(ops.BetaInc(freedom / 2, 0.5, freedom / (freedom + t_squared)))


def main(url: str = "http://127.0.0.1:8000") -> None:
    cancer = load_breast_cancer()
    malignant, benign = cancer.data[cancer.target == 0], cancer.data[cancer.target == 1]
    with opwire.Client(url, api_key=os.environ.get("OPWIRE_API_KEY") or None) as client:
        p_values = welch_p_values(client, malignant, benign)

    for name, p in zip(cancer.feature_names, p_values, strict=True):
        print(f"{name:24} {p:.12e}")
    expected = stats.ttest_ind(malignant, benign, equal_var=False).pvalue
    print(f"Largest relative difference from SciPy: {np.abs(p_values / expected - 1).max():.1e}")
    np.testing.assert_allclose(p_values, expected, rtol=1e-10)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except opwire.OpwireError as error:
        sys.exit(f"opwire: {error}")
