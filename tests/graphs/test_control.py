"""`while_loop`, `scan` and `cond`."""

import pickle
import tracemalloc

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, TooLargeError, ops
from opwire.graph.reader import Reader
from opwire.ir.body import MAX_DEPTH
from opwire.wire.tensors import read_tensor
from opwire_service import embedded
from opwire_service.compiler.plan import Plan
from opwire_service.config.limits import Limits
from opwire_service.handlers.bounded_graph import BoundedGraph
from tests.ops.cases.control import body
from tests.support.case import f64
from tests.support.plans import plan_for
from tests.support.scheduling import calling, until_load_is
from tests.support.server import assert_problem

ENDLESS = {
    "name": "while_loop",
    "args": {"cond": body("n", "go", ("go", "equals", "n", "n")), "body": body("n", "n")},
    "tensors": [0],
}
NESTED = body("n", "m") | {"ops": [ENDLESS | {"outputs": ["m"]}]}
NESTED["ops"][0]["args"] = {"cond": body("n", "n"), "body": body("n", "n")}


@pytest.fixture
def graph():
    return opwire.Graph()


def recurrence(graph):
    """A loss through a scan that holds a branch and a loop, on inputs of any length."""
    xs = graph.placeholder("xs", (None, 2), "float64")
    w = graph.variable("w", f64([0.5, -0.3], [0.2, 0.8]))

    def step(h, x):
        _, h = opwire.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, w @ h), (0, h))
        h = opwire.cond(x[0] > 0, lambda: ops.Tanh(h + x).result, lambda: h * x)
        return h, h.sum()

    h, ys = opwire.scan(step, f64(1, 2), xs, reverse=True)
    loss = ((ys * ys).sum() + h[0]).named("loss")
    for gradient, name in zip(graph.gradients(loss, [w, xs]), ["dw", "dxs"], strict=True):
        gradient.named(name)


def plain_recurrence(w, xs):
    h, loss = f64(1, 2), 0
    for x in xs[::-1]:
        h = np.tanh(w @ w @ h + x) if x[0].real > 0 else w @ w @ h * x
        loss += h.sum() ** 2
    return loss + h[0]


def slopes(function, x):
    """By complex steps, which are exact."""
    steps = 1e-30j * np.eye(x.size).reshape(x.size, *x.shape)
    return np.reshape([function(x + step).imag * 1e30 for step in steps], x.shape)


def check_recurrence(client, graph, xs):
    w = graph["w"].value
    loss, dw, dxs = client.run(["loss", "dw", "dxs"], {"xs": xs}, graph=graph)
    np.testing.assert_allclose(loss, plain_recurrence(w, xs), rtol=1e-13)
    np.testing.assert_allclose(dw, slopes(lambda w: plain_recurrence(w, xs), w), rtol=1e-12)
    np.testing.assert_allclose(dxs, slopes(lambda xs: plain_recurrence(w, xs), xs), rtol=1e-12)


XS = f64([1, 2], [-0.5, 1], [0.3, -2])


def test_nested_loops_and_branches_and_their_gradients(engine, graph):
    recurrence(graph)
    for length in (3, 1, 0):
        check_recurrence(engine, graph, XS[:length])


def test_they_survive_a_file_a_pickle_and_a_server(client, graph, tmp_path):
    recurrence(graph)
    graph.save(tmp_path / "loops")
    loaded = opwire.Graph.load(tmp_path / "loops")
    check_recurrence(client, loaded, XS)
    typed = loaded["dw"].ir.node.typed
    assert pickle.loads(pickle.dumps(typed.attrs["body"])) == typed.attrs["body"]


def test_carries_may_be_nested_and_bare_numbers_take_the_dtype_of_their_use(portable, graph):
    x = graph.constant("x", [1, 2, 3], "float32")
    carry, ys = opwire.scan(
        lambda c, x: ({"sum": c["sum"] + x, "n": (c["n"][0] + 1,)}, None), {"sum": 0, "n": (0,)}, x
    )
    total, count = portable.run([carry["sum"], carry["n"][0]])
    assert (ys, total, total.dtype, count, count.dtype) == (None, 6, "float32", 3, "int64")
    assert portable.run(opwire.cond(x[0] > 1, lambda: x[1], lambda: 7)) == np.float32(7)


def test_only_the_branch_that_is_taken_runs(portable, graph):
    x, at = graph.constant("x", [1, 2]), graph.placeholder("at", (), "int64")
    y = opwire.cond(at < 2, lambda: x[at].named("picked"), lambda: -x[0])
    assert [portable.run(y, {at: n}) for n in (1, 5)] == [2, -1]
    with pytest.raises(InvalidArgumentError, match=r"cond: if_true: node 'picked': gather: "):
        portable.run(y, {at: -5})


