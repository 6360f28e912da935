"""In a graph, an op that is a formula over others stays one node."""

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, ops
from tests.support.case import assert_close, f16, i32
from tests.support.server import assert_problem


def placeholders(*shapes, dtype="float64"):
    graph = opwire.Graph()
    return [graph.placeholder(f"p{k}", shape, dtype) for k, shape in enumerate(shapes)]


def test_it_is_one_node_in_a_summary_and_in_a_file(portable, tmp_path):
    (x,) = placeholders((None,))
    ops.TimesOneMinus(x).result.named("gap")
    x.graph.save(tmp_path / "graph")
    graph = opwire.Graph.load(tmp_path / "graph")
    assert [(v.name, v.op.op_name) for v in graph if v.op is not None] == [("gap", "timesoneminus")]
    assert "gap   float64[None]  timesoneminus(p0)" in str(graph)
    (slope,) = graph.gradients(graph["gap"].sum(), ["p0"])
    values = portable.run(["gap", slope], {"p0": [5, 1]}, graph=graph)
    assert [value.tolist() for value in values] == [[-20, 0], [-9, -1]]


def test_an_output_that_is_just_an_input_is_still_a_value_of_its_own(portable):
    (x,) = placeholders((2,))
    first, second = ops.IdentityN([x, x]).results
    first.named("first")
    assert [x.name, first.name, second is first] == ["p0", "first", False]
    gradients = x.graph.gradients((2 * first + 3 * second).sum(), [x, first])
    assert np.array(portable.run(gradients, {x: [0, 0]})).tolist() == [[5, 5], [2, 2]]


def test_a_backward_op_gives_partial_gradients_of_inputs_that_depend_on_each_other(portable):
    (x,) = placeholders(())
    assert portable.run(list(ops.MulBpOp(x, 2 * x, 1).results), {x: 3}) == [6, 3]


def test_half_types_are_narrowed_only_at_the_end(portable):
    x, y = placeholders((1,), (1,), dtype="float16")
    mean = ops.MergeAvg([x, y]).result  # Their sum is past float16's range.
    assert_close(portable.run(mean, {x: f16(60_000), y: f16(40_000)}), f16(50_000), 0)


def test_an_error_names_the_op_that_was_asked_for(portable):
    x, y = placeholders((2,), (3,))
    with pytest.raises(InvalidArgumentError, match=r"^RSubOp: .* x \[2\], y \[3\]"):
        ops.RSubOp(x, y)
    with pytest.raises(InvalidArgumentError, match=r"^ScalarDivision: .*division by zero"):
        portable.execute(ops.ScalarDivision(i32(1), 0))
    with pytest.raises(InvalidArgumentError, match=r"^embedding_lookup: indices: 5 is outside"):
        portable.execute(opwire.op("embedding_lookup", [[1, 2]], [5]))
    assert [variable.name for variable in x.graph] == ["p0", "p1"]


def test_over_http_its_outputs_take_their_names_and_its_errors_name_its_node(http):
    graph = {
        "placeholders": {name: {"dtype": "float64", "shape": [None]} for name in "xy"},
        "ops": [
            {"name": "manhattan", "tensors": ["x", "y"], "outputs": ["gap"]},
            {"name": "multiply_bp", "tensors": ["gap", "y", 1], "outputs": ["first", "second"]},
        ],
        "fetch": ["first", "second"],
    }
    http.put("graphs/g", json=graph).raise_for_status()
    outputs = http.post("graphs/g/run", json={"tensors": {"x": [5, 1], "y": [2]}}).json()["outputs"]
    assert (outputs["first"]["data"], outputs["second"]["data"]) == ([2], [4])

    late = http.post("graphs/g/run", json={"tensors": {"x": [1, 2], "y": [1, 2, 3]}})
    assert_problem(late, 422, "invalid_argument", "node 'gap': manhattan: ", "x [2], y [3]")
    graph["ops"][0]["tensors"] = [[1, 2], [1, 2, 3]]
    early = http.put("graphs/g", json=graph)
    assert_problem(early, 422, "invalid_argument", "node 'gap': manhattan: ", "x [2], y [3]")
