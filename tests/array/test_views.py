"""Views, assignment and in-place operators: the same statements on NumPy and on a server."""

import numpy as np
import pytest

import opwire.array as xp

STATEMENTS = [
    "y = x[1:3, ::2]; y[...] = -1",
    "y = x[2]; x += 1",
    "y = x[2]; y *= 2; y[1:] -= y[:-1]",
    "y = xp.reshape(x, (-1,)); y[::21] += 0.5",
    "y = x.T; y[3] = 7; y = y[::-1][2:5]; y += 1",
    "y = xp.reshape(x.T, (-1,)); y[0] = 99",
    "y = xp.reshape(x[:, :4], (20, 2, 2)); y[3, 1] = 99",
    "y = x[:, :4].ravel(); y[0] = 99; x[1, 0] = 5",
    "y = x.flatten(); y[0] = 99",
    "y = xp.moveaxis(x.reshape(4, 5, 20), 0, 2); y[1, 2] = xp.arange(4.0)",
    "y = xp.squeeze(xp.expand_dims(x, axis=0), axis=0).mT; y[y > 390] = 0",
    "y = xp.flip(x, axis=1); y[:, 0] = -1",
    "y = xp.broadcast_to(x[0], (3, 20)); x[0, 1] = -1",
    "y = xp.unstack(x, axis=1)[17]; y += 1",
    "y = xp.split(x, [2, 5], axis=1)[1]; y[...] = 0",
    "y = x[0, 1]; x[0, 1] = x[1, 0]; x[1, 0] = y",
    "y = x[0, 1, ...]; y += 5",
    "y = x[[1, 2]]; y += 1",
    "y = xp.asarray(x); y += 1",
    "y = xp.asarray(x, copy=True); y += 1",
    "y = xp.astype(x, xp.float64, copy=False); y += 1",
    "y = +x; y += 1",
    "y = x[-3, None, 18:13:-2]; x[17, 14:18] += 2; x[..., -1] = 3",
    "y = x[4:8]; x[4:8, 3] = 1; x[16:] = y; x[19, ..., 0] = -1",
    "y = x\nfor _ in range(18): y = y[1:].T[::-1]\ny += 1000",
    "y = x[0].imag\nfor _ in range(18): y = y[1:]\nx += 1",
    "x = x + 1j; y = x.imag; y[2] = 5; x.real[3] = 0; x[0] *= 1j",
    "x = xp.astype(x, xp.float32); y = x; x /= xp.asarray([3.0]); x **= 2",
    "x = xp.astype(x, xp.int32); y = x[3]; y <<= 2; y %= 7; y |= 8; y //= 2",
    "x = -x; y = x[:3]; y.sort()",
    "y = x[:3]; y @= xp.eye(20)[::-1]",
]


@pytest.mark.parametrize("statement", STATEMENTS)
@pytest.mark.parametrize("step", ["", "xp.eval(x)"])
def test_statements_leave_what_they_leave_in_numpy(portable, statement, step):
    data = np.arange(400.0).reshape(20, 20)
    exec(statement, expected := {"xp": np, "x": data.copy()})
    with xp.default_device(portable):
        got = {"xp": xp, "x": xp.asarray(data)}
        exec(statement.replace("; ", f"; {step or 'pass'}; "), got)
    for name in "yx":
        np.testing.assert_allclose(np.asarray(got[name]), expected[name], rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("x += 0.5", TypeError),
        ("x += xp.zeros((2, 20), dtype=xp.int64)", ValueError),
        ("xp.broadcast_to(x, (2, 20))[0] = 1", ValueError),
        ("xp.reshape(x.reshape(4, 5).T, (-1,), copy=False)", ValueError),
        ("x[20]", IndexError),
        ("x[-21] = 0", IndexError),
        ("x[0, 0]", IndexError),
    ],
)
def test_what_numpy_refuses_is_refused_at_once_and_changes_nothing(portable, statement, error):
    with xp.default_device(portable):
        for module in np, xp:
            x = module.arange(20)
            with pytest.raises(error):
                exec(statement, {"xp": module, "x": x})
            assert x.tolist() == [*range(20)]


def random_view(rng, ndim):
    """A function that gives a view, in NumPy or not."""

    def entry():
        start, length = int(rng.integers(-20, 20)), int(rng.integers(6))
        window = slice(start, start + length), slice(start + length, start, -2)
        return [*window, start // 2, slice(None), slice(1, None), None][rng.integers(6)]

    index = [entry() for _ in range(rng.integers(ndim + 1))]
    index.insert(rng.integers(len(index) + 1), ...)
    order = tuple(rng.permutation(ndim).tolist())
    views = lambda x: x[tuple(index)], lambda x: x.transpose(order), lambda x: x.reshape(-1, 1)
    return views[rng.choice(3, p=[0.7, 0.2, 0.1])]


def test_writes_through_random_chains_of_views(portable):
    rng = np.random.default_rng(0)
    for _ in range(60):
        want = part = np.arange(17 * 16 * 20).reshape(17, 16, 20)
        got = view = xp.asarray(want, device=portable)
        for _ in range(3):
            step = random_view(rng, part.ndim)
            try:
                part = step(part)
            except IndexError:
                with pytest.raises(IndexError):
                    step(view)
            else:
                view = step(view)
        part *= -2
        view *= -2
        np.testing.assert_array_equal(np.asarray(view), part, strict=True)
        np.testing.assert_array_equal(np.asarray(got), want)