def test_a_branch_that_does_not_fit_the_shapes_fails_only_if_it_is_taken(portable, graph):
    x = graph.placeholder("x", (None,), "float64")
    y = opwire.cond(x[0] > 0, lambda: (x + f64(1, 2)).named("pair").sum(), x.sum)
    assert portable.run(y, {x: f64(-1, 2, 3)}) == 4
    with pytest.raises(InvalidArgumentError, match="if_true: node 'pair': add: expected shapes"):
        portable.run(y, {x: f64(1, 2, 3)})


def test_a_carry_may_grow_along_an_unknown_dimension(portable, graph):
    x = graph.placeholder("x", (None,), "float64")
    (y,) = opwire.while_loop(lambda x: x.sum() < 9, lambda x: (ops.Concat([x, x]).result,), (x,))
    assert portable.run(y + 1, {x: f64(1, 2)}).tolist() == [2, 3] * 4


def test_a_result_that_is_an_operand_is_never_overwritten(as_if_large, graph):
    x = graph.placeholder("x", (64,), "float64")
    twice = x * 2
    a, b = opwire.while_loop(lambda a, b: a[0] > b[0], lambda a, b: (b, a), (twice, twice))
    got = as_if_large.run([a + 1, b * 3, twice], {x: np.ones(64)})
    assert [set(y) for y in got] == [{3}, {6}, {2}]


def test_a_carry_that_only_stops_the_loop_adds_no_nan_to_a_gradient(portable, graph):
    x = graph.variable("x", 2.0)
    _, y = opwire.while_loop(
        lambda gap, y: gap > 0, lambda gap, y: (ops.Sqrt(8 - y * x).result, y * x), (1.0, x)
    )
    assert portable.run([y, *graph.gradients(y, [x])]) == [8, 12]


def test_a_body_may_declare_a_weight_and_take_gradients(portable, graph):
    def newton(x):
        error = x * x - graph.variable("square", 9.0)
        return (x - error / graph.gradients(error, [x])[0],)

    (root,) = opwire.while_loop(lambda x: x > 3, newton, (graph.constant("start", 5.0),))
    assert portable.run([root, "square"], graph=graph) == [3, 9]


def test_mistakes_are_refused_as_the_graph_is_built(graph):
    x, leaked = graph.constant("x", [1, 2]), []
    for build, reason in [
        (lambda: opwire.while_loop(lambda x: x > 0, lambda x: (x,), (x,)), "one element"),
        (lambda: opwire.while_loop(ops.Any, lambda x: (x, x), (x,)), "a result like the carry"),
        (lambda: opwire.while_loop(lambda x: None, lambda x: x, (x,)), "to give a condition"),
        (lambda: opwire.while_loop(bool, lambda n: (n,), (0,)), "expected a graph's variable"),
        (lambda: opwire.scan(lambda c, y: (c.sum(), y), x, x), r"carry 0: expected float64\[2\]"),
        (lambda: opwire.scan(lambda c, y: c, x, x), "to give a carry and a y"),
        (lambda: opwire.cond(x[0], lambda: x, x.sum), "the dtype and rank that if_true gives"),
    ]:
        with pytest.raises(InvalidArgumentError, match=reason):
            build()
    opwire.scan(lambda c, y: (c, leaked.append(c + y)), x, x)
    with pytest.raises(ZeroDivisionError):
        opwire.scan(lambda c, y: (leaked.append(c + y), 1 / 0), x, x)
    for variable in leaked:
        with pytest.raises(InvalidArgumentError, match="exists only inside a loop or a branch"):
            variable + 1


def test_nesting_is_limited(portable, graph, http):
    def nested(x, depth):
        return opwire.cond(x > 0, lambda: nested(x + 1, depth - 1), lambda: x) if depth else x

    x = graph.constant("x", 1)
    assert portable.run(nested(x, MAX_DEPTH)) == 1 + MAX_DEPTH
    with pytest.raises(TooLargeError, match=f"nest past the limit of {MAX_DEPTH}"):
        nested(x, MAX_DEPTH + 1)
    node = ENDLESS
    for _ in range(50):
        inner = body("n", "m") | {"ops": [node | {"outputs": ["m"]}]}
        node = ENDLESS | {"args": ENDLESS["args"] | {"body": inner}}
    assert_problem(http.post("execute", json=node), 413, "too_large", "nest past the limit")


def test_a_body_is_planned_once_and_a_gradient_runs_its_loop_once(portable, graph, monkeypatch):
    x = graph.placeholder("x", (), "float64")
    _, y = opwire.while_loop(lambda i, y: i < 50, lambda i, y: (i + 1, y * x + 7), (0, x))
    targets, planned, init = [y, *graph.gradients(y, [x])], [], Plan.__init__
    monkeypatch.setattr(Plan, "__init__", lambda *args: planned.append(init(*args)))
    assert portable.run(targets, {x: 1}) == [351, 51 + 7 * sum(range(50))]
    assert len(planned) < 10
    stages = plan_for(targets, {x: np.ones(())}).stages
    assert [s.then.node.op.name for s in stages if s.then] == ["while_loop", "scan"]


