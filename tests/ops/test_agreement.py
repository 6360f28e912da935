"""Every backend agrees with the portable kernels, on any dtype, shape and layout."""

import ml_dtypes
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from opwire import op, ops
from tests.support.case import assert_close
from tests.support.strategies import FLOATS, NUMBERS, generators, laid_out, shapes

SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, np.inf, -np.inf, np.nan]
# Each side of the sizes at which kernels change their method.
WIDE_SHAPES = st.sampled_from([(3, 7), (5, 8), (9, 17), (33, 15), (2, 3, 40), (700,), (2, 1100)])

quick = settings(max_examples=60)


def values(draw, dtype, shape, low, high, special=SPECIAL):
    rng = draw(generators)
    if dtype.kind in "iu":
        array = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    else:
        is_special = rng.random(shape) < draw(st.sampled_from([0, 0, 0.2]))
        array = np.where(is_special, rng.choice(special, shape), rng.uniform(low, high, shape))
    return draw(laid_out(np.asarray(array).astype(dtype)))


def broadcastable(count):
    bases = st.sampled_from([(), (), (3, 100), (2, 1, 130), (300, 1)])
    families = bases.flatmap(
        lambda base: mutually_broadcastable_shapes(
            num_shapes=count, base_shape=base, max_dims=3, max_side=max((3, *base)) if base else 3
        )
    )
    return families.filter(lambda drawn: np.prod(drawn.result_shape) < 2000).map(lambda s: s[0])


def check(engine, portable, work, float64_rtol, cancels=False):
    """Narrow types may differ by a rounding. Where terms cancel, so may a sum by one of theirs."""
    got, want = engine.execute(work), portable.execute(work)
    for ours, theirs in zip(*[r if type(r) is tuple else (r,) for r in (got, want)], strict=True):
        if theirs.dtype.kind in "iu":
            assert_close(ours, theirs, 0)
            continue
        info = ml_dtypes.finfo(theirs.dtype)
        wide = theirs.astype(float)
        scale = np.abs(wide[np.isfinite(wide)]).max(initial=1) if cancels else 0
        rtol = max(float64_rtol, float(info.eps))
        assert_close(ours, theirs, rtol, float(info.smallest_normal) + 1e-9 * scale * rtol**0.25)


@quick
@given(st.data(), st.sampled_from(NUMBERS), shapes | WIDE_SHAPES)
def test_rsub_scalar(engine, portable, data, dtype, shape):
    num = data.draw(st.integers(0, 127) if dtype.kind in "iu" else st.floats())
    x = values(data.draw, dtype, shape, -100, 100)
    check(engine, portable, ops.ScalarReverseSubtraction(x, num), 0)


@quick
@given(st.data(), st.sampled_from(NUMBERS), shapes | WIDE_SHAPES, st.booleans(), st.booleans())
def test_scans(engine, portable, data, dtype, shape, exclusive, reverse):
    axes = data.draw(st.permutations(range(len(shape))))[: data.draw(st.integers(0, len(shape)))]
    args = {"exclusive": exclusive, "reverse": reverse, "axis": axes}
    x = values(data.draw, dtype, shape, -1, 1)
    check(engine, portable, ops.CumSum(x, **args), 1e-14, cancels=True)
    check(engine, portable, ops.CumSumBp(x, x, **args), 1e-14, cancels=True)
    factors = values(data.draw, dtype, shape, 0.9, 1.1, special=[0.0, -0.0, -1.0, np.inf, np.nan])
    check(engine, portable, ops.CumProd(factors, **args), 1e-12)
    if dtype in FLOATS:
        check(engine, portable, ops.LinearScan(factors, abs(x), **args), 1e-12, cancels=True)


@quick
@given(st.data(), st.sampled_from(FLOATS), broadcastable(3))
def test_powers(engine, portable, data, dtype, operand_shapes):
    ranges = [(-1, 4), (-2, 3), (-1, 1)]
    x, y, g = (values(data.draw, dtype, s, *r) for s, r in zip(operand_shapes, ranges, strict=True))
    check(engine, portable, ops.Pow(x, y), 1e-15)
    check(engine, portable, ops.PowBp(x, y, g), 2e-15, cancels=len(set(operand_shapes)) > 1)


@quick
@given(st.data(), st.sampled_from(NUMBERS), shapes | WIDE_SHAPES, st.integers(0, 20))
def test_segments(engine, portable, data, dtype, shape, count):
    id_shape = shape[: data.draw(st.integers(0, len(shape)))]
    id_dtype = data.draw(st.sampled_from(["int8", "int32", "int64", "float32"]))
    ids = np.array(data.draw(generators).integers(-1, count, id_shape), id_dtype)
    if count and data.draw(st.booleans()):
        ids = np.sort(ids.clip(0), axis=None).reshape(id_shape)
    ids = data.draw(laid_out(ids))
    rows = values(data.draw, dtype, shape, 0.9, 1.1)
    reduction = data.draw(st.sampled_from(["sum", "mean", "sqrt_n", "max", "min"]))
    check(
        engine, portable, op(f"unsorted_segment_{reduction}", rows, ids, count), 1e-13, cancels=True
    )
    product = ops.UnsortedSegmentProd(rows, ids, count)
    check(engine, portable, product, 1e-13)
    if dtype in FLOATS:
        gradient = values(data.draw, dtype, product.specs[0].shape, -1, 1)
        check(engine, portable, ops.UnsortedSegmentProdBp(rows, ids, gradient, count), 1e-13)


@quick
@given(st.data(), st.sampled_from(NUMBERS), WIDE_SHAPES, st.integers(1, 20))
def test_scatters(engine, portable, data, dtype, shape, count):
    name = data.draw(st.sampled_from(["add", "sub", "mul", "div", "max", "min", "upd"]))
    ref, updates = (values(data.draw, dtype, s, 0.9, 1.1) for s in ((count, *shape[1:]), shape))
    indices = data.draw(generators).integers(-count, count, shape[0])
    updates = updates | 1 if dtype.kind in "iu" else updates
    check(engine, portable, op(f"scatter_{name}", ref, indices, updates), 1e-13, cancels=True)


@quick
@given(st.data(), st.sampled_from(FLOATS), broadcastable(3), st.sampled_from([0.3, 5, 100]))
def test_betainc(engine, portable, data, dtype, operand_shapes, highest):
    highs = highest, highest, 1
    a, b, x = (
        values(data.draw, dtype, s, 0, h) for s, h in zip(operand_shapes, highs, strict=True)
    )
    check(engine, portable, ops.BetaInc(a, b, x), 1e-12)
