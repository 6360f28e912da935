"""What ND4J's op classes offer, with no server."""

import dataclasses
import inspect
import json
import subprocess
import sys

import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, Spec, ops
from tests.support.case import f32, f64

pytestmark = pytest.mark.one_process  # These tests start no server.

X = f32([1, 2, 3], [4, 5, 6])


def test_an_op_knows_its_names():
    rsub, betainc = ops.ScalarReverseSubtraction(X, 1), ops.BetaInc(1, 1, X)
    assert (rsub.op_name, rsub.op_num, rsub.op_type) == ("rsub_scalar", 5, "SCALAR")
    assert (betainc.op_name, betainc.op_num, betainc.op_type) == ("betainc", None, "CUSTOM")
    assert (betainc.tensorflow_names, betainc.onnx_names) == (("Betainc",), ())


def test_op_hash_is_the_same_in_another_process_and_differs_by_op():
    code = "import opwire; print(opwire.ops.PowBp.op_hash)"
    assert int(subprocess.check_output([sys.executable, "-c", code])) == ops.PowBp.op_hash
    assert ops.PowBp.op_hash != ops.Pow.op_hash


def test_inputs_and_args_are_exposed_as_in_nd4j():
    op = ops.CumSumBp(X, X, reverse=True, axis=1)
    assert all(tensor is X for tensor in op.inputs)
    assert (op.i_args, op.t_args, op.b_args, op.d_args) == ([0, 1, 1], [], [], [])
    assert op.args == {"exclusive": False, "reverse": True, "axis": (1,)}
    assert repr(op) == (
        "CumSumBp(float32[2, 3], float32[2, 3], exclusive=False, reverse=True, axis=(1,))"
    )


def test_outputs_are_inferred_from_specs_with_unknown_dimensions():
    op = ops.PowBp(Spec((None, 3), "float16"), Spec((3,), "int32"), 1)
    assert op.num_outputs == 2
    assert op.calculate_output_shape() == [(None, 3), (3,)]
    assert op.calculate_output_data_types() == ["float16", "float16"]
    product = ops.UnsortedSegmentProd(X, [0, 1], Spec((), "int64"))
    assert product.calculate_output_shape() == [(None, 3)]


def test_the_descriptor_is_strict_json():
    op = ops.ScalarReverseSubtraction(f32(0.5, np.nan), -np.inf)
    assert json.loads(json.dumps(op.descriptor(), allow_nan=False)) == {
        "name": "rsub_scalar",
        "args": {"num": "-Infinity"},
        "tensors": [{"dtype": "float32", "shape": [2], "data": [0.5, "NaN"]}],
    }


def test_ops_are_built_by_name_and_copied_with_changes():
    op = opwire.op("cumsum_bp", X, X, i_args=[0, 1, 1])
    assert (type(op), op.reverse, op.axis) == (ops.CumSumBp, True, (1,))
    assert dataclasses.replace(op, axis=0).i_args == [0, 1, 0]
    with pytest.raises(InvalidArgumentError, match="CumSumBp: axis"):
        dataclasses.replace(op, axis=2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        op.axis = (0,)
    with pytest.raises(opwire.UnknownOpError, match="did you mean 'cumsum'"):
        opwire.op("cumsun", X)


def test_a_copy_types_its_bare_numbers_afresh():
    op = dataclasses.replace(ops.Pow(X.astype("float16"), 0.1), x=f64(2))
    assert (op.y.dtype, op.y) == ("float64", 0.1)
    assert dataclasses.replace(ops.BetaInc(2, 3, 0.5), x=X).specs[0].dtype == "float32"
    assert dataclasses.replace(op, y=3).y == 3


def test_optional_args_are_keyword_only():
    with pytest.raises(TypeError, match="positional"):
        ops.CumSum(X, True)


def test_in_place_means_that_out_is_an_input():
    assert ops.CumSum(X, out=X).in_place
    assert not ops.CumSum(X, out=X.copy()).in_place
    assert not ops.CumSum(X).in_place


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((2, 3)), r"expected float32\[2, 3\], got float64\[2, 3\]"),
        ((X, X), r"one array for each output \(1\), got 2"),
        (np.broadcast_to(X, (2, 3)), "writable"),
        (3, "a NumPy array"),
    ],
)
def test_out_must_fit(out, message):
    with pytest.raises(InvalidArgumentError, match=f"CumSum: out: .*{message}"):
        ops.CumSum(X, out=out)


class HasArray:
    def __array__(self, dtype=None, copy=None):
        return X


class HasDLPack:
    __dlpack__ = X.__dlpack__
    __dlpack_device__ = X.__dlpack_device__


@pytest.mark.parametrize("given", [HasArray(), HasDLPack(), X.astype(">f4"), np.ma.array(X)])
def test_any_host_array_serves_as_a_tensor(given):
    (tensor,) = ops.CumSum(given).inputs
    assert (type(tensor), tensor.dtype, tensor.tolist()) == (np.ndarray, X.dtype, X.tolist())


def test_lists_and_numbers_are_typed_as_bare_json_is():
    op = ops.UnsortedSegmentProd([1, 2], (0, 0), np.int32(1))
    assert [tensor.dtype for tensor in op.inputs] == ["float64", "int64"]
    assert [tensor.dtype for tensor in ops.BetaInc(1, 2.5, X).inputs] == ["float32"] * 3


@pytest.mark.parametrize(
    "given",
    [
        "12",
        None,
        {"a": 1},
        np.array([1], "m8[s]"),
        np.array(["a"]),
        np.ma.masked_less(f64(1, 2), 2),
    ],
)
def test_other_things_are_refused_by_field(given):
    with pytest.raises(InvalidArgumentError, match=r"^CumSum: x: expected"):
        ops.CumSum(given)


def test_an_op_is_a_dataclass_that_cannot_be_changed():
    op = ops.CumSum([1, 2], axis=0)
    assert [*inspect.signature(ops.CumSum).parameters][1:4] == ["exclusive", "reverse", "axis"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        op.axis = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        del op.axis


def test_a_repeated_call_is_converted_and_checked_like_the_first():
    swapped = np.arange(3, dtype=">f4")
    for _ in range(2):
        assert ops.Negative(swapped).x.dtype == np.dtype("float32")
        assert [np.signbit(ops.AddOp(X, zero).y) for zero in (0.0, -0.0)] == [False, True]
        assert ops.Sum(X, axis=1).specs == (Spec([2], "float32"),)
        assert ops.Sum(X, axis=np.array([0])).axis == (0,)
        assert ops.Sum(X, axis=np.array([1])).axis == (1,)
        for axis in True, 1.5, [True]:
            with pytest.raises(InvalidArgumentError, match="axis"):
                ops.Sum(X, axis=axis)
