"""Cases from outside the project, read from the folder that OPWIRE_REFERENCE_DATA names."""

import numpy as np
import pytest

from opwire import Graph, InvalidArgumentError, OpwireError
from opwire.graph.reader import Reader
from opwire.ops.api import registry
from opwire.wire.tensors import read_tensor
from opwire_service.handlers.descriptors import read_op
from tests.ops.cases import DIFFERENCES
from tests.support.case import as_tuple, assert_close, label
from tests.support.generated import assert_end_is_current
from tests.support.reference_data import FOLDER, load, needs_the_folder
from tests.support.wire import outputs_of, to_array

ND4J = load("nd4j/cases.jsonl")


def served(cases):
    return [case for case in cases if registry.find(case["request"]["name"])]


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


CASES = [
    *map(parameter, served(load("numerics.jsonl") + ND4J)),
    *(pytest.param(case, id=f"{case['kind']}:{case['id']}") for case in load("edge-cases.jsonl")),
]


def run_over_http(server, case):
    """The outputs, by the keys of `expected`: an op's by index, and a graph's by name."""
    if "graph" not in case:
        return by_index(outputs_of(server.post("execute", case["request"])))
    response = server.post("run", case["graph"])
    assert response.status_code == 200, response.text
    return {name: to_array(node) for name, node in response.json()["outputs"].items()}


def run_embedded(engine, case):
    if "graph" not in case:
        return by_index(as_tuple(engine.execute(read_op(case["request"]))))
    graph, names = Graph(), case["graph"]["fetch"]
    reader = Reader(graph, read_tensor)
    reader.read(case["graph"])
    for variable, value in reader.values.items():
        variable.value = value
    return dict(zip(names, engine.run([reader[name] for name in names]), strict=True))


def by_index(outputs):
    return {str(index): output for index, output in enumerate(outputs)}


def check(case, outputs):
    assert "error" not in case
    for key, node in case["expected"].items():
        got, want = outputs[key], to_array(node)
        if "rtol" in case:
            assert_close(got, want, case["rtol"])
            continue
        assert got.shape == want.shape or not case["shape_asserted"]
        assert got.dtype == want.dtype or not case.get("dtype_asserted", True)
        got, want = got.astype(float).ravel(), want.astype(float).ravel()
        scale = np.nan_to_num(np.maximum(1, np.maximum(abs(got), abs(want))), nan=1, posinf=1)
        np.testing.assert_allclose(got / scale, want / scale, rtol=0, atol=case["eps"])


def check_embedded(client, case):
    if "error" in case:
        with pytest.raises(OpwireError) as raised:
            run_embedded(client, case)
        assert raised.value.code == case["error"]
    else:
        check(case, run_embedded(client, case))


@needs_the_folder
@pytest.mark.parametrize("case", CASES)
def test_over_http(server, case):
    if "error" in case:
        assert server.post("execute", case["request"]).json()["code"] == case["error"]
    else:
        check(case, run_over_http(server, case))


@needs_the_folder
def test_the_nd4j_page_is_current():
    """`test_over_http` holds each case to what this says of it."""
    names, cases = [entry["name"] for entry in load("nd4j/catalog.jsonl")], served(ND4J)
    failing = [case for case in cases if case["id"] in DIFFERENCES]
    assert DIFFERENCES.keys() == {case["id"] for case in failing}
    assert len(failing) <= 0.03 * len(cases)
    lines = [
        f"opwire serves {sum(bool(registry.find(name)) for name in names)} of ND4J's {len(names)} "
        f"op names. Of {len(ND4J)} cases taken from ND4J's own tests, {len(cases)}",
        f"are for those ops, and {len(cases) - len(failing)} of them pass over HTTP. "
        "The rest differ on purpose:",
        "",
        "| Op | Case | Why |",
        "|---|---|---|",
        *sorted(
            f"| `{case['request']['name']}` | `{case['id']}` | {DIFFERENCES[case['id']]} |"
            for case in failing
        ),
    ]
    assert_end_is_current("nd4j.md", "## Coverage\n\n", "\n".join(lines) + "\n")


if FOLDER:  # Not a skip, so that a skip under `-m cuda` always means a broken set-up.

    @pytest.mark.parametrize("case", CASES)
    def test_on_every_backend(engine, case):
        check_embedded(engine, case)

    @pytest.mark.parametrize("case", [case for case in CASES if "eps" not in case.values[0]])
    def test_the_hard_cases_pass_fused(as_if_large, case):
        check_embedded(as_if_large, case)
