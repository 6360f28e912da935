"""Reading and writing by any index gives what NumPy gives."""

import numpy as np
import pytest

import opwire
import opwire.array as xp
from opwire.ir.indexing import updated
from tests.support.plans import plan_for

BLOCK = np.arange(72.0).reshape(3, 4, 2, 3)


def random_index(rng, shape):
    entries, sizes = [], list(shape)
    while sizes and rng.random() < 0.85:
        kind, size = rng.integers(9), sizes[0]
        if kind == 0:
            entries.append(None)
        elif kind == 1:
            entries.append(rng.choice([True, True, False]) if rng.random() < 0.5 else None)
        elif kind == 2 and not any(entry is ... for entry in entries):
            entries.append(...)
            return (*entries, *random_index(rng, sizes[rng.integers(len(sizes)) + 1 :])[:2])
        elif kind == 3:
            spanned = [sizes.pop(0) for _ in sizes[: rng.integers(1, 3)]]
            entries.append(rng.random(spanned) < 0.5)
        else:
            ends = [rng.choice([None, -size, -1, 0, 1, 9]) for _ in "ab"]
            array = rng.integers(-size, size, [(), (1,), (2,), (2, 1)][rng.integers(4)])
            options = [int(rng.integers(-size, size)), slice(*ends, rng.choice([1, -1, 2]))]
            entries.append([*options, slice(None), np.asarray(array)][rng.integers(4)])
            sizes.pop(0)
    return tuple(entries)


def examples(count):
    """Each has an index, and a value that broadcasts to what it picks, or None if it is bad."""
    rng = np.random.default_rng(1)
    for _ in range(count):
        index = random_index(rng, BLOCK.shape)
        try:
            shape = BLOCK[index].shape
        except IndexError:
            yield index, None
        else:
            sizes = [n if rng.random() < 0.7 else 1 for n in shape[rng.integers(len(shape) + 1) :]]
            yield index, -np.asarray(rng.random(sizes))


def after_writing(x, index, value):
    x = x.copy()
    x[index] = value
    return x


@pytest.mark.parametrize("backend", ["portable", "as_if_large"])
def test_arrays_agree_with_numpy(request, backend):
    engine = request.getfixturevalue(backend)
    x = xp.asarray(BLOCK, device=engine)
    for k, (index, value) in enumerate(examples(80)):
        own = tuple(
            xp.asarray(e, device=engine) if type(e) is np.ndarray and k % 3 else e for e in index
        )
        if value is None:
            with pytest.raises(IndexError):
                np.asarray(x[own])
            continue
        got, written = x[own], after_writing(x, own, value)
        np.testing.assert_array_equal(np.asarray(got), BLOCK[index], str(index), strict=True)
        np.testing.assert_array_equal(written, after_writing(BLOCK, index, value), str(index))


def test_variables_of_unknown_shape_agree_with_numpy_and_have_gradients(portable):
    for index, value in examples(40):
        if value is None:
            continue
        graph = opwire.Graph()
        x = graph.placeholder("x", [None] * 4, "float64")
        v = graph.placeholder("v", value.shape, "float64")
        own = [
            graph.constant(f"i{k}", e) if type(e) is np.ndarray else e for k, e in enumerate(index)
        ]
        read, written = x[tuple(own)], updated(x, tuple(own), v)
        fetches = [read, written, *graph.gradients(read.sum() + written.sum(), [x, v])]
        got = portable.run(fetches, {x: BLOCK, v: value})
        # Elements are told apart by their values, so counting them gives the gradients.
        expected = [BLOCK[index], after_writing(BLOCK, index, value)]
        seen = np.concatenate(expected, axis=None)
        expected += [(source[..., None] == seen).sum(-1) for source in (BLOCK, value)]
        for mine, want in zip(got, expected, strict=True):
            np.testing.assert_array_equal(mine, want, str(index))


@pytest.mark.parametrize(
    "index", [3, (0, -5), [3], ([0], [4]), 0.5, "a", np.array([0.0]), [True], (0,) * 5], ids=repr
)
def test_a_bad_index_is_an_index_error(client, index):
    x = xp.asarray(BLOCK, device=client)
    with pytest.raises(IndexError):
        np.asarray(x[index])
    with pytest.raises(IndexError):
        np.asarray(after_writing(x, index, 0))


def test_filling_by_a_mask_is_one_select():
    x = opwire.Graph().placeholder("x", (3, 2), "float32")
    assert updated(x, x < 0, 0).op.op_name == "select"
    assert updated(x, x[:, 0] < 0, [1, 2]).op.op_name == "select"


def test_filling_row_by_row_writes_in_place_and_spares_what_is_still_read(as_if_large):
    def fill(module, **device):
        x, rows = module.zeros((20, 3), **device), []
        for k in range(1, 20):
            x[k] = x[k - 1] * 2 + k
            x[[k, 0], [1, 2]] = -k
            rows += [x[k].copy(), x.copy()] * (k % 9 == 0)
        return [x, *rows]

    for got, want in zip(fill(xp, device=as_if_large), fill(np), strict=True):
        np.testing.assert_array_equal(got, want)


def test_a_chain_of_writes_copies_once():
    graph = opwire.Graph()
    y = x = graph.placeholder("x", (20, 3), "float64")
    for k in range(1, 20):
        y = updated(y, k, y[k - 1] * 2)
    plan = plan_for(y, {x: np.zeros(x.shape)})
    runs = [(s.node.op.kernel, plan.schedule.sizes(()).calls[s.task]) for s in plan.stages[0].steps]
    assert [call.donated for name, call in runs if name == "assemble"] == [None, *[0] * 18]
