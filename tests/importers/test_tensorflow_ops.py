"""Each op that can be imported gives the values and dtypes that TensorFlow gives."""

import inspect
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

import opwire
from opwire.importers.tensorflow.protos import definition
from opwire.importers.tensorflow.rules import ARITHMETIC, DATA_MOVEMENT, NEVER_FOLDED, RULES
from opwire.ops.api import registry
from tests.importers.tensorflow_rows import FAMILIES
from tests.support.case import assert_close
from tests.support.generated import assert_is_current

ROWS = [row for family in FAMILIES.values() for row in family]
FORMS = ["known sizes", "unknown sizes", "constants", "all fed"]

NEED_CONSTANTS = {
    "ConcatOffset",
    "MatrixDiagV3",
    "MatrixDiagPartV3",
    "MatrixSetDiagV3",
    "MatrixSolveLs",
    *[f"StatelessRandom{kind}V2" for kind in ("Normal", "Uniform", "UniformInt")],
    "MaxPoolGradV2",
    "MaxPoolV2",
    "NonMaxSuppressionV5",
    "ScaleAndTranslate",
}
SIGNS_ARE_FREE = {"Qr", "Svd", "BatchSvd"}
RTOL = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "float64": 1e-12}


def todays_name(op):
    """TensorFlow reads a few ops that it no longer writes."""
    if op == "CopyHost":
        return "Identity"
    return op.removeprefix("Batch") if definition(op).deprecation.version else op


def runs_eagerly(row):
    return todays_name(row.op) == row.op != "AccumulateNV2" and row not in FAMILIES["Variables"]


def is_exact(row):
    """Whether it only moves values, does plain arithmetic on moderate ones, or takes no floats."""
    inputs = [np.asarray(x) for x in tf.nest.flatten(row.inputs)]
    takes_floats = any(x.dtype.kind in "fV" for x in inputs)
    return row.op in DATA_MOVEMENT | ARITHMETIC or not (takes_floats or row.op in NEVER_FOLDED)


def call(row, inputs):
    if row.op == "Const":
        return [tf.constant(**row.attributes)]
    function = getattr(tf.raw_ops, todays_name(row.op))
    named = dict(zip(inspect.signature(function).parameters, inputs, strict=False))
    outputs = tf.nest.flatten(function(**named, **row.attributes))
    return outputs[:3] if "FusedBatchNorm" in row.op else outputs


def traced(row, form):
    """A graph of the op, its outputs and its feeds. It has a variable if the op takes one."""
    feeds = {}

    def tensor(given):
        if isinstance(given, tuple):
            return list(map(tensor, given))
        value = np.asarray(given, "int32" if isinstance(given, list) else None)
        if type(given) in (int, float):
            value = value.astype(f"{type(given).__name__}32")
        is_array = isinstance(given, np.ndarray)
        if form == "constants" or not (is_array or form == "all fed"):
            return tf.constant(value)
        feeds[name := f"x{len(feeds)}"] = value
        return tf.compat.v1.placeholder(value.dtype, value.shape, name)

    with tf.Graph().as_default() as graph:
        inputs, starts = list(map(tensor, row.inputs)), []
        if row in FAMILIES["Variables"]:
            is_ref = definition(row.op).input_arg[0].is_ref
            variable = tf.compat.v1.Variable(inputs[0], use_resource=not is_ref, name="v")
            starts = [(inputs[0].name, variable.initializer)]
            inputs[0] = variable._ref() if is_ref else variable.handle
        return graph, call(row, inputs), feeds, starts


def expected(row):
    graph, outputs, feeds, starts = traced(row, "known sizes")
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        feeds = {f"{name}:0": value for name, value in feeds.items()}
        session.run([start for _, start in starts], feeds)
        return list(map(np.asarray, session.run(outputs, feeds)))


def imported(row, form):
    graph, outputs, feeds, starts = traced(row, form)
    model, shapes = graph.as_graph_def(), {}
    for node in model.node:
        if node.op == todays_name(row.op) != row.op:
            node.op = row.op
            for name in set(node.attr) - {attribute.name for attribute in definition(row.op).attr}:
                del node.attr[name]
        if starts and node.input[:1] == ["v"]:  # This freezes it.
            node.input[0] = starts[0][0]
    if form == "unknown sizes":
        shapes = {name: [None] * x.ndim for name, x in feeds.items()}
        if "Nd" in row.op or "TensorScatter" in row.op:  # The coordinates' number decides a rank.
            shapes |= {name: [None, 2] for name, x in feeds.items() if x.dtype == "int32"}
        if row.op == "DepthwiseConv2dNative" or "Dilation2D" in row.op:
            del shapes["x1"]  # These need the sizes of their weights.
    names = [output.name for output in outputs]
    return opwire.from_tensorflow(model, outputs=names, shapes=shapes), feeds


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.op)
def test_an_op_agrees_with_tensorflow(portable, row):
    wants = expected(row)
    for form in FORMS:
        if form == "all fed" and (row.op in NEED_CONSTANTS or "batch_dims" in row.attributes):
            with pytest.raises(opwire.UnsupportedModelError, match="is not a constant"):
                imported(row, form)
            continue
        graph, feeds = imported(row, form)
        if (
            form == "constants"
            and runs_eagerly(row)
            and is_exact(row)
            and all(None not in y.shape for y in graph.outputs)
        ):
            assert {v.op.op_name for v in graph if v.op is not None} <= {"identity"}
        for got, want in zip(portable.run(graph.outputs, feeds, graph=graph), wants, strict=True):
            if row.op in SIGNS_ARE_FREE:
                got, want = abs(got), abs(want)
            rtol = RTOL.get(want.dtype.name, 0)
            assert_close(got, want, rtol, atol=rtol / 10)


def test_every_name_in_the_catalogue_is_covered_and_every_covered_op_has_a_row():
    names = [name for op_class in registry.all_ops() for name in op_class.tensorflow_names]
    assert len(names) == len(set(names))
    assert set(names) <= {row.op for row in ROWS} == RULES.keys()


def test_the_coverage_page_is_current():
    lines = [
        "# TensorFlow coverage\n",
        f"`make docs` writes this page from the tests. **{len(RULES)} ops** can be imported, "
        "besides\nplaceholders, function calls, loops, branches and tensor lists.\n"
        f"The tests compare {len(ROWS)} uses of them with TensorFlow {tf.__version__},",
        "each with known sizes, with unknown sizes, on constants, and with every input fed.",
        "[Importing models](models.md#tensorflow) has the rules, and the differences.\n",
        "| Family | Ops, and their numbers of uses if several |\n|---|---|",
    ]
    for family, rows in FAMILIES.items():
        counts = sorted(Counter(row.op for row in rows).items())
        listed = ", ".join(f"{name} ({n})" if n > 1 else name for name, n in counts)
        lines.append(f"| {family} | {listed} |")
    lines += [
        "\nThese need constants for their axes, diagonals, windows or other settings:",
        ", ".join(sorted(NEED_CONSTANTS)) + ".",
    ]
    assert_is_current("tensorflow-coverage.md", "\n".join(lines) + "\n")
