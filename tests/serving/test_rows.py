"""Which graphs `max_batch` accepts. For each that it does, a batch must equal its rows alone."""

from dataclasses import replace

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, ops
from opwire.composites.sizes import counting
from opwire.primitives.checks import after, check_true
from opwire.primitives.comparison import where
from opwire.primitives.indexing import gather, gather_nd
from opwire.primitives.joining import concat, stack
from opwire.primitives.matmul import xw_plus_b
from opwire.primitives.padding import pad
from opwire.primitives.shape import axis_size, broadcast_as, permuted, reshape, reshape_as
from tests.ops.cases import GRADIENTS
from tests.support.families import by_family
from tests.support.onnx_models import model_of

MIXES, COUNTS, NUMBERS = "mixes the rows", "how many rows", "a row's place"
W = np.arange(36.0).reshape(6, 6) / 36


def count(x):
    return axis_size(x, 0)


def heads(x):
    """Attention with two heads, which are merged with the rows as PyTorch's own layer does."""
    steps = permuted(x, [1, 0, 2])
    merged = permuted(
        reshape(steps, stack([axis_size(x, 1), 2 * count(x), 0 * count(x) + 3])), [1, 0, 2]
    )
    mixed = ops.SoftMax(merged @ permuted(merged, [0, 2, 1])).result @ merged
    return permuted(reshape_as(permuted(mixed, [1, 0, 2]), steps), [1, 0, 2])


def picks(x):
    return ops.ArgMax(x[:, :, 0], axis=1).result


# Each is a function of x, which is [None, None, 6].
ACCEPTED = {
    "a layer on merged axes": lambda x: reshape_as(x.reshape(-1, 6) @ W, x),
    "a layer with a bias": lambda x: xw_plus_b(x, W, W[0]),
    "a check on sizes": lambda x: after(x, [check_true(6 * count(x) % count(x) == 0)]),
    "a check on each row": lambda x: after(x, [check_true(abs(x) < 99)]),
    "attention": heads,
    "a mean by the length": lambda x: x.sum(1) / axis_size(x, 1).astype("float64"),
    "positions": lambda x: x + counting(axis_size(x, 1), 1).astype("float64"),
    "a class token": lambda x: concat([broadcast_as(W[:1], x[:, :1]), x], axis=1),
    "a pick from its own row": lambda x: gather_nd(x, stack([counting(count(x)), picks(x)], -1)),
    "a table": lambda x: gather(W, picks(x)),
    "rows as columns": lambda x: (W @ x[:, 0].T).T,
    "sizes that it has to find": lambda x: x[:, :, 0] @ W[:4],
}
REFUSED = {
    "a mean over the batch": (lambda x: x - x.mean(0), MIXES),
    "a scale from the whole batch": (lambda x: x / abs(x).max(), MIXES),
    "a softmax down the batch": (lambda x: ops.SoftMax(x, axis=0).result, MIXES),
    "a running sum": (lambda x: ops.CumSum(x, axis=[0]).result, MIXES),
    "a running sum of all": (lambda x: ops.CumSum(x).result, MIXES),
    "a reversal": (lambda x: x[::-1], MIXES),
    "the first row": (lambda x: x + x[:1], MIXES),
    "a rotation": (lambda x: concat([x[1:], x[:1]]), MIXES),
    "a shift": (lambda x: pad(x, [[1, -1], [0, 0], [0, 0]]), MIXES),
    "all pairs": (lambda x: (x[:, 0] @ x[:, 0].T).sum(1), MIXES),
    "a reshape for a transpose": (lambda x: reshape_as(x[:, 0].T, x[:, 0]), "first axis|" + MIXES),
    "two layouts": (lambda x: reshape_as(x.reshape(-1) + x.T.reshape(-1), x), MIXES),
    "another's row": (lambda x: gather(x, picks(x)), MIXES),
    "swapped coordinates": (
        lambda x: gather_nd(x, stack([picks(x), counting(count(x))], -1)),
        NUMBERS,
    ),
    "its place": (lambda x: x[:, 0, 0] + counting(count(x)).astype("float64"), NUMBERS),
    "a table by place": (lambda x: gather(np.ones(99), counting(count(x))), NUMBERS),
    "the count": (lambda x: x / count(x).astype("float64"), COUNTS),
    "a lone row is special": (lambda x: where(count(x) == 1, x, -x), COUNTS),
    "a large batch is special": (lambda x: where(count(x) < 5, x, -x), COUNTS),
    "only some rows": (lambda x: x[:4], COUNTS),
    "a check across rows": (lambda x: after(x, [check_true(x.sum() < count(x))]), "rows"),
    "a total": (lambda x: x.sum(), MIXES),
    "rows last": (lambda x: x.T, "first axis"),
    "dropout": (lambda x: ops.DropOut(x, 0.5).result, "random"),
    "a loop": (
        lambda x: opwire.while_loop(lambda y: y.sum() < 9, lambda y: (y + 1,), (x,))[0],
        "loop",
    ),
}


