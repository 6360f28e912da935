"""Every gradient rule, against central differences of the order below it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from opwire import Graph, Op, ops
from opwire.declare import registry
from opwire.declare.signature import signature_of
from opwire.tensors.dtypes import is_float
from tests.ops.cases import CASES, GRADIENTS, NO_GRADIENT
from tests.support.case import Sample, as_tuple, label, positive, signed

STEP = 1e-6


def products():
    matrices = [((), ()), ((5,), ()), ((), (5,)), ((2, 1), (5,))]
    for (left, right), (x, y, z) in product(matrices, product((False, True), repeat=3)):
        operands = signed(*left, *(2, 3)[:: 1 - 2 * x]), signed(*right, *(3, 4)[:: 1 - 2 * y])
        yield ops.Mmul(*operands, transpose_x=x, transpose_y=y, transpose_z=z, alpha=0.7)
    vectors = [((3,), (3,)), ((3,), (3, 3)), ((3, 3), (3,)), ((3,), (2, 3, 3)), ((2, 3, 3), (3,))]
    for (left, right), flag in product(vectors, (False, True)):
        flags = {"transpose_x": flag, "transpose_y": flag, "transpose_z": flag}
        yield ops.Mmul(signed(*left), signed(*right), **flags)


GRID, CUBE, SQUARE = signed(2, 3), signed(2, 3, 4), positive(3, 3)
BETA = 4 * positive(2, 1), 4 * positive(3), positive(2, 3)
ROWS, IDS = signed(6, 2), [2, 0, 2, -1, 2, 0]
SPANS = {"begin": (1, 0, 0, 3), "end": (0, 0, 0, 0), "strides": (1, 1, 1, -2)}
SPANS |= {"shrink_axis_mask": 1, "ellipsis_mask": 2, "new_axis_mask": 4}

OF_ANY_SIGN = [
    ops.Abs,
    ops.Digamma,
    ops.Exp,
    ops.Identity,
    ops.Lgamma,
    ops.Log1p,
    ops.LogicalNot,
    ops.LogSoftMax,
    ops.Negative,
    ops.Sigmoid,
    ops.Sign,
    ops.SoftMax,
    ops.Square,
    ops.Tanh,
]
OF_TWO = [
    ops.AddOp,
    ops.DivOp,
    ops.FloorDivOp,
    ops.FloorModOp,
    ops.LogicalAnd,
    ops.LogicalOr,
    ops.LogicalXor,
    ops.Maximum,
    ops.Minimum,
    ops.MulOp,
    ops.RectifiedLinearDerivative,
    ops.SigmoidBp,
    ops.SubOp,
    ops.TanhBp,
]
REDUCTIONS = [ops.Sum, ops.Mean, ops.ReduceMax, ops.ReduceMin]
SPREADS = [ops.SumBp, ops.MeanBp, ops.MaxBp, ops.MinBp]

SMOOTH = [
    *(op(GRID) for op in OF_ANY_SIGN),
    *(op(signed(2, 1, 3), signed(4, 1)) for op in OF_TWO),
    *(op(SQUARE, SQUARE) for op in (ops.MulOp, ops.Maximum, ops.Mmul, ops.Pow, ops.TanhBp)),
    *(op(positive(3)) for op in (ops.Log, ops.Sqrt)),
    *(op(CUBE, axis=1) for op in (ops.SoftMax, ops.LogSoftMax)),
    *(op(signed()) for op in (ops.SoftMax, ops.Sum, ops.ReduceMax, ops.Permute)),
    *(op(GRID) for op in REDUCTIONS),
    *(op(CUBE, axis=(-1, 0), keep_dims=keep) for op in REDUCTIONS for keep in (False, True)),
    *(op(CUBE, g, axis=1) for op in SPREADS for g in (signed(2, 4), signed(2, 1, 4))),
    *products(),
    ops.Mmul(signed(0, 2, 3), signed(3, 4)),
    ops.Cast(GRID, "float64"),
    ops.RectifiedLinear(SQUARE, cutoff=0.6),
    ops.ScalarReverseSubtraction(GRID, 2),
    ops.Select([[True], [False]], signed(3), signed(4, 1, 1)),
    ops.Polygamma(np.array([[0], [1], [2]]), signed(4) - 2),
    ops.Pow(positive(2, 1), signed(3)),
    ops.Pow(-positive(2, 1), np.array([-1, 0, 1, 2, 3])),
    ops.PowBp(positive(2, 1), signed(3), GRID),
    ops.PowBp(positive(2, 1), signed(3), signed()),
    ops.PowBp(positive(2, 1), signed(), signed(4, 1, 3)),
    ops.BetaDensity(*BETA),
    ops.CumSum(GRID),
    ops.CumSum(CUBE, axis=(2, 0), exclusive=True),
    ops.CumSumBp(GRID, signed(2, 3), axis=1, reverse=True),
    ops.Gather(CUBE, [[2, 0], [-1, 2]], axis=-2),
    ops.Gather(GRID, 1),
    ops.GatherBp(GRID, [2, 0, -1, 2], signed(2, 4), axis=1),
    ops.UnsortedSegmentSum(ROWS, IDS, 4),
    ops.UnsortedSegmentSumBp(ROWS, IDS, signed(4, 2), 4),
    *(ops.Reshape(CUBE, (4, -1), order=order) for order in "cf"),
    ops.Reshapeas(GRID, signed(6, 1)),
    ops.Permute(CUBE),
    ops.Permute(CUBE, (1, -1, 0)),
    ops.BroadcastTo(signed(3, 1), (2, 3, 4)),
    ops.BroadcastAs(signed(3, 1), CUBE),
    ops.SumAs(CUBE, signed(3, 1)),
    ops.Slice(CUBE, (1, 0, 1), (1, -1, 2)),
    ops.SliceBp(CUBE, signed(1, 3, 2), (1, 0, 1), (1, -1, 2)),
    ops.StridedSlice(CUBE, **SPANS),
    ops.StridedSliceBp(CUBE, signed(3, 1, 2), **SPANS),
]

SAMPLES = [
    *GRADIENTS,
    *(Sample(op, order=3) for op in SMOOTH),
    *(Sample(ops.PowBp(positive(2, 1), signed(3), GRID), unused=(k,)) for k in (0, 1)),
    Sample(ops.BetaInc(*BETA), order=2),
    Sample(ops.BetaInc(*BETA), fixed=("a", "b")),
    *(Sample(ops.BetaIncDerivative(*BETA, a_order=i, b_order=1 - i), order=1) for i in (0, 1)),
    *(
        Sample(ops.BetaIncDerivative(*BETA, a_order=i, b_order=2 - i), fixed=("a", "b"))
        for i in (0, 1, 2)
    ),
    Sample(ops.UnsortedSegmentProd(ROWS, IDS, 4), order=2),
    Sample(ops.UnsortedSegmentProdBp(ROWS, IDS, signed(4, 2), 4), order=1),
    Sample(ops.UnsortedSegmentProdBp(ROWS, IDS, signed(4, 2), 4), fixed=("data",)),
]


def tensor_args(op):
    args = signature_of(type(op)).args.values()
    return [
        arg.name
        for arg in args
        if arg.tensor_position is not None and getattr(op, arg.name) is not None
    ]


def check(client, sample, order, hidden=(), fed_args=()):
    """`hidden` says which inputs have unknown dimensions."""
    op, graph, rng = sample.op, Graph(), np.random.default_rng(1)
    feeds, fields, by_identity = {}, {}, {}
    for place, (name, array) in enumerate(op.tensors.items()):
        shape = [None] * array.ndim if place in hidden else array.shape
        fields[name] = by_identity.setdefault(
            id(array), graph.placeholder(f"input{place}", shape, array.dtype)
        )
        feeds[fields[name]] = array
    fixed = {fields[name] for name in sample.fixed if name in fields}
    varying = [v for v in feeds if v.dtype == "float64" and v not in fixed]
    fields = signature_of(type(op)).by_field(fields.items())
    for name in fed_args:
        is_real = signature_of(type(op)).args[name].arg_list == "t_args"
        value = np.array(getattr(op, name), "float64" if is_real else "int32")
        fields[name] = graph.placeholder(name, value.shape, value.dtype)
        feeds[fields[name]] = value
        if is_real and type(op).scalar_vjp is not Op.scalar_vjp and name not in sample.fixed:
            varying.append(fields[name])

    def weighted(variable, shape):
        return ops.Sum(variable * rng.normal(size=shape)).result

    # With a square in it, the gradient that reaches the op varies too.
    outputs = list(zip(graph.add(replace(op, **fields)), as_tuple(client.execute(op)), strict=True))
    for got, (_, want) in zip(client.run([y for y, _ in outputs], feeds), outputs, strict=True):
        np.testing.assert_allclose(got, want, 1e-12, 1e-12, strict=True)
    if not varying:
        assert not any(is_float(tensor.dtype) for tensor in op.inputs)
        return
    used = [pair for k, pair in enumerate(outputs) if k not in sample.unused]
    loss = sum(weighted(y + y**2, value.shape) for y, value in used if is_float(y.dtype))
    losses, gradients = [], []
    for _ in range(order):
        found = graph.gradients(loss, varying)
        losses.append(loss)
        gradients += found
        loss = sum(weighted(g, feeds[v].shape) for g, v in zip(found, varying, strict=True))

    values = client.run(gradients, feeds)
    for k, variable in enumerate(varying):
        point, by_order = feeds[variable], values[k :: len(varying)]
        assert {(g.shape, g.dtype) for g in by_order} == {(point.shape, point.dtype)}
        direction = rng.normal(size=point.shape)
        above, below = (
            np.array(client.run(losses, feeds | {variable: point + step * direction}))
            for step in (STEP, -STEP)
        )
        slopes = [np.sum(g * direction) for g in by_order]
        error = np.abs(slopes - (above - below) / (2 * STEP))
        # A difference carries the rounding of the loss, divided by the step.
        assert (error <= sample.tolerance * (1 + np.abs(above) + np.abs(slopes))).all(), variable


def each(samples):
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: label(sample.op))


@pytest.mark.parametrize("op_class", registry.all_ops(), ids=label)
def test_every_op_from_floats_to_floats_has_a_sample_or_a_reason(op_class):
    signature = signature_of(op_class)
    reads_operands = bool(set(signature.operands) - signature.shape_only)
    rows = [case.op for case in CASES if type(case.op) is op_class]
    gives_floats = any(is_float(spec.dtype) for op in rows for spec in op.specs)
    has_sample = any(type(sample.op) is op_class for sample in SAMPLES)
    assert has_sample or op_class in NO_GRADIENT or not (reads_operands and gives_floats)


@each(SAMPLES)
def test_first_order_on_every_backend(engine, sample):
    check(engine, sample, 1)


@each([sample for sample in SAMPLES if sample.order > 1])
def test_higher_orders(portable, sample):
    check(portable, sample, sample.order)


@each([sample for sample in SAMPLES if not sample.needs_sizes])
def test_unknown_dimensions(portable, sample):
    places = tuple(range(len(sample.op.inputs)))
    for hidden in sorted({places, places[:1], places[1:]} - {()}):
        check(portable, sample, min(sample.order, 2), hidden)


@each([sample for sample in SAMPLES if tensor_args(sample.op)])
def test_args_that_only_the_run_knows(portable, sample):
    names = tuple(tensor_args(sample.op))
    for fed_args in sorted({names, names[:1], names[-1:]}):
        check(portable, sample, min(sample.order, 2), fed_args=fed_args)
