"""Scaling an op's inputs by powers of two scales its results, out to both ends of the range.

Near 1, where the other tests check its values, each op shows which sets of its inputs it is
homogeneous in, and to what degree. So a new op is covered as soon as it has a gradient sample.
"""

import os
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, product
from random import Random

import ml_dtypes
import numpy as np
import pytest

from opwire import Graph, OpwireError, ops
from opwire.core.dtypes import is_float
from tests.ops.cases import GRADIENTS
from tests.support.backends import OPENERS, client_on
from tests.support.case import Sample, label, positive, signed
from tests.support.plans import calls_of

SETTINGS = list(product(["float32", "float64"], ["portable", "cpu", "stand-in"]))
PROBES = (-150, 150)
"""Exponents that show an op's degrees, and that are far from float64's limits."""
TOLERANCE = 64
"""In ulps of the largest element. A kernel's careful path rounds otherwise than its plain one."""
HEADROOM = 5
"""In bits. The chain rule rounds each of a gradient's terms, so those must fit as well."""

EXCEPTIONS = {
    **dict.fromkeys(
        [ops.ScaledSum, ops.ScaledNorm, ops.ScaledDifference, ops.ScaledPoisson],
        "their scale changes near the ends",
    ),
    ops.ExpBp: "its y must be e^x, and so cannot be scaled alone",
    **dict.fromkeys(
        [ops.MultiHeadDotProductAttention, ops.MultiHeadDotProductAttentionBp],
        "they round a matrix product before they go on",
    ),
}

G, V, M = signed(2, 3), positive(2, 3), signed(2, 3)
WITHOUT_EPSILON = [
    ops.AdaGradUpdater(G, V, 0.5, 0),
    ops.RmsPropUpdater(G, V, 0.5, 0.75, 0),
    ops.AdaDeltaUpdater(G, V, positive(2, 3), 0.75, 0),
    *(op(G, V, M, 0.5, 0.5, 0.75, 0) for op in (ops.AdamUpdater, ops.AdaBeliefUpdater)),
    ops.NadamUpdater(G, V, M, 0.5, 0.5, 0.75, 0),
    ops.LocalResponseNormalization(G, depth=1, bias=0),
    ops.LocalResponseNormalizationDerivative(G, M, depth=1, bias=0),
]
OWN_SAMPLES = [
    *map(Sample, WITHOUT_EPSILON),
    Sample(ops.NormalizeMoments(np.array(4.0), G, V + 1), fixed=("counts",)),
    Sample(ops.RmsStep(M, G, V, 0.75, 0.25, 0.5, 0), fixed=("decay", "weight", "size", "epsilon")),
]


def computes(op):
    return any(call.kernel.program or not call.kernel.moves for call in calls_of(op))


SAMPLE_OF = {type(sample.op): sample for sample in [*reversed(GRADIENTS), *OWN_SAMPLES]}
SAMPLES = [s for op_class, s in SAMPLE_OF.items() if op_class not in EXCEPTIONS and computes(s.op)]


class Function:
    """An op's float outputs and the gradients of its first, given its float inputs."""

    def __init__(self, sample, dtype):
        op, graph, fields, self.values = sample.op, Graph(), {}, {}
        for name, array in op.tensors.items():
            if array.dtype == "float64" and name not in sample.fixed:
                fields[name] = self._input(graph, array, dtype)
            else:
                fields[name] = graph.lift(array.astype(dtype) if is_float(array.dtype) else array)
        inputs = list(self.values)
        results = graph.add(replace(op, **op.definition.signature.by_field(fields.items())))
        self.outputs = [y for y in results if is_float(y.dtype)]
        is_gradient = op.op_name.endswith(("_bp", "_grad", "_hvp"))
        self.gradients_from = 0 if is_gradient else len(self.outputs)
        if inputs and self.outputs and not is_gradient:
            first = self.outputs[0]
            shape = client_of("portable").run(first, self.values).shape
            seed = np.random.default_rng(0).uniform(0.3, 0.9, shape).astype(dtype)
            self.outputs += graph.gradients(first, inputs, seed=seed)

    def _input(self, graph, array, dtype):
        """Its values have so few bits that every dtype holds them."""
        variable = graph.placeholder(f"input{len(self.values)}", array.shape, dtype)
        self.values[variable] = array.astype(ml_dtypes.bfloat16).astype(dtype)
        return variable

    def __call__(self, client, exponents):
        pairs = zip(self.values.items(), exponents, strict=True)
        feeds = {v: np.ldexp(x.astype(float), k).astype(x.dtype) for (v, x), k in pairs}
        return [y.astype(float) for y in client.run(self.outputs, feeds)]