def test_memory_is_flat_unless_a_gradient_needs_more_which_is_admitted(graph):
    x, n = graph.variable("x", np.ones(2048)), graph.placeholder("n", (), "int64")
    _, y = opwire.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * x), (0, x))
    (dx,) = graph.gradients(y.sum(), [x])
    with embedded(max_memory_bytes=1 << 20) as client:
        assert set(client.run(dx, {n: 10})) == {11}
        client.run(y, {n: 1})
        tracemalloc.start()
        try:
            client.run(y, {n: 1000})
            assert tracemalloc.get_traced_memory()[1] < 1 << 18
            with pytest.raises(TooLargeError, match="OPWIRE_MAX_MEMORY_BYTES"):
                client.run(dx, {n: 1000})
            assert tracemalloc.get_traced_memory()[1] < 1 << 20
        finally:
            tracemalloc.stop()


def test_bodies_count_against_the_size_of_a_graph(graph, monkeypatch):
    def chain(x):
        return sum([x] * 30, x)

    y = opwire.cond(x := graph.constant("x", 1), chain, chain, x)
    monkeypatch.setenv("OPWIRE_MAX_GRAPH_NODES", "50")
    with embedded() as client:
        with pytest.raises(TooLargeError, match="OPWIRE_MAX_GRAPH_NODES"):
            client.run(y)
        with pytest.raises(TooLargeError, match="OPWIRE_MAX_GRAPH_NODES"):
            client.execute(opwire.op("cond", 1, 1, **y.op.args))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"outputs": ["z"]}, "body: outputs: expected the name of an input or of an earlier op"),
        ({"inputs": ["n", "m"]}, "body: inputs: expected 1 name(s), got 2"),
        ({"code": "n + 1"}, "body: expected the keys inputs, shapes, ops, outputs, got 'code'"),
        ({"shapes": {"n": [2]}}, "body: input 0: expected float64[2], got float64[]"),
        (body("n", "n", ("n", "neg", "n")), "node 'n': neg: outputs: 'n' is defined twice"),
        (body("n", "m", ("m", "add", "n", {"ref": "w"})), "body: node 'm': add: y: "),
        (body("n", "m", ("m", "less", "n", 1)), "carry 0: expected float64[], got bool[]"),
    ],
)
def test_a_bad_body_is_refused(http, change, reason):
    args = ENDLESS["args"] | {"body": body("n", "n") | change}
    response = http.post("execute", json=ENDLESS | {"args": args})
    assert_problem(response, 422, "invalid_argument", reason)


def test_inline_tensors_are_counted_and_admitted_as_they_are_read():
    wide = [
        {"name": "add_n", "tensors": [*range(400 * k, 400 * k + 400)], "outputs": [f"y{k}"]}
        for k in range(3)
    ]
    reserved, graph = [], BoundedGraph(Limits(max_graph_nodes=150), 3)
    graph.reserve = reserved.append
    Reader(graph, read_tensor).read({"ops": wide})
    assert sum(reserved) >= 1200 * 1000
    loop = ENDLESS | {"args": ENDLESS["args"] | {"body": body("n", "n") | {"ops": wide}}}
    with pytest.raises(TooLargeError, match=r"node 'y1': .*OPWIRE_MAX_GRAPH_NODES"):
        Reader(graph, read_tensor).read({"ops": [loop | {"outputs": ["n"]}]})


def test_too_many_outputs_are_refused_before_any_is_read(http):
    args = ENDLESS["args"] | {"cond": body("n", "n") | {"outputs": ["undefined"] * 2000}}
    response = http.post("execute", json=ENDLESS | {"args": args})
    assert_problem(response, 413, "too_large", "cond: outputs: 2000 tensors")


@pytest.mark.parametrize("step", [body("n", "n"), NESTED], ids=["on a tape", "in Python"])
def test_an_endless_loop_lets_others_run_and_ends_with_its_deadline_or_its_caller(server, step):
    endless = ENDLESS | {"args": ENDLESS["args"] | {"body": step}}
    response = server.post("execute", endless, headers={"Opwire-Timeout": "0.1"})
    assert_problem(response, 504, "deadline_exceeded")
    with calling(server, endless, route="execute"):
        until_load_is(server, running=1, waiting=0)
        assert server.post("execute", {"name": "neg", "tensors": [1]}).status_code == 200
    until_load_is(server, running=0, waiting=0)


def test_a_bad_value_ends_a_loop_that_would_be_endless(engine, graph):
    x = graph.constant("x", [1, 1, 1])
    n, _ = opwire.while_loop(lambda n, y: y < 2, lambda n, y: (n + 1, x[n]), (0, x[0]))
    with pytest.raises(InvalidArgumentError, match=r"gather: .*3"):
        engine.run(n)
