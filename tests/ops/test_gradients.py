"""Every gradient rule, against central differences of the order below it."""

from dataclasses import replace

import numpy as np
import pytest

from opwire import Graph, ops
from opwire.core.dtypes import is_float
from opwire.ops.api import registry
from tests.ops.cases import CASES, GRADIENTS, NO_GRADIENT
from tests.support.backends import BACKENDS
from tests.support.case import as_tuple, label, reads_operands
from tests.support.families import by_family

STEP = 1e-6
TUNED_BACKENDS = [backend for backend in BACKENDS if backend.values != ("portable",)]


def tensor_args(op):
    attrs = op.definition.signature.attrs
    names = [name for name in op.convention.tensor_order if name in attrs]
    return [name for name in names if getattr(op, name) is not None]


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
    fields = op.definition.signature.by_field(fields.items())
    for name in fed_args:
        is_real = op.definition.signature.attrs[name].holds is float
        value = np.array(getattr(op, name), "float64" if is_real else "int32")
        fields[name] = graph.placeholder(name, value.shape, value.dtype)
        feeds[fields[name]] = value
        if is_real and "attrs" in op.definition.rules and name not in sample.fixed:
            varying.append(fields[name])

    def weighted(variable, shape):
        return ops.Sum(variable * rng.normal(size=shape)).result

    # With a square in it, the gradient that reaches the op varies too.
    outputs = list(zip(graph.add(replace(op, **fields)), as_tuple(client.execute(op)), strict=True))
    assert varying or not any(is_float(tensor.dtype) for tensor in op.inputs)
    used = [pair for k, pair in enumerate(outputs) if k not in sample.unused]
    loss = sum(weighted(y + y**2, value.shape) for y, value in used if is_float(y.dtype))
    losses, gradients = [], []
    for _ in range(order if varying else 0):
        found = graph.gradients(loss, varying)
        losses.append(loss)
        gradients += found
        loss = sum(weighted(g, feeds[v].shape) for g, v in zip(found, varying, strict=True))

    # One registered graph gives everything, since compiling takes most of this test's time.
    results = [y for y, _ in outputs]
    client.register(graph, "sample", [*results, *losses, *gradients])

    def run(feeds):
        return client.run(feeds={x.name: value for x, value in feeds.items()}, graph="sample")

    named = run(feeds)
    for y, want in outputs:
        np.testing.assert_allclose(named[y.name], want, 1e-12, 1e-12, strict=True)
    values = [named[g.name] for g in gradients]
    for k, variable in enumerate(varying):
        point, by_order = feeds[variable], values[k :: len(varying)]
        assert {(g.shape, g.dtype) for g in by_order} == {(point.shape, point.dtype)}
        direction = rng.normal(size=point.shape)
        moved = [run(feeds | {variable: point + step * direction}) for step in (STEP, -STEP)]
        above, below = (np.array([found[loss.name] for loss in losses]) for found in moved)
        slopes = [np.sum(g * direction) for g in by_order]
        error = np.abs(slopes - (above - below) / (2 * STEP))
        # A difference carries the rounding of the loss, divided by the step.
        assert (error <= sample.tolerance * (1 + np.abs(above) + np.abs(slopes))).all(), variable


def each(samples):
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: label(sample.op))


@by_family("op_class", registry.all_ops())
def test_every_op_from_floats_to_floats_has_a_sample_or_a_reason(op_class):
    rows = [case.op for case in CASES if type(case.op) is op_class]
    gives_floats = any(is_float(spec.dtype) for op in rows for spec in op.specs)
    has_sample = any(type(sample.op) is op_class for sample in GRADIENTS)
    assert has_sample or op_class in NO_GRADIENT or not (reads_operands(op_class) and gives_floats)


@each(GRADIENTS)
@pytest.mark.parametrize("engine", TUNED_BACKENDS, indirect=True)
def test_first_order_on_the_tuned_backends(engine, sample):
    check(engine, sample, 1)


@each(GRADIENTS)
def test_every_order(portable, sample):
    check(portable, sample, sample.order)


@each([sample for sample in GRADIENTS if not sample.needs_sizes])
def test_unknown_dimensions(portable, sample):
    places = tuple(range(len(sample.op.inputs)))
    for hidden in sorted({places, places[:1], places[1:]} - {()}):
        check(portable, sample, min(sample.order, 2), hidden)


@each([sample for sample in GRADIENTS if tensor_args(sample.op)])
def test_args_that_only_the_run_knows(portable, sample):
    names = tuple(tensor_args(sample.op))
    for fed_args in sorted({names, names[:1], names[-1:]}):
        check(portable, sample, min(sample.order, 2), fed_args=fed_args)
