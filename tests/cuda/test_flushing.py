"""A GPU flushes float32 subnormals to zero. Only the rows that hold one may depend on that."""

import numpy as np
import pytest

from opwire import ops
from tests.cuda.stand_in import arrays
from tests.ops.cases import CASES
from tests.support.backends import client_on, without_a_gpu
from tests.support.case import Case, f32, hold_a_subnormal, label, magnitudes

pytestmark = pytest.mark.cuda

_REDUCTIONS = {"sum", "prod", "max", "min", "cumsum", "argmax", "argmin", "any", "all"}


def flushed(value):
    if getattr(value, "dtype", None) != np.float32 or not value.size:
        return value
    is_subnormal = abs(value) < np.finfo(np.float32).tiny
    return np.where(is_subnormal, np.copysign(np.float32(0), value), value)


class Flushing(dict):
    """The stand-in's table of differences, with flushing in all arithmetic and conversions."""

    def get(self, function, default):
        model, name = super().get(function, default), function.__name__

        def calculate(*operands, **options):
            result = model(*map(flushed, operands), **options)
            for output in result if isinstance(result, tuple) else [result]:
                if isinstance(output, np.ndarray) and output.dtype == np.float32:
                    output[...] = flushed(output)
            return result

        def convert(dtype, **options):
            x = function.__self__
            return (
                model(dtype, **options) if x.dtype == dtype else flushed(flushed(x).astype(dtype))
            )

        if name == "astype":
            return convert
        is_operator = name in arrays.OPERATORS and not name.startswith("__i")
        is_arithmetic = isinstance(function, np.ufunc) or is_operator or name in _REDUCTIONS
        return calculate if is_arithmetic else model


@pytest.fixture(scope="module")
def flushing():
    with pytest.MonkeyPatch.context() as patch, client_on(without_a_gpu(tuned={})) as client:
        patch.setattr(arrays, "DIFFERENCES", Flushing(arrays.DIFFERENCES))
        yield client


def is_extreme(case):
    sizes = magnitudes(case.tensors)
    return ((sizes < 1e-12) | (sizes > 1e12)).any()


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if is_extreme(case) and not hold_a_subnormal(case.tensors)],
    ids=lambda case: label(case.op),
)
def test_rows_near_the_ends_of_float32_pass_with_flushing(flushing, case):
    case.check(flushing.execute(case.op))


def test_a_row_that_holds_a_subnormal_would_fail(flushing):
    case = Case(ops.MulOp(f32(2.0**-70), f32(2.0**-70)), want=[[2.0**-140]])
    assert hold_a_subnormal(case.tensors)
    assert flushing.execute(case.op).tolist() == [0]