@cache
def client_of(backend):
    return client_on(OPENERS[backend]())


@cache
def function_of(index, dtype):
    return Function(SAMPLES[index], np.dtype(dtype))


@cache
def laws_of(index):
    """For each output, the sets of inputs in which it is homogeneous, as masks, and the degrees."""
    function = function_of(index, "float64")
    count = len(function.values)
    if not (count and function.outputs):
        return []
    plain = function(client_of("portable"), [0] * count)
    laws = [[] for _ in plain]
    sizes = sorted({1, 2, count - 1, count} - {0})
    for chosen in (c for size in sizes for c in combinations(range(count), size)):
        mask = np.isin(range(count), chosen).astype(int)
        degrees = {k: None for k, found in enumerate(laws) if mask.all() or is_new(mask, found)}
        for step in PROBES:
            try:
                scaled = function(client_of("portable"), step * mask) if degrees else []
            except OpwireError:
                degrees = {}
            degrees = {
                k: degree
                for k, known in degrees.items()
                if (degree := degree_of(plain[k], scaled[k], step)) is not None
                and known in (None, degree)
            }
        for k, degree in degrees.items():
            laws[k].append((mask, degree))
    return laws


def is_new(mask, laws):
    return np.linalg.matrix_rank([mask, *[m for m, _ in laws]]) > len(laws)


def degree_of(plain, scaled, step):
    if not (np.isfinite(scaled).all() and plain.any() and scaled.any()):
        return None
    degree = np.round(2 * np.log2(abs(scaled).max() / abs(plain).max()) / step) / 2
    error = abs(scaled / 2 ** (degree * step) - plain).max()
    return degree if error <= 1e-13 * abs(plain).max() else None


def extremes(function, mask, degree, plain, info, headroom):
    """The exponents that take an input or the result as near to each end as the others allow."""
    sizes = [abs(x[x != 0].astype(float)) for x in (*function.values.values(), plain)]
    lowest = np.array([info.minexp + 1 - np.frexp(x.min(initial=1))[1] for x in sizes])
    highest = np.array([info.maxexp - np.frexp(x.max(initial=2.0**-9))[1] for x in sizes])
    lowest[-1], highest[-1] = lowest[-1] + headroom, highest[-1] - headroom
    for sign in (-1, 1):
        step = sign * np.array([*mask, degree]) * (2 if degree % 1 else 1)
        room = np.where(step > 0, highest, -lowest)[step != 0] // abs(step[step != 0])
        *exponents, scale = (step * room.min()).astype(int).tolist()
        yield tuple(exponents), scale


def trials():
    """To keep the test short each op draws one setting, unless EVERY_SCALING is set."""
    for index, sample in enumerate(SAMPLES):
        drawn = Random(sample.op.op_name).choice(SETTINGS)
        for dtype, backend in SETTINGS if os.environ.get("EVERY_SCALING") else [drawn]:
            name = f"{backend}-{label(type(sample.op))}-{dtype}"
            yield pytest.param(backend, index, dtype, id=name)


@pytest.mark.parametrize(("backend", "index", "dtype"), list(trials()))
def test_results_scale_with_the_inputs(backend, index, dtype):
    if not any(laws_of(index)):
        return  # The op is homogeneous in nothing.
    function, info = function_of(index, dtype), np.finfo(dtype)
    run = cache(partial(function, client_of(backend)))
    for k, laws in enumerate(laws_of(index)):
        plain = run((0,) * len(function.values))[k]
        headroom = HEADROOM * (k >= function.gradients_from)
        for mask, degree in laws:
            for exponents, scale in extremes(function, mask, degree, plain, info, headroom):
                np.testing.assert_allclose(
                    np.ldexp(run(exponents)[k], -scale),
                    plain,
                    rtol=0,
                    atol=TOLERANCE * info.eps * abs(plain).max(),
                    err_msg=f"output {k}, with the inputs scaled by 2 to {exponents}",
                )


@pytest.mark.parametrize(
    ("op_class", "degrees"),
    [
        (ops.ReduceVariance, [[2], [1]]),
        (ops.Sqrt, [[0.5], [-0.5]]),
        (ops.Standardize, [[0], [-1]]),
        (ops.DivOp, [[1, -1, 0], [0, -1, -1], [1, -2, -1]]),
        (ops.Exp, [[], []]),
    ],
)
def test_the_degrees_are_found(op_class, degrees):
    """Of the result and then of each gradient: in each input, and then in all together."""
    index = [type(sample.op) for sample in SAMPLES].index(op_class)
    assert [[degree for _, degree in laws] for laws in laws_of(index)] == degrees
