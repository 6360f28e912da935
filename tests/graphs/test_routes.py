"""Graphs by plain JSON."""

import pytest

from tests.support.server import assert_problem, serving


def node(output, name, *tensors, **args):
    return {"name": name, "tensors": list(tensors), "args": args, "outputs": [output]}


def data(response):
    assert response.status_code == 200, response.text
    return {name: tensor["data"] for name, tensor in response.json()["outputs"].items()}


DOT = [node("y", "multiply", "x", "w"), node("loss", "reduce_sum", "y")]
DESCENT = {
    "placeholders": {"x": {"dtype": "float32", "shape": [None, 3]}},
    "tensors": {"w": {"ref": "w"}},
    "ops": [*DOT, node("step", "multiply", "dw", 0.5), node("new_w", "subtract", "w", "step")],
    "gradients": {"of": "loss", "wrt": {"w": "dw"}},
}


@pytest.fixture(autouse=True)
def weights(http):
    http.put("tensors/w", json={"dtype": "float32", "data": [4, 5, 6]})


def test_a_graph_fetches_differentiates_and_keeps(http):
    graph = {
        "tensors": {"x": [1, 2, 3], "w": {"ref": "w"}},
        "ops": DOT,
        "gradients": {"of": "loss", "wrt": {"w": "dw"}},
        "fetch": ["loss"],
        "keep": {"dw": "last_gradient"},
    }
    loss = {"dtype": "float64", "shape": [], "data": [32]}
    assert http.post("run", json=graph).json() == {"outputs": {"loss": loss}, "device": "cpu"}
    gradient = {"dtype": "float32", "shape": [3], "data": [1, 2, 3]}
    assert http.get("tensors/last_gradient").json() == gradient


def test_a_registered_graph_takes_only_feeds_and_reads_refs_afresh(http):
    assert http.put("graphs/descent", json=DESCENT | {"fetch": ["loss"]}).status_code == 200
    assert http.get("graphs").json() == {"graphs": [{"name": "descent"}]}
    described = http.get("graphs/descent").json()
    assert (described["placeholders"], described["refs"]) == (DESCENT["placeholders"], ["w"])

    def run(x, **rest):
        return http.post("graphs/descent/run", json={"tensors": {"x": x}, **rest})

    step = {"fetch": ["w"], "keep": {"new_w": ["w", "copy"]}}
    assert data(run([[2, 2, 2]], **step)) == {"w": [4, 5, 6]}  # From before the write.
    assert data(run([[1, 0, 0], [0, 1, 0]])) == {"loss": [7]}
    assert http.get("tensors/copy").json()["data"] == [3, 4, 5]
    assert_problem(run([[1, 2]]), 422, "invalid_argument", "'x': expected float32[None, 3]")
    assert_problem(
        http.post("graphs/descent/run", json={}), 422, "invalid_argument", "placeholder 'x'"
    )
    http.put("tensors/w", json={"dtype": "float32", "data": [1]})
    assert_problem(run([[1, 2, 3]]), 422, "invalid_argument", "'w' is now float32[1]")
    assert http.delete("graphs/descent").status_code == 204
    assert_problem(run([[1, 2, 3]]), 404, "not_found", "no graph named 'descent'")


def test_bare_values_are_typed_at_each_use(http):
    graph = {
        "tensors": {"two": 2, "places": [1, 0], "w": {"ref": "w"}},
        "ops": [
            node("scaled", "multiply", "w", "two"),
            node("picked", "gather", "scaled", "places"),
            node("mixed", "multiply", "picked", "places"),
            node("last", "gather", "w", "two"),
            node("loss", "reduce_sum", "mixed"),
        ],
        "gradients": {"of": "loss", "wrt": {"two": "d_two", "places": "d_places"}},
        "fetch": ["scaled", "mixed", "last", "d_two", "d_places"],
    }
    outputs = http.post("run", json=graph).json()["outputs"]
    assert [(tensor["dtype"], tensor["data"]) for tensor in outputs.values()] == [
        ("float32", [8, 10, 12]),
        ("float64", [10, 0]),
        ("float32", [6]),
        ("float64", [5]),
        ("float64", [10, 8]),
    ]


def test_ops_may_come_in_any_order_and_gradients_may_be_stacked(http):
    graph = {
        "tensors": {"x": [1, 2]},
        "ops": [node("y", "multiply", "x2", "x"), node("x2", "square", "x")],
        "gradients": [
            {"of": "dy", "wrt": {"x": "ddy"}, "seed": [1, 10]},
            {"of": "y", "wrt": {"x": "dy"}, "seed": 1},
        ],
        "fetch": ["dy", "ddy"],
    }
    assert data(http.post("run", json=graph)) == {"dy": [3, 12], "ddy": [6, 120]}


