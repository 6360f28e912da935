"""The benchmark's plain spellings are an independent check on random data, and must be fair."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import sweep
from opwire.ir.definition import Primitive
from tests.support.case import as_tuple, label
from tests.support.families import by_family
from tests.support.work import ELEMENTWISE, WITH_KERNELS

PAIRS = list(sweep.pairs(side=32, dtype="float64"))


def maths_of(op):
    """An op that only renames another has the same."""
    return op.definition.function, op.definition.kernel


SWEPT = {maths_of(pair.op) for pair in PAIRS}
HAND_WRITTEN = [c for c in WITH_KERNELS if c not in ELEMENTWISE or type(c.definition) is Primitive]


@by_family("op_class", HAND_WRITTEN)
def test_every_op_with_a_kernel_is_swept(op_class):
    assert maths_of(op_class) in SWEPT


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: label(pair.op))
def test_agrees_with_the_plain_spelling(engine, pair):
    with np.errstate(all="ignore"):
        expected = pair.run_plain()
    for got, want in zip(as_tuple(engine.execute(pair.op)), expected, strict=True):
        assert got.shape == want.shape
        if pair.is_random:
            assert stats.ks_2samp(got.ravel(), want.ravel()).pvalue > 1e-3
        else:
            np.testing.assert_allclose(got + 0j, want + 0j, rtol=1e-6, atol=1e-8)