def assert_rows_stand_alone(client, feeds):
    """Of the graph "g". With no other call running, each runs as it is."""
    together = client.run(feeds=feeds, graph="g")
    for k in range(len(next(iter(feeds.values())))):
        alone = client.run(feeds={name: x[k : k + 1] for name, x in feeds.items()}, graph="g")
        for name, y in alone.items():
            np.testing.assert_allclose(y, together[name][k : k + 1], 1e-9, 1e-12, strict=True)


def register(client, function, shape=(None, None, 6)):
    graph = opwire.Graph()
    y = function(graph.placeholder("x", shape, "float64"))
    client.register(graph, "g", [y], max_batch=8)


@pytest.mark.parametrize("title", ACCEPTED)
def test_graphs_that_keep_rows_apart_are_accepted(portable, title):
    register(portable, ACCEPTED[title])
    assert_rows_stand_alone(portable, {"x": np.random.default_rng(0).normal(size=(3, 4, 6))})


@pytest.mark.parametrize("title", REFUSED)
def test_the_others_are_refused_by_the_name_of_a_node(portable, title):
    function, reason = REFUSED[title]
    with pytest.raises(InvalidArgumentError, match=f"^max_batch: node '.+': .*({reason})"):
        register(portable, function)


def test_every_feed_needs_a_first_axis_of_any_size(portable):
    with pytest.raises(InvalidArgumentError, match="placeholder 'x': expected a first axis"):
        register(portable, abs, (3, 6))


def test_onnx_models_are_followed_through_their_shape_arithmetic(portable):
    def register_model(last):
        text = f"""(float[n, s, 6] x) => (float[] y) {{
            zero = Constant<value_ints = [0]>()  one = Constant<value_ints = [1]>()
            rest = Constant<value_ints = [-1, 3]>()
            sizes = Shape(x)  n_rows = Slice(sizes, zero, one)
            shape = Concat<axis = 0>(n_rows, rest)  split = Reshape(x, shape)
            {last}
        }}"""
        portable.register(opwire.from_onnx(model_of(text)), "g", max_batch=8)

    register_model("y = Softmax(split)")
    assert_rows_stand_alone(portable, {"x": np.arange(72, dtype=np.float32).reshape(3, 4, 6)})
    with pytest.raises(InvalidArgumentError, match=f"reduce_m(in|ax): it {MIXES}"):
        register_model("y, scale, point = DynamicQuantizeLinear(split)")


@by_family("sample", [each for each in GRADIENTS if not each.op.definition.elementwise])
def test_no_op_that_mixes_rows_is_accepted(portable, sample):
    """The tensors that have as many rows as the op's first are fed, and the rest are constants."""
    graph, tensors = opwire.Graph(), sample.op.tensors
    rows = next(iter(tensors.values()), np.zeros(())).shape[:1]
    feeds = {key: x for key, x in tensors.items() if rows and x.shape[:1] == rows}
    fields = tensors | {
        k: graph.placeholder(k, [None, *x.shape[1:]], x.dtype) for k, x in feeds.items()
    }
    try:
        op = replace(sample.op, **sample.op.definition.signature.by_field(fields.items()))
        portable.register(graph, "g", graph.add(op), max_batch=8)
    except InvalidArgumentError:
        return
    assert_rows_stand_alone(portable, feeds)
