"""Runs scikit-learn and SciPy on a server's arrays and on NumPy's, and compares the results.

Usage: SCIPY_ARRAY_API=1 python -m tests.array.library_jobs URL [FOLDER with array_workloads.py]
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy import fft, integrate, ndimage, signal, special, stats
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import opwire
import opwire.array as xp

DATA = np.random.default_rng(0).normal(size=(60, 4))
LABELS = (DATA[:, 0] + DATA[:, 1] > 0).astype(int)


def classified(x):
    """The labels stay NumPy's."""
    train, test, known, _ = train_test_split(x, LABELS, random_state=0)
    model = make_pipeline(StandardScaler(), PCA(3, svd_solver="full"), GaussianNB())
    return sklearn.clone(model).fit(train, known).predict_proba(test)


JOBS = {
    "pipeline": classified,
    "ridge": lambda x: Ridge(solver="svd").fit(x, DATA[:, 0] ** 3).coef_,
    "stats": lambda x: stats.pearsonr(x, x**3 + x[::-1]).pvalue,
    "special": lambda x: special.softmax(special.erf(x), axis=1),
    "fft": lambda x: fft.irfft(fft.rfft(x, axis=0)[:9], axis=0),
    "signal": lambda x: signal.fftconvolve(x, x[:5]),
    "integrate": lambda x: integrate.cumulative_trapezoid(x, axis=0),
    "ndimage": lambda x: ndimage.gaussian_filter(x, 1),
}


def main(url, folder=""):
    with opwire.Client(url) as client, sklearn.config_context(array_api_dispatch=True):
        x = xp.asarray(DATA, device=client)
        for name, job in JOBS.items():
            got = job(x)
            assert isinstance(got, xp.Array), name
            np.testing.assert_allclose(got, job(DATA), 1e-9, 1e-12, err_msg=name, strict=True)
        scores = [cross_val_score(GaussianNB(), data, LABELS, cv=2) for data in (x, DATA)]
        np.testing.assert_allclose(*scores)
        with pytest.raises(ValueError, match="read-only"):
            ndimage.gaussian_filter(x, 1, output=x)
        if folder and (file := Path(folder, "array_workloads.py")).exists():
            workloads = runpy.run_path(str(file))
            for workload in workloads["WORKLOADS"]:
                workloads["check"](workload, xp, client)


if __name__ == "__main__":
    main(*sys.argv[1:])
