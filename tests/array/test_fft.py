"""Fourier transforms against NumPy, through a server."""

import numpy as np
import pytest

import opwire.array as xp

X = np.random.default_rng(0).normal(size=(3, 4, 5))
Z = X + 1j * X[::-1]

ALONG_ONE = [{}, {"n": 7, "axis": 0, "norm": "ortho"}, {"n": 2, "axis": -2, "norm": "forward"}]
ALONG_SEVERAL = [{}, {"s": (6, 3), "axes": (2, 0), "norm": "ortho"}, {"s": (-1,), "axes": (1,)}]
ROWS = [
    *[(name, Z, args) for name in ("fft", "ifft", "irfft", "hfft") for args in ALONG_ONE],
    *[(name, X, args) for name in ("fft", "rfft", "ihfft") for args in ALONG_ONE],
    *[(name, Z, args) for name in ("fftn", "ifftn", "irfftn") for args in ALONG_SEVERAL],
    *[("rfftn", X, args) for args in ALONG_SEVERAL],
    *[(name, Z, {}) for name in ("fft2", "ifft2", "irfft2", "fftshift", "ifftshift")],
    ("rfft2", X.astype("float32"), {}),
    ("irfft", Z.astype("complex64"), {}),
    ("fft", X > 0, {}),
    ("rfft", np.zeros((0, 4)), {}),
    ("fftshift", np.arange(6).reshape(2, 3), {"axes": -1}),
    *[(name, n, {"d": 0.1}) for name in ("fftfreq", "rfftfreq") for n in (1, 4, 5)],
]


@pytest.fixture(autouse=True)
def _on_the_server(client):
    with xp.default_device(client):
        yield


def test_each_function_agrees_with_numpy():
    found = [getattr(xp.fft, name)(x, **args) for name, x, args in ROWS]
    for got, (name, x, args) in zip(found, ROWS, strict=True):
        want = getattr(np.fft, name)(x, **args)
        tolerance = 1e-5 if want.dtype.char in "fF" else 1e-13
        np.testing.assert_allclose(
            np.asarray(got), want, tolerance, tolerance, err_msg=name, strict=True
        )


@pytest.mark.parametrize(
    ("name", "x", "args", "error"),
    [
        ("fft", X, {"n": 0}, ValueError),
        ("irfft", Z[..., :1], {}, ValueError),
        ("fft", X, {"axis": 3}, IndexError),
        ("fft", X, {"norm": "unitary"}, ValueError),
        ("fftn", X, {"s": (2,), "axes": (0, 1)}, ValueError),
        ("rfft", Z, {}, TypeError),
        ("fftfreq", 4, {"dtype": xp.int32}, TypeError),
    ],
)
def test_a_mistake_is_raised_at_once(name, x, args, error):
    with pytest.raises(error):
        getattr(xp.fft, name)(x, **args)
