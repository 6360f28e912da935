"""The op table, on every backend."""

import pytest

from opwire import InvalidArgumentError
from tests.ops.cases import CASES, REFUSALS
from tests.support.case import hold_a_subnormal, label


def name_of(row):
    return label(row.op)


def check(client, case):
    before = [tensor.tobytes() for tensor in case.op.inputs]
    case.check(client.execute(case.op))
    assert [tensor.tobytes() for tensor in case.op.inputs] == before


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_gives_the_expected_outputs_and_leaves_the_inputs_alone(engine, case, request):
    if request.node.get_closest_marker("gpu") and hold_a_subnormal(case.tensors):
        pytest.skip("a GPU flushes float32 subnormals to zero")
    check(engine, case)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_gives_them_on_the_paths_for_large_inputs(as_if_large, case):
    check(as_if_large, case)


@pytest.mark.parametrize("refusal", REFUSALS, ids=name_of)
def test_refuses_bad_values(engine, refusal):
    with pytest.raises(InvalidArgumentError, match=refusal.message):
        engine.execute(refusal.op)


@pytest.mark.parametrize("refusal", REFUSALS, ids=name_of)
def test_refuses_them_on_the_paths_for_large_inputs(as_if_large, refusal):
    with pytest.raises(InvalidArgumentError, match=refusal.message):
        as_if_large.execute(refusal.op)
