"""Large ops, which between them take every path of the kernels."""

from contextlib import suppress

import numpy as np

from opwire import InvalidArgumentError, op, ops
from opwire.ir.signature import Role
from opwire.ops.api import catalog, registry
from opwire_service.handlers.descriptors import read_op

# The primitives, the composites that run as one kernel, and those that mostly prepare for one.
# Of ops that only rename each other, one is enough.
_BY_MATHS = {
    (cls.definition.function, cls.definition.kernel): cls
    for cls in reversed(registry.all_ops())
    if cls.definition.is_quick_to_check
}
WITH_KERNELS = [*reversed(_BY_MATHS.values())]
ELEMENTWISE = [cls for cls in WITH_KERNELS if cls.definition.elementwise]

SHAPES = [
    (5,),
    (3, 2),
    (40, 64),
    (1_500_001,),
    (200_003, 3),
    (30_001, 40),
    (1101, 2100),
    (4001, 300),
]


def float_work(shapes=SHAPES):
    rng = np.random.default_rng(3)
    for dtype in ("float32", "float64"):
        for shape in shapes:
            x = rng.uniform(0.99, 1.01, shape).astype(dtype)
            column = x[(..., *[slice(1)] * (x.ndim - 1))]
            yield ops.ScalarReverseSubtraction(x, 1)
            yield ops.CumSum(x, axis=0, exclusive=True)
            yield ops.CumSumBp(x, x, axis=-1)
            for exponent in (x, x[0], column, 2.5):
                yield ops.PowBp(x, exponent, x)
            yield ops.PowBp(x[0], x, 1)
            yield ops.BetaInc(3 * x[:70_001], 2, x[:70_001] - 0.5)
            ids = rng.integers(-1, 50, shape[0])
            crowded = np.where(rng.random(shape[0]) < 0.9, 7, ids)
            yield ops.UnsortedSegmentProd(x, crowded, 51)
            yield ops.UnsortedSegmentProd(x, ids.astype("int32"), 51)
            yield ops.UnsortedSegmentProd(x, rng.integers(-1, len(x), len(x)), len(x))
            yield ops.UnsortedSegmentProdBp(x, ids, np.ones((51, *shape[1:]), dtype), 51)
            yield ops.UnsortedSegmentProdHvp(x[:301], ids[:301], x[:301] - 0.5, 51)


def elementwise_work(op_class, rows=66):
    """Each is just large enough to be cut into blocks, with a short one at the end."""
    rng = np.random.default_rng(6)
    example = read_op(catalog.entry(op_class)["example"])
    count, args = len(example.inputs), example.args
    takes_floats = Role.INTEGERS not in op_class.definition.signature.inputs.values()

    def values(dtype, *shape):
        """No integer is 0, and only a first one is negative, as divisors and powers need."""
        first, rest = rng.uniform(-2, 4, shape), rng.uniform(0.05, 1.05, (count, *shape))
        dtype = dtype if takes_floats else f"i{np.dtype(dtype).itemsize}"
        if np.dtype(dtype).kind == "i":
            first, rest = np.where(abs(first) < 1, 3, first), np.ceil(3 * rest)
        else:
            rest[0].flat[::7], first.flat[::3] = 0.5, np.round(first.flat[::3])
        return [np.asarray(v).astype(dtype) for v in (first, *rest)][:count]

    full = rows, 1001
    layouts = [
        values("float64", *full),
        values("float16", *full),
        values("int64", *full),
        [v[::-1, ::-2].T for v in values("float64", 2002, rows)],
        [*values("float32", *full)[:1], *values("float32")[1:]],
        [*values("bfloat16", 2, 1, rows * 501)[:1], *values("int8", 1, rows * 501)[1:]],
        [*values("float32", rows, 1)[: count - 1], values("float32", *full[count > 1 :])[-1]],
    ]
    work = []
    for inputs in layouts:
        with suppress(InvalidArgumentError):  # Not every op broadcasts, or takes every dtype.
            work.append(op(op_class.op_name, *inputs, **args))
    assert work
    return work


def other_work(dtype):
    """The ops that are not elementwise, with inputs and outputs large and small by turns."""
    rng = np.random.default_rng(7)
    n = 100_000
    for shape in [(n, 1, 2), (2, n // 2, 2)]:
        x = rng.uniform(1, 2, shape).astype(dtype)
        first, count = x[0], len(x)
        yield from (cls(x) for cls in (ops.Identity, ops.StopGradient, ops.Permute))
        yield ops.ScalarReverseSubtraction(x, 1)
        yield ops.PowBp(x, first, x)
        yield ops.BetaInc(first, 2, x - 1)
        for axis in (0, 1, 2):
            yield from (cls(x, axis=axis) for cls in (ops.SoftMax, ops.LogSoftMax))
            for picks in (np.zeros(1, "float32"), np.zeros(2 * shape[axis], "float32")):
                yield ops.Gather(x, picks, axis=axis)
                yield ops.GatherBp(x, picks, x.take(picks.astype(int), axis), axis=axis)
        for axes in [(), (0,), (1,), (0, 2)]:
            for cls in (ops.Sum, ops.Mean, ops.ReduceMax, ops.ReduceMin, ops.ArgMax, ops.CumSum):
                yield cls(x, axis=axes)
            for cls in (ops.SumBp, ops.MeanBp, ops.MaxBp, ops.MinBp):
                yield cls(x, x.max(axes or None), axis=axes)
            yield ops.CumSumBp(x, x, axis=axes)
        yield ops.Mmul(x, first[:1].T.copy(), alpha=2)
        yield ops.Mmul(x, x, transpose_x=True)
        yield ops.Mmul(x.reshape(-1, 200)[:200], x.reshape(-1, 200)[200:400])
        yield ops.Mmul(x, first[:1], transpose_y=True, transpose_z=True)
        yield from (ops.Reshape(x, (2, -1), order=order) for order in "cf")
        yield ops.Reshapeas(x, x.ravel())
        yield ops.BroadcastTo(first, shape)
        yield ops.BroadcastAs(first, x)
        yield from (ops.SumAs(x, like) for like in (x, first, x[..., :1].copy()))
        yield ops.Slice(x, (0, 0, 1), (-1, -1, 1))
        yield ops.SliceBp(x, x, (0, 0, 0), shape)
        yield ops.StridedSlice(x, 0, count, 2)
        yield ops.StridedSliceBp(x, x[:1], 0, 1, 1)
        for ids in (np.arange(count), rng.integers(0, 2, shape).astype("float32")):
            segments = int(ids.max()) + 1
            sums = np.ones((segments, *shape[ids.ndim :]), dtype)
            for cls in (ops.UnsortedSegmentSum, ops.UnsortedSegmentProd):
                yield cls(x, ids, segments)
            for cls in (ops.UnsortedSegmentSumBp, ops.UnsortedSegmentProdBp):
                yield cls(x, ids, sums, segments)
            yield ops.UnsortedSegmentProdHvp(x, ids, x, segments)
