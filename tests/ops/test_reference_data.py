"""Cases from outside the project, read from the folder that OPWIRE_REFERENCE_DATA names."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from opwire import InvalidArgumentError, OpwireError
from opwire.declare import registry
from opwire_service.orders.descriptors import read_op
from tests.ops.cases import DIFFERENCES
from tests.support.case import as_tuple, assert_close, label
from tests.support.wire import outputs_of, to_array

FOLDER = os.environ.get("OPWIRE_REFERENCE_DATA")
OURS = {name for op in registry.all_ops() for name in (op.op_name, *op.aliases)}


def load(name):
    lines = Path(FOLDER, name).read_text().splitlines() if FOLDER else []
    return [case for case in map(json.loads, lines) if case["request"]["name"] in OURS]


def parameter(case):
    reason = DIFFERENCES.get(case["id"])
    differs = pytest.mark.xfail(
        reason=reason, raises=(AssertionError, InvalidArgumentError), strict=True
    )
    return pytest.param(
        case,
        id=f"{label(registry.lookup(case['request']['name']))}:{case['id']}",
        marks=[differs] if reason else [],
    )


CASES = [*map(parameter, load("numerics.jsonl") + load("nd4j/cases.jsonl"))]


def check(case, outputs):
    assert "error" not in case
    for index, node in case["expected"].items():
        got, want = outputs[int(index)], to_array(node)
        if "rtol" in case:
            assert_close(got, want, case["rtol"])
            continue
        assert got.shape == want.shape or not case["shape_asserted"]
        assert got.dtype == want.dtype or not case.get("dtype_asserted", True)
        got, want = got.astype(float).ravel(), want.astype(float).ravel()
        scale = np.nan_to_num(np.maximum(1, np.maximum(abs(got), abs(want))), nan=1, posinf=1)
        np.testing.assert_allclose(got / scale, want / scale, rtol=0, atol=case["eps"])


@pytest.mark.skipif(not FOLDER, reason="OPWIRE_REFERENCE_DATA is not set")
@pytest.mark.parametrize("case", CASES)
def test_over_http(server, case):
    response = server.post("execute", case["request"])
    if "error" in case:
        assert response.json()["code"] == case["error"]
    else:
        check(case, outputs_of(response))


if FOLDER:  # Not a skip, so that a skip under `-m cuda` always means a broken set-up.

    @pytest.mark.parametrize("case", CASES)
    def test_on_every_backend(engine, case):
        if "error" in case:
            with pytest.raises(OpwireError) as raised:
                engine.execute(read_op(case["request"]))
            assert raised.value.code == case["error"]
        else:
            check(case, as_tuple(engine.execute(read_op(case["request"]))))
