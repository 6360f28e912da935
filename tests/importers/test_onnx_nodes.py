"""ONNX's own node tests. All but one pass or are refused as unsupported."""

import re
import warnings
from collections import Counter, defaultdict

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from scipy import special

import opwire
from opwire_service import embedded, onnx_backend
from tests.support.generated import assert_is_current

ROUNDS_AT_EACH_STEP = "test_attention_4d_causal_fp16_expanded"
"""This test expects a float16 Softmax to round at each step, and allows under two ulps."""
FROM_NUMPYS_GENERATOR = re.compile(r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?")
"""These expect the numbers that NumPy happened to draw, where ONNX leaves the generator open."""


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def arrays(tensors):
    is_proto = onnx.TensorProto.__instancecheck__
    return [numpy_helper.to_array(t) if is_proto(t) else np.asarray(t) for t in tensors]


def check(case, outputs, expected):
    """With the tolerances of ONNX's runner."""
    for got, want in zip(outputs, arrays(expected), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), case.name
        if FROM_NUMPYS_GENERATOR.fullmatch(case.name):
            continue
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want, case.name)
        else:
            rtol = max(case.rtol, 2**-6) if got.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(
                got.astype(float), want.astype(float), rtol, case.atol, err_msg=case.name
            )


def op_of(case):
    nodes = case.model.graph.node
    return "Graphs of several nodes" if len(nodes) > 1 else nodes[0].op_type


def test_each_passes_or_is_refused_and_the_coverage_page_is_current(cases):
    passed, refused, random = Counter(), defaultdict(list), 0
    for case in [case for case in cases if case.name != ROUNDS_AT_EACH_STEP]:
        try:
            model = onnx_backend.prepare(case.model)
        except opwire.UnsupportedModelError as error:
            refused[op_of(case)].append(error.unsupported)
            continue
        for inputs, expected in case.data_sets:
            check(case, model.run(arrays(inputs)), expected)
        if FROM_NUMPYS_GENERATOR.fullmatch(case.name):
            random += 1
        else:
            passed[op_of(case)] += 1
    assert passed.total() >= 1000
    assert_is_current("onnx-coverage.md", coverage_page(passed, refused, random))


def test_where_one_fails_its_expected_values_are_the_less_accurate(cases):
    (case,) = [case for case in cases if case.name == ROUNDS_AT_EACH_STEP]
    inputs, (expected,) = map(arrays, case.data_sets[0])
    (got,) = onnx_backend.prepare(case.model).run(inputs)
    q, k, v = (x.astype(float) for x in inputs)
    scores = np.where(np.tri(q.shape[2], k.shape[2]), q @ k.mT / np.sqrt(q.shape[3]), -np.inf)
    exact = special.softmax(scores, axis=-1) @ v
    assert np.linalg.norm(got - exact) < np.linalg.norm(expected - exact)


def with_unknown_sizes(case, inputs):
    """Small vectors of integers are left alone, since their lengths decide ranks."""
    feeds = dict(zip([given.name for given in case.model.graph.input], inputs, strict=True))
    shapes = {
        name: [None] * x.ndim for name, x in feeds.items() if x.ndim > 1 or x.dtype != "int64"
    }
    return opwire.from_onnx(case.model, shapes=shapes), feeds


def with_constants(case, inputs):
    """As in a real model, every input but the first is an initializer."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    feeds = list(zip([given.name for given in model.graph.input], inputs, strict=True))
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in feeds[1:])
    return opwire.from_onnx(model), dict(feeds[:1])


def test_they_pass_in_other_forms_too(cases):
    passed = Counter()
    with embedded("cpu") as client:
        for case in cases:
            if "_expanded" in case.name or not onnx_backend.is_compatible(case.model):
                continue
            inputs, expected = case.data_sets[0]
            for variant in with_unknown_sizes, with_constants:
                try:
                    graph, feeds = variant(case, arrays(inputs))
                except opwire.UnsupportedModelError:
                    continue
                check(case, client.run(graph.outputs, feeds, graph=graph), expected)
                passed[variant] += 1
    assert min(passed[with_unknown_sizes], passed[with_constants]) >= 1000


def coverage_page(passed, refused, random):
    total = passed.total() + sum(map(len, refused.values())) + random + 1
    never = sorted(name for name in refused if not passed[name])
    lines = [
        "# ONNX coverage\n",
        f"`make docs` writes this page from a run of ONNX {onnx.__version__}'s node tests on the",
        f"embedded client. **{passed.total():,} of {total:,} pass**. One fails:",
        f"`{ROUNDS_AT_EACH_STEP}` expects a float16 `Softmax` to round at each step,",
        f"and opwire's result is nearer the true one. {random} more run, but draw other random",
        "numbers than NumPy did for the test. The rest are refused as unsupported before",
        "anything runs. [Importing models](models.md) has the rules.\n",
        "Most of the graphs of several nodes are other tests again, with a function expanded.\n",
        "## Every test passes\n",
        ", ".join(f"{name} ({passed[name]})" for name in sorted(passed.keys() - refused.keys())),
        "\n## Some tests pass\n",
        "| Op | Passed | Refused | The refused ones need |\n|---|---|---|---|",
        *[
            f"| {name} | {passed[name]} | {len(refused[name])} | {reasons(name, refused[name])} |"
            for name in sorted(refused.keys() - never)
        ],
        "\n## Unsupported\n",
        ", ".join(f"{name} ({len(refused[name])})" for name in never),
    ]
    return "\n".join(lines) + "\n"


def reasons(op_type, refusals):
    found = set()
    for text in (text for listed in refusals for text in listed):
        own = re.fullmatch(rf"(?:{op_type}|input .*|an initializer) \((.*)\)", text)
        reason = own[1] if own else text.rpartition(" needs ")[2].partition(" (")[0]
        found.add("other dtypes" if "(dtype " in text else reason)
    return ", ".join(sorted(found))
