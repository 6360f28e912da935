"""The functions that make, arrange, search, sort and count, against NumPy's."""

import numpy as np
import pytest

import opwire
import opwire.array as xp

inf, nan = np.inf, np.nan
DATA = {
    "v": np.array([3.0, -1, 0, 3, 7.5, -0.0, 2]),
    "odd": np.array([nan, 1, -inf, 0, -0.0, nan, 1, inf], "float32"),
    "m": np.array([[4, 1, 1], [0, 9, -2], [4, 1, 1], [4, 0, 3]], "int8"),
    "t": np.arange(24.0).reshape(2, 3, 4),
    "i": np.array([2, 0, 2, 1]),
    "z": np.array([1 + 2j, 1 - 1j, 0, 1 + 2j]),
    "e": np.zeros((0, 3)),
    "s": np.array(2.5),
    "big": np.array([2**62 + 1, -(2**40) - 3, 77]),
}
EXPRESSIONS = """
arange(5); arange(2, -3, -2, dtype=int8); arange(0.5, 2, 0.25); arange(3, 1); arange(i[0])
zeros(3); ones((2, 0), bool); full((2, 3), v[:3]); full(2, 1j); full(2, s, dtype=int8); full((), 7)
zeros_like(m); ones_like(z); full_like(m, 2.9); eye(3, 2, -1); eye(0); eye(2, k=9); identity(2)
linspace(0, 1, 4, endpoint=False); linspace(-3, 2, 4, dtype=int8); linspace(1j, 2, 3)
linspace(v[:2], s, 3); linspace(s, 9, 1); linspace(0, 1, 0); logspace(0, 2, 3); geomspace(-1, -8, 4)
tri(2, 3, 1); tril(t, -1); triu(m, 1); tril(z); diag(v, -2); diag(z); diag(m, 1); diag(m, -9)
meshgrid(v, i, z); meshgrid(i, v, indexing="ij", sparse=True); meshgrid(v); broadcast_arrays(m, s)
reshape(t, (4, -1), "F"); ravel(t.T); expand_dims(m, (0, -1)); squeeze(t[:1, :, :1]); flip(t)
atleast_1d(s); atleast_2d(s, v); atleast_3d(v); transpose(t); swapaxes(t, 0, -1); fliplr(m)
moveaxis(t, (0, 1), (-1, 0)); rot90(t, 1); rot90(t, 2); rot90(t, -1, (2, 0)); flip(t, ())
roll(m, -5); roll(t, (1, 2), (0, 2)); roll(m, (1, 2), 0); roll(e, 1); roll(s, 1)
tile(v, (2, 2)); tile(m, 2); tile(z, 0); repeat(m, 2); repeat(m, i, 0); repeat(m, [1, 0, 2], 1)
repeat(z, i[:1]); repeat(e, i[:0], 0); concat([m, t[0].T]); concatenate((m, s), None); concat(t)
stack([v, v], -1); stack([s] * 1025); vstack([v, v]); hstack([s, v]); hstack([m, m]); dstack([v, v])
column_stack([i, m]); append(v, [1, 2]); unstack(t, axis=1); split(t, 2, -1); hsplit(v, [1, 9])
array_split(v, 3); take(m, i, axis=-1); take(m, [[-1]]); take(v, []); delete(m, 1, 0); delete(v, i)
take_along_axis(t, i[None, None]); take_along_axis(m, i[:, None], 1); take_along_axis(m, i, None)
m[ix_(i, [True, False, True])]; tril_indices(3, 1); triu_indices(2, 1, 4); unravel_index(i, (2, 2))
where(m, 1.5, m); where(v > 0, 1, 0); where(m); nonzero(z); flatnonzero(odd); argwhere(m)
argwhere(s); nonzero(e); select([v > 2, v > 0], [v, 1], -1); digitize(v, [3, 0, -1], True)
searchsorted(sort(odd), odd, "right"); searchsorted(v, 3, sorter=argsort(v))
searchsorted(e[:, 0], v)
searchsorted(sort(m[0]), 300); searchsorted(sort(z), z); sort(odd, stable=True); sort(m, 0); sort(z)
sort(m > 1, None); sort(e); argsort(odd, stable=True); argsort(m, 0, stable=True); lexsort(m.T)
unique(odd); unique(m, True, True, True); unique(m, True, True, True, 0); unique(m, axis=1)
unique_all(odd); unique_counts(z); unique_inverse(s); unique_all(e); unique_counts(m > 0)
isin(m, i); isin(odd, tile(odd, 3)); isin(v, arange(20), invert=True); isin(2, i); isin(v, e)
union1d(i, m); intersect1d(m, i); setdiff1d(odd, v); array_equal(odd, odd, True); array_equal(v, i)
pad(m, 1); pad(v, (2, 9), "reflect"); pad(m, ((0, 1), (2, 0)), constant_values=((1, 2), (3, 4)))
pad(z, 1, constant_values=1j); pad(m > 0, 1, constant_values=True); pad(t, (1, 0), "wrap")
convolve(v, i); convolve(i, v, "same"); convolve(z, v, "valid"); convolve(big, big); convolve(s, s)
convolve(m[0] * 30, m[1]); convolve(i > 1, i < 1); correlate(z, v, "same"); correlate(v, z, "full")
correlate(v, i); convolve(odd[1:], i[2:]); convolve([1, inf], [2, 3, 4])
interp(odd, [0, 1, 2], [5, inf, 1], -7); interp(v, [0, 3, 3, 4], z, right=0); interp(v, [2], [3])
interp(v, [4, 1, 2], [1, 2, 3], period=5); bincount(i); bincount(i, v[:4], 6); bincount(i[:0])
histogram(v); histogram(m, [0, 1, 4], weights=m); histogram(odd, 2, (0, 1)); histogram(s, 3)
resize(v, (3, 3)); resize(e, 2); trim_zeros(m[:, 1]); trim_zeros(pad(v, 2), "b"); diagflat(m, 1)
vander(m[1], 4); vander(v, increasing=True); indices((2, 3)); diag_indices(2, 3); extract(m > 1, m)
compress([0, 1], m, 1); choose(i, [1.5, i, z]); ravel_multi_index((i, 1), (3, 2)); insert(v, -1, i)
insert(m, 1, i, 1); insert(m, [3, 0, -3], [7, 8, 9], 1); insert(m, [4], 5, 0); shape(m); size(t, 1)
histogram(v, 3, density=True); histogram(e, 2); histogram(arange(11) / 10)
histogram2d(v, v * v, 3); histogram2d(v, -v, [[0, 1, 3], 2], [None, (-4, 0)], True, v + 1)
histogram2d(i, i, [0, 1, 2]); block([[m, m[:, :1]], [i]]); block([s, v, 1]); block([[t], [t]])
gradient(m); gradient(t**2, 0.5, axis=(0, 2)); gradient(v, cumsum(v * v + 2), edge_order=2)
gradient(z, 2, edge_order=2); gradient(m, [0, 1, 3, 4], 2); gradient(v.astype("float32"), 0.5)
trapezoid(m); trapezoid(t, [1, 2, 5], axis=1); trapezoid(z, dx=s); trapezoid(t, t * t, axis=0)
unwrap(v * 2); unwrap(t * 3, 5, 1, period=7); polyval(m[1], z); polyval([2, 1], i); hanning(5)
polyfit(i, v[1:5], 1); polyfit(i, m + 1, 1, w=i + 1); blackman(1); bartlett(0); hamming(200)
r_[0, odd, 1]; r_[1:4, v, 0:1:3j]; c_[i, m]; mgrid[:2, 0:1:3j]; mgrid[1:3]; ogrid[:2, 1:4]
fromfunction(subtract, (2, 3)); asarray(i, float); array(v, ndmin=3); full(2, 1, bool_)
t.reshape(4, 6, order="F"); m.flatten("F"); m.T.ravel("F"); z.conjugate()
"""
WRITES = """
fill_diagonal(m, [7, 8]); fill_diagonal(m[1:], 0); put(m, [0, -1, 0], [5, 6])
fill_diagonal(copy(m), 1); add(m[0], 1, out=m[1]); m.max(0, out=m[2]); abs(m[1], out=(m,))
put(m.T.ravel("F"), [1], 7); put(m.ravel("F"), [1], 7); put(m.reshape(2, 2, 3, order="F"), [1], 7)
copyto(m, [y := reshape(m, (4, 3), "F"), put(m, [1], 7), y + 1][2])
put(reshape(m.T, (2, 6), "F"), [1], 7)
put_along_axis(m, i[:, None], [[1], [2], [3], [4]], 1); copyto(m, m[0], where=m < 1)
"""
SMOOTH = """
sort(x); x[x > 0]; repeat(x, i); unique(x); interp(x, [-2, 0, 3], x[:3]); convolve(x, x[:2], "same")
interp([0, 1], sort(x), x); linspace(x[0], x[1], 3); full(3, x[0]); bincount(i, x); diag(x, 1)
pad(x, 1, constant_values=x[0]); histogram(i, 2, weights=x)[0]; take_along_axis(x[None], i[None])
gradient(x, cumsum(x * x)); trapezoid(x, x * x); polyval(x, x); polyfit(x, x**3, 1); unwrap(x * 2)
"""
MISTAKES = """
zeros(-1); reshape(e, (0, -1)); squeeze(m, 0); expand_dims(v, 2); permute_dims(m, (0,)); concat([])
concat([s, s]); stack([v, i]); split(v, 2); repeat(v, i); repeat(i, -i); take(v, [7]); sort(s)
take_along_axis(m, i, 0); where(v, v); nonzero(s); pad(v, -1); pad(e, 1, "edge"); convolve(v, v[:0])
interp(v, v, i); bincount(-i); bincount(v); histogram(odd); histogram(v, [1, 0]); linspace(0, 1, -1)
unravel_index(i, 2); full(2, 300, dtype=int8); partition(v, 7); gradient(v[:1]); gradient(v, i)
block([[v], v]); block([]); polyfit(v, v, -1); histogram2d(v, i); add(v, 1, out=i)
"""


