"""An imported op gives what opwire's own does, fed or folded, at the ends of each dtype's range."""

import inspect
from functools import cache, partial

import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx import helper, numpy_helper

import opwire
from opwire import ops
from opwire.importers.tensorflow.protos import definition
from opwire.ops.api import catalog, registry
from tests.support.case import as_tuple, assert_close, i64, inf, nan

DTYPES = ["float16", "float32", "float64", "int8", "int64", "uint64"]
OPSET = 22
RTOL = {"HardSigmoid": 2**-22, "Selu": 2**-22}
"""ONNX holds their constants as float32."""


@cache
def extremes(dtype):
    """Rows of four, for reductions."""
    if np.dtype(dtype).kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([[high, high - 2, high // 3, 3], [low, low + 1, 1, 2]], dtype)
    limits = np.finfo(dtype)
    most, root, least = limits.max, np.sqrt(limits.max) * 4, limits.smallest_subnormal
    rows = [most, most, -most, -most / 2], [root, -root, 1 / root, 20], [least, -least, 0, -0.0]
    return np.array([*rows, [0.1, 1, -2.5, 3], [nan, inf, -inf, -1]], dtype)


def elementwise(count):
    def inputs(dtype):
        values = extremes(dtype).ravel()
        return np.meshgrid(values, values) if count == 2 else [values]

    return inputs


def rows(dtype):
    return [extremes(dtype)]


def without_zeros(dtype):
    """Dividing an integer by 0 is an error."""
    x, y = elementwise(2)(dtype)
    return [x, y if y.dtype.kind == "f" else np.where(y == 0, y.dtype.type(7), y)]


def with_exponents(dtype):
    x, y = elementwise(2)(dtype)
    return [x, y if y.dtype.kind == "f" else np.maximum(y, 0)]


def apart(dtype):
    return list(extremes(dtype)[[0, 0, 1]])


def floats_only(inputs):
    return lambda dtype: inputs(dtype) if np.dtype(dtype).kind == "f" else None


def given(**by_dtype):
    return lambda dtype: (
        [np.array(x, dtype) for x in by_dtype[dtype]] if dtype in by_dtype else None
    )


def is_pole(x):
    return (x <= 0) & (x == np.floor(x))


class Twin:
    """A framework's op and opwire's `native` one. The former also takes `constants`."""

    def __init__(self, name, native, inputs, *constants, **attributes):
        self.name, self.native, self.inputs = name, native, inputs
        self.constants, self.attributes = constants, attributes


def declared(names_field, keep_dims, listed):
    """The listed twins, plus each elementwise op or reduction that names the framework's op."""
    skipped = LEFT_OUT | {twin.name for twin in listed}
    for op_class in registry.all_ops():
        for name in sorted(set(getattr(op_class, names_field)) - skipped):
            signature = op_class.definition.signature
            if signature.attrs.keys() == {"axis", "keep_dims"}:
                yield Twin(name, partial(op_class, axis=1), rows, i64(1), **{keep_dims: False})
            elif op_class.definition.elementwise:
                count = len(catalog.entry(op_class)["example"]["tensors"])
                yield Twin(name, op_class, INPUTS.get(name, elementwise(count)))
    yield from listed


LEFT_OUT = {"AccumulateNV2", "Betainc", "Cast", "ClipByValue", "SelectV2", "Where"}
LEFT_OUT |= {"All", "Any", "And", "Or", "Not", "Xor", "LogicalAnd", "LogicalNot", "LogicalOr"}
"""They take booleans, or more than the plain inputs."""
INPUTS = dict.fromkeys(
    ["Div", "FloorDiv", "FloorMod", "Mod", "RealDiv", "TruncateDiv", "TruncateMod"], without_zeros
) | {"Pow": with_exponents}

COMPARISONS = ["Equal", "Greater", "Less"], [ops.EqualTo, ops.GreaterThan, ops.LessThan]
ONE = elementwise(1)
BOTH = [
    *[Twin(name, native, elementwise(2)) for name, native in zip(*COMPARISONS, strict=True)],
    Twin("LeakyRelu", partial(ops.LeakyReLU, alpha=0.25), ONE, alpha=0.25),
    Twin("Softmax", ops.SoftMax, rows),
    Twin("LogSoftmax", ops.LogSoftMax, rows),
    Twin("MatMul", ops.Mmul, lambda dtype: [extremes(dtype), extremes(dtype).T]),
    Twin("Range", ops.Range, given(int64=[2**62 + 1, 2**62 + 9, 3], float64=[0.1, 1e300, 4e299])),
]
ONNX = [
    Twin("Clip", ops.Identity, given(int64=[[-(2**63), 2**63 - 1]], float32=[[-3e38, nan]])),
    Twin("Celu", ops.ELU, ONE),
    Twin("HardSigmoid", ops.HardSigmoid, ONE),
    Twin("ThresholdedRelu", partial(ops.ThresholdRelu, cutoff=1), ONE),
    Twin("Sum", lambda *terms: ops.MergeAddOp(terms), apart),
    Twin("Mean", lambda *terms: ops.MergeAvg(terms), apart),
    Twin("CumSum", partial(ops.CumSum, axis=1), rows, np.array(1)),
    Twin("TopK", partial(ops.TopK, k=3), rows, i64(3)),
    Twin("TopK", partial(ops.BottomK, k=3), rows, i64(3), largest=0),
    Twin("Cast", partial(ops.Cast, dst="bfloat16"), ONE, to=onnx.TensorProto.BFLOAT16),
    Twin("Cast", partial(ops.Cast, dst="int32"), ONE, to=onnx.TensorProto.INT32),
]
TENSORFLOW = [
    Twin("ReluGrad", lambda g, x: ops.RectifiedLinearDerivative(x, g), floats_only(elementwise(2))),
    Twin("AddN", lambda *terms: ops.MergeAddOp(terms), apart),
    Twin("Cumsum", partial(ops.CumSum, axis=1), rows, np.int32(1)),
    Twin("TopKV2", partial(ops.TopK, k=3), rows, np.int32(3), index_type="int64"),
    Twin("L2Loss", ops.L2Loss, given(float16=[[256, 128]], float32=[[2e19, 1e19]])),
    Twin("Cast", partial(ops.Cast, dst="bfloat16"), ONE, DstT="bfloat16"),
    Twin("Cast", partial(ops.Cast, dst="int32"), ONE, DstT="int32"),
    Twin("LinSpace", partial(ops.Linspace, number=7), given(float32=[-3e38, 3e38]), np.int32(7)),
    Twin("ListDiff", ops.ListDiff, given(float32=[[1, 2, 3], [-nan, 2]]), out_idx="int64"),
    Twin(
        "HistogramFixedWidth",
        partial(ops.HistogramFixedWidth, num_bins=14),
        given(int64=[[2**62 + 8, 2**62 + 9], [2**62, 2**62 + 18]], float64=[[9], [0, 18]]),
        np.int32(14),
        dtype="int64",
    ),
]

ONNX_DEFINES_OTHERWISE = {"ThresholdedRelu": np.isnan}
TENSORFLOW_DEFINES_OTHERWISE = {
    "Digamma": is_pole,
    "Polygamma": lambda n, x: is_pole(x),
    "Zeta": lambda x, q: is_pole(q),
    "Igamma": lambda a, x: (a == 0) | (x == 0),
    "IgammaGradA": lambda a, x: (a == 0) | (x == 0),
    "Igammac": lambda a, x: a == 0,
    "FloorDiv": lambda x, y: np.full(x.shape, x.dtype.kind == "f"),
    "LeftShift": lambda x, y: (y < 0) | (y >= 8 * x.itemsize),
    "RightShift": lambda x, y: (y < 0) | (y >= 8 * x.itemsize),
    "ReluGrad": lambda g, x: ~np.isfinite(g) | np.isnan(x),
    "Softsign": np.isinf,
}
"""The inputs at which the framework's op is not ours. `test_tensorflow_ops.py` checks those."""


def from_onnx(twin, inputs, is_fed):
    names = [f"x{k}" for k in range(len(inputs) + len(twin.constants))]
    arrays = dict(zip(names, [*inputs, *twin.constants], strict=True))
    feeds = {name: arrays.pop(name) for name in names[: len(inputs) * is_fed]}
    schema = onnx.defs.get_schema(twin.name, OPSET)
    outputs = [f"y{k}" for k in range(schema.min_output)]
    text = {"float32": "float", "float64": "double"}.get(inputs[0].dtype.name, inputs[0].dtype.name)
    if f"tensor({text})" not in schema.inputs[0].types:
        return None
    graph = helper.make_graph(
        [helper.make_node(twin.name, names, outputs, **twin.attributes)],
        "twin",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        list(map(helper.make_empty_tensor_value_info, outputs)),
        [numpy_helper.from_array(x, name) for name, x in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    return opwire.from_onnx(model), feeds


def from_tensorflow(twin, inputs, is_fed):
    attributes = {attribute.name: attribute for attribute in definition(twin.name).attr}
    own = attributes.get(definition(twin.name).input_arg[0].type_attr)
    allowed = own and own.allowed_values.list.type
    if not own or (allowed and tf.as_dtype(inputs[0].dtype).as_datatype_enum not in allowed):
        return None
    feeds = {f"x{k}": x for k, x in enumerate(inputs)} if is_fed else {}
    with tf.Graph().as_default() as model:
        tensors = [tf.compat.v1.placeholder(x.dtype, x.shape, name) for name, x in feeds.items()]
        tensors += map(tf.constant, [*inputs[len(feeds) :], *twin.constants])
        tensors = [tensors] if definition(twin.name).input_arg[0].number_attr else tensors
        function = getattr(tf.raw_ops, twin.name)
        named = dict(zip(inspect.signature(function).parameters, tensors, strict=False))
        outputs = [y.name for y in tf.nest.flatten(function(**named, **twin.attributes))]
    return opwire.from_tensorflow(model.as_graph_def(), outputs=outputs), feeds


def check(client, twin, load, differs):
    """Where our op gives floats for integers, and the framework's does not, folding is checked."""
    compared = 0
    for inputs in filter(None, map(twin.inputs, DTYPES)):
        if not (loaded := load(twin, inputs, is_fed=True)):
            continue
        (graph, feeds), (folded, _) = loaded, load(twin, inputs, is_fed=False)
        outputs = zip(
            client.run(graph.outputs, feeds, graph=graph),
            client.run(folded.outputs, graph=folded),
            as_tuple(client.execute(twin.native(*inputs))),
            strict=True,
        )
        for when_fed, when_folded, native in outputs:
            assert_close(when_folded, when_fed, 0)
            if native.dtype == when_fed.dtype:
                is_same = ~differs[twin.name](*inputs) if twin.name in differs else ...
                assert_close(when_fed[is_same], native[is_same], RTOL.get(twin.name, 0))
                compared += 1
            else:
                assert (when_fed.dtype.kind in "iu", native.dtype) == (True, "float64")
    assert compared


@pytest.mark.parametrize(
    "twin", list(declared("onnx_names", "keepdims", BOTH + ONNX)), ids=lambda twin: twin.name
)
def test_onnx(portable, twin):
    check(portable, twin, from_onnx, ONNX_DEFINES_OTHERWISE)


@pytest.mark.parametrize(
    "twin",
    list(declared("tensorflow_names", "keep_dims", BOTH + TENSORFLOW)),
    ids=lambda twin: twin.name,
)
def test_tensorflow(portable, twin):
    check(portable, twin, from_tensorflow, TENSORFLOW_DEFINES_OTHERWISE)
