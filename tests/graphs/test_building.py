"""Variables behave as NumPy's arrays do, and a graph can be read by people."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

import opwire
from opwire import InvalidArgumentError, ops
from tests.support.case import assert_close, f32, i32

pytestmark = pytest.mark.one_process  # These tests start no server.

CUBE = np.arange(24.0).reshape(2, 3, 4)
BINARY = "add sub mul truediv floordiv mod pow matmul lt le gt ge eq ne"


def check(client, function, *arrays):
    """On placeholders whose dimensions are known, and on ones whose dimensions are not."""
    expected = np.asarray(function(*arrays))
    for is_known in (True, False):
        graph = opwire.Graph()
        feeds = {
            graph.placeholder(f"p{k}", a.shape if is_known else [None] * a.ndim, a.dtype): a
            for k, a in enumerate(arrays)
        }
        result = function(*feeds)
        assert result.shape == expected.shape or not is_known
        assert_close(client.run(result, feeds), expected, 1e-6)


@pytest.mark.parametrize("function", [getattr(operator, name) for name in BINARY.split()])
@pytest.mark.parametrize("make", [f32, i32])
def test_binary_operators(portable, function, make):
    x, y = make([7, -3], [2, 5]), make(2, 3)
    check(portable, function, x, y)
    check(portable, lambda y: function(x, y), y)
    if function is not operator.matmul:
        check(portable, lambda x: function(x, 2), x)
        check(portable, lambda y: function(3, y), y)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: +abs(-x),
        lambda x: ~(x > 3) | (x > 20) & (x < 23) ^ (x == 21),
        lambda x: x * (x > 3),
        lambda x: x.T.reshape(4, -1),
        lambda x: x.mT.astype("int16") / 2.5,
        lambda x: x.sum(1) * x.mean() + x.max((0, 1)) - x.min(),
        lambda x: (x > 3).sum() + (x > 3).mean(0),
        lambda x: x[[1, -2]],
        lambda x: x[:, np.array([[0], [2]]), ::-1],
        lambda x: x[None, 1, [0, 2]],
        lambda x: x[..., [3], None],
        lambda x: x[..., [1, 1], 2],
        lambda x: x[0, :1, [0]],
        lambda x: x[:, [[0], [2]], [1, -1]],
        lambda x: x[[True, False], True],
        lambda x: x[np.int8(1), -(10**30) : 10**30],
    ],
)
def test_other_operators_and_indexing(portable, function):
    check(portable, function, CUBE)


@given(basic_indices(CUBE.shape, allow_newaxis=True))
def test_any_basic_index(portable, index):
    check(portable, lambda x: x[index], CUBE)


@pytest.mark.parametrize(
    "index",
    [
        2,
        (0, 0, 0, 0),
        (..., ...),
        0.5,
        slice(0, 1, 0),
        [True, False, True],
        ([0, 1], [0, 1, 2]),
        (0, [3]),
    ],
    ids=repr,
)
def test_a_bad_index_is_refused(index):
    with pytest.raises(InvalidArgumentError):
        opwire.Graph().constant("cube", CUBE)[index]


@pytest.mark.parametrize("use", [bool, list, len, np.asarray, lambda x: x & x])
def test_python_cannot_mistake_a_variable_for_its_value(use):
    with pytest.raises(TypeError):
        use(opwire.Graph().placeholder("p", (None,), "int32"))


def test_building_checks_each_op():
    graph = opwire.Graph()
    x = graph.placeholder("x", (None, 4))
    for words, build in {
        "matmul: expected as many columns": lambda: x @ np.ones((3, 2)),
        "Exp: out: expected none in a graph": lambda: ops.Exp(x, out=np.ones((1, 4), "float32")),
        "already has a value named 'x'": lambda: graph.constant("x", 1),
        "belongs to another graph": lambda: x + opwire.Graph().constant("c", 1),
        "several outputs": lambda: ops.PowBp(x, 2, 1).result,
        "got the op Exp.*; use its .result": lambda: ops.Sum(ops.Exp(x)),
        "run by client.execute": lambda: ops.Exp(1).result,
        "expected one element": lambda: graph.gradients(x, [x]),
        "expected a float dtype": lambda: graph.gradients(x > 0, [x]),
    }.items():
        with pytest.raises(InvalidArgumentError, match=words):
            build()
    with pytest.raises(AttributeError, match=r"Maximum .* or ReduceMax"):
        ops.Max  # noqa: B018
    with pytest.raises(AttributeError, match="is RectifiedLinear"):
        ops.Relu  # noqa: B018


def test_a_graph_copies_the_arrays_that_it_is_given(portable):
    array = f32(1, 2)
    first, second = opwire.Graph().variable("v", array, "float64") + array
    array[:] = 0
    assert portable.run([first, second]) == [2, 4]


def test_gradients_leave_only_the_nodes_that_they_need(capsys):
    graph = opwire.Graph()
    x, w = graph.placeholder("x", (None, 2)), graph.variable("w", f32(1, 2))
    y = ops.CumSum(x @ w * 0.5, reverse=True).result.named("y")
    graph.gradients(y, [y], seed=1)
    graph.gradients(ops.Exp(w[0]).result, [x])
    assert not [variable for variable in graph if "grad/" in variable.name]
    graph.summary()
    assert capsys.readouterr().out.splitlines()[:7] == [
        "Name             Tensor            From",
        "x                float32[None, 2]  placeholder",
        "w                float32[2]        variable",
        "matmul_2         float32[None]     matmul(x, w)",
        "constant_3       float32[]         constant 0.5",
        "multiply_4       float32[None]     multiply(matmul_2, constant_3)",
        "y                float32[None]     cumsum(multiply_4, reverse=True)",
    ]


def test_the_drawing_keeps_names_as_text():
    graph = opwire.Graph()
    (-graph.placeholder(r'"]; \N &lt;', ())).named("y")
    assert graph.to_dot().splitlines() == [
        "digraph {",
        r'  n0 [label="\"]; \\N &amp;lt;\nplaceholder\nfloat32[]", shape=invhouse];',
        r'  n1 [label="y\nneg\nfloat32[]", shape=box];',
        "  n0 -> n1;",
        "}",
    ]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint32", "int32"])
def test_a_sum_of_small_integers_widens_as_in_numpy_and_the_op_does_not(portable, dtype):
    data = np.full(3, 1 if dtype == "bool" else np.iinfo(dtype).max, dtype)
    x = opwire.Graph().constant("x", data)
    total, mean = portable.run([x.sum(), x.mean()])
    assert (total, total.dtype, mean) == (3 * int(data[0]), data.sum().dtype, data[0])
    if dtype != "bool":
        square = np.ones((2, 2), dtype)
        kept = ops.Sum(x), ops.ASum(x), ops.Trace(square), ops.SufficientStatistics(square, axis=0)
        assert {spec.dtype for op in kept for spec in op.specs} == {data.dtype}


def test_what_has_no_value_yet_is_neither_true_nor_false():
    x = opwire.Graph().constant("x", 5)
    for pending in x < 1, ops.LessThan(5, 1), opwire.Spec((), "bool"):
        with pytest.raises(TypeError, match="has no value"):
            bool(pending)
