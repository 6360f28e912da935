"""A run assumes that its checks on values pass, and is repeated if one did not."""

import numpy as np
import pytest

import opwire
from opwire import ops

TABLE = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize("index", [4, -5, 2**40, -(2**63)])
@pytest.mark.parametrize(
    "build",
    [
        lambda ids: ops.Gather(TABLE, ids),
        lambda ids: ops.Gather(TABLE, ids.astype(np.float64)),
        lambda ids: ops.ScatterAdd(TABLE, ids, TABLE[:2]),
    ],
)
def test_a_kernel_behind_a_failed_check_stays_within_its_arrays(cuda, build, index):
    with pytest.raises(opwire.InvalidArgumentError, match="is outside an axis of size 4"):
        cuda.execute(build(np.array([1, index])))
    assert cuda.execute(ops.Gather(TABLE, [-1])).tolist() == [[9, 10, 11]]


def test_the_first_failure_is_reported_and_not_one_that_it_causes(cuda):
    graph = opwire.Graph()
    ids = graph.placeholder("ids", (2,), "int64")
    sizes = ops.Gather(np.array([-1, 2]), ids).result
    with pytest.raises(opwire.InvalidArgumentError, match="7 is outside an axis of size 2"):
        cuda.run(ops.Reshape(np.ones(4), sizes).result, {ids: [7, 7]})


def test_a_loop_does_not_go_on_from_a_failed_check(cuda):
    """Were the bad index taken for 0, the loop would never end."""
    graph = opwire.Graph()
    start = graph.placeholder("start", (), "int64")
    successors = np.array([2, 9, 0])
    (end,) = opwire.while_loop(
        lambda n: n >= 0, lambda n: (ops.Gather(successors, n).result,), (start,)
    )
    with pytest.raises(opwire.InvalidArgumentError, match="9 is outside an axis of size 3"):
        cuda.run(end, {start: 1})


def test_every_product_is_checked_however_many_are_still_unread(cuda):
    graph = opwire.Graph()
    x = graph.placeholder("x", (1, 3), "float32")
    signs = [np.float32([[1], [1], [-1]]) / 2**k for k in (0, 9, 10, 11, 12, 13)]
    got = cuda.run([x @ each for each in signs], {x: np.full((1, 3), 2**127, np.float32)})
    assert [y.item() for y in got] == [2.0 ** (127 - k) for k in (0, 9, 10, 11, 12, 13)]
