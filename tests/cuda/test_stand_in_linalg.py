"""The stand-in's linear algebra is as strict as CuPy's, and as quiet about a bad matrix."""

import numpy as np
import pytest

from tests.cuda.stand_in import StandIn

pytestmark = pytest.mark.cuda

MISTAKES = {
    "a batch that broadcasts": lambda xp: xp.linalg.solve(xp.eye(2), xp.ones((3, 2, 1))),
    "a missing keyword": lambda xp: xp.linalg.cholesky(xp.eye(2), upper=True),
    "a missing function": lambda xp: xp.linalg.svdvals(xp.eye(2)),
    "a host array": lambda xp: xp.linalg.qr(np.eye(2)),
    "an infinite matrix": lambda xp: xp.linalg.slogdet(xp.full((1, 1), np.inf)),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=list(MISTAKES))
def test_refuses(mistake):
    mistake(np)
    with pytest.raises((TypeError, AttributeError, ValueError)):
        mistake(StandIn())


def test_a_singular_matrix_raises_nothing():
    xp = StandIn()
    ones = xp.ones((2, 2))
    assert np.isfinite(xp.linalg.cholesky(ones).get()).all()
    assert np.isnan(xp.linalg.solve(ones, ones).get()).all()