def test_only_what_is_fetched_is_computed(http):
    ops = [
        node("bad", "gather", [1], [9]),
        node("huge", "broadcast_to", 1, shape=[10**6, 10**6]),
        node("fine", "neg", 1),
    ]
    assert data(http.post("run", json={"ops": ops, "fetch": ["fine"]})) == {"fine": [-1]}
    assert http.post("run", json={"ops": ops, "fetch": ["bad"]}).status_code == 422
    assert http.post("run", json={"ops": ops, "fetch": ["huge"]}).status_code == 413


def test_an_arg_that_is_computed_is_folded_in_and_admitted_when_it_is_known(http):
    def run(side):
        ops = [node("shape", "add", [0, 1], side), node("grid", "broadcast_to", 2, "shape")]
        ops.append(node("total", "reduce_sum", "grid"))
        return http.post("run", json={"ops": ops, "fetch": ["total"]})

    assert data(run(3)) == {"total": [24]}
    assert_problem(run(10**6), 413, "too_large", "OPWIRE_MAX_MEMORY_BYTES")
    assert_problem(run(-1), 422, "invalid_argument", "node 'grid': broadcast_to: shape")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"ops": [node("z", "add", "x", [1, 2])]}, "node 'z': add: expected shapes that broadcast"),
        ({"ops": [node("z", "exp", "xx")]}, "node 'z': exp: x: the graph has nothing named 'xx'"),
        ({"ops": [node("z", "exp", "v"), node("v", "exp", "z")]}, "'z' depends on itself"),
        ({"ops": [node("x", "exp", 1)]}, "node 'x': 'x' is defined twice"),
        ({"ops": [node("z", "Pow_bp", 1, 1, 1)]}, "node 'z': Pow_bp: outputs: expected 2"),
        ({"ops": [{"name": "exp", "tensors": [1]}]}, "ops[0]: outputs: expected this key"),
        ({"ops": [3]}, "ops[0]: expected an object"),
        ({"fetch": ["nothing"]}, "fetch: the graph has nothing named 'nothing'"),
        ({"keep": {"x": "a", "w": "a"}}, "keep: expected each name once"),
        ({"keep": {"x": 1}}, "keep: expected a name"),
        ({"keep": {}, "fetch": []}, "something to fetch or keep"),
        ({"fetches": []}, "did you mean 'fetch'"),
        ({"gradients": {"of": "x", "wrt": {"x": "dx"}}}, "'x': expected one element"),
        ({"gradients": {"of": "x"}}, "gradients: wrt: expected this key"),
        ({"tensors": {"x": [1, [2]]}}, "tensor 'x': the data is ragged"),
        (
            {
                "ops": [node("y", "polygamma", "x", 1)],
                "gradients": {"of": "y", "wrt": {"x": "dx"}, "seed": 1},
            },
            "node 'y': polygamma has no gradient rule for n",
        ),
    ],
)
def test_a_graph_is_checked_whole_before_anything_runs(http, change, words):
    graph = {"tensors": {"x": [1, 2, 3], "w": {"ref": "w"}}, "fetch": ["x"], "keep": {"x": "w"}}
    assert_problem(http.post("run", json=graph | change), 422, "invalid_argument", words)
    assert http.get("tensors/w").json()["data"] == [4, 5, 6]


def test_nodes_are_counted_as_gradients_add_them():
    def chain(length):
        return [node(f"v{k + 1}", "tanh", f"v{k}") for k in range(length)]

    with serving("--max-graph-nodes", "100") as server:

        def run(ops, **rest):
            return server.post("run", {"tensors": {"v0": 0}, "ops": ops, "fetch": ["v1"], **rest})

        assert data(run(chain(100))) == {"v1": [0]}
        assert_problem(run(chain(101)), 413, "too_large", "OPWIRE_MAX_GRAPH_NODES")
        blocks = [{"of": f"v{k}", "wrt": {"v0": f"v{k + 1}"}} for k in range(1, 18)]
        assert_problem(run(chain(1), gradients=blocks[:16]), 413, "too_large", "MAX_GRAPH_NODES")
        assert_problem(run(chain(1), gradients=blocks), 413, "too_large", "17 blocks")


def test_a_small_request_cannot_grow_a_huge_graph(http):
    blocks = [{"of": f"g{k}", "wrt": {"x": f"g{k + 1}"}} for k in range(16)]
    graph = {"tensors": {"x": 2}, "ops": [node("g0", "Pow", "x", "x")], "gradients": blocks}
    response = http.post("run", json=graph | {"fetch": ["g16"]})
    assert_problem(response, 413, "too_large", "past the limit of 10100 nodes")
