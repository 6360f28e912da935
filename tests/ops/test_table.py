"""The op table, on every backend."""

import pytest

from opwire import InvalidArgumentError
from tests.ops.cases import CASES, REFUSALS
from tests.support.case import hold_a_subnormal, label


def name_of(row):
    return label(row.op)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_gives_the_expected_outputs_and_leaves_the_inputs_alone(engine, case, request):
    if request.node.get_closest_marker("gpu") and hold_a_subnormal(case.tensors):
        pytest.skip("a GPU flushes float32 subnormals to zero")
    before = [tensor.tobytes() for tensor in case.op.inputs]
    case.check(engine.execute(case.op))
    assert [tensor.tobytes() for tensor in case.op.inputs] == before


@pytest.mark.parametrize("refusal", REFUSALS, ids=name_of)
def test_refuses_bad_values(engine, refusal):
    with pytest.raises(InvalidArgumentError, match=refusal.message):
        engine.execute(refusal.op)