def listed(text):
    return [item for line in text.strip().splitlines() for item in line.split("; ")]


def evaluated(expression, module):
    names = {name: getattr(module, name) for name in xp.__all__ if hasattr(module, name)}
    arrays = {name: module.asarray(x) for name, x in DATA.items() if name in expression}
    result = eval(expression, {"inf": inf} | names | arrays)
    return [*map(np.asarray, result if isinstance(result, tuple | list) else [result])]


@pytest.mark.parametrize("expression", listed(EXPRESSIONS))
def test_agrees_with_numpy(portable, expression):
    with xp.default_device(portable):
        results = evaluated(expression, xp)
    for got, want in zip(results, evaluated(expression, np), strict=True):
        if want.dtype.kind in "fc":
            np.testing.assert_allclose(got, want, rtol=1e-14, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("expression", listed(MISTAKES))
def test_refuses_as_numpy_does(portable, expression):
    with pytest.raises((ValueError, IndexError, TypeError, OverflowError)) as expected:
        evaluated(expression, np)
    kinds = [
        k for k in (ValueError, IndexError, TypeError, OverflowError) if expected.errisinstance(k)
    ]
    with xp.default_device(portable), pytest.raises(kinds[0]):
        evaluated(expression, xp)


@pytest.mark.parametrize("expression", listed(WRITES))
def test_writes_as_numpy_does(portable, expression):
    with xp.default_device(portable):
        _, got = evaluated(f"{expression}, m", xp)
    np.testing.assert_array_equal(got, evaluated(f"{expression}, m", np)[1], strict=True)


@pytest.mark.parametrize("expression", listed(SMOOTH))
def test_gradients_agree_with_differences(portable, expression):
    def loss(x):
        module = xp if isinstance(x, xp.Array) else np
        y = module.ravel(eval(expression, vars(module) | {"x": x, "i": module.asarray(DATA["i"])}))
        return module.sum(module.sin(y) * module.arange(1, y.size + 1))

    x = np.array([0.3, -1.2, 2.1, 0.8])
    differences = [(loss(x + step) - loss(x - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    with xp.default_device(portable):
        got = opwire.grad(loss)(xp.asarray(x))
    np.testing.assert_allclose(got, differences, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint64", "int16", "bool"])
@pytest.mark.parametrize("shape", [(301,), (5, 40)])
def test_sorting_is_stable_in_both_directions(as_if_large, dtype, shape):
    rng = np.random.default_rng(2)
    if "float" in dtype:  # Neighbors differ only in bits that the index displaces.
        pool = np.array(
            [nan, -nan, inf, -inf, 0, -0.0, *np.nextafter([1, 1, -1], [0, 2, 0]), 1, -1]
        )
    else:
        pool = np.array([0, 1, 2, 3, -1, -2, 2**63 - 1, -(2**63)])
    x = rng.choice(pool, shape).astype(dtype)
    own = xp.asarray(x, device=as_if_large)
    for axis, descending in (0, False), (-1, False), (-1, True):
        keys = (-x if "float" in dtype else ~x) if descending else x
        order = np.argsort(keys, axis, stable=True)
        np.testing.assert_array_equal(xp.argsort(own, axis, descending=descending), order)
        got = np.asarray(xp.sort(own, axis, descending=descending))
        np.testing.assert_array_equal(got, want := np.take_along_axis(x, order, axis), strict=True)
        assert got[got == 0].tobytes() == want[want == 0].tobytes()
