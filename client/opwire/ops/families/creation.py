"""Tensors made from a few numbers: constants, ranges, one-hot encodings and masks."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from opwire.composites.one_hot import one_hot, sequence_mask
from opwire.core.dtypes import BOOL, FLOAT32, INT32, INT64, DType, as_dtype, promote
from opwire.core.spec import Opaque, Spec
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import DTypeName, Dynamic, Flag, Ints, MemoryOrder
from opwire.ops.api import D_ARGS, I_ARGS, T_ARGS, Convention, Fields, Lists, declare
from opwire.ops.api.convention import form_for
from opwire.primitives import creation
from opwire.primitives.creation import filled, requested_shape

_DATA_TYPE = {"dtype": "data_type"}
_BOUNDS = ("start", "stop", "step")


@composite(**COMPLEX, example={"args": {"shape": [2, 3]}, "tensors": []})
def create(
    shape: Dynamic[Ints] = (),
    *,
    order: MemoryOrder = "c",
    dtype: DTypeName = FLOAT32,
    initialize: Flag = True,
) -> Value | Spec:
    """A tensor of zeros."""
    return filled(requested_shape(shape), 0, dtype)


def _infer_dtype(names: Iterable[str], fields: Fields, is_float_valued: bool = False) -> None:
    """Without a dtype, the op has that of the scalars that came as tensors, or else float32."""
    tensors = {n: x for n in names if isinstance(x := fields[n], Opaque | np.ndarray | np.generic)}
    if fields["dtype"] is None:
        dtypes = frozenset(as_dtype(tensor.dtype) for tensor in tensors.values())
        fields["dtype"] = promote(dtypes, is_float_valued) if dtypes else FLOAT32
    for name, tensor in tensors.items():
        if tensor.dtype == BOOL and not isinstance(tensor, Opaque):
            fields[name] = tensor.astype(INT64)


def _dtype_in(lists: Lists, otherwise: DType) -> Fields:
    return {"dtype": next(iter(lists.get(D_ARGS, ())), otherwise)}


def _read_fill(convention: Convention, lists: Lists, count: int) -> Fields:
    """If the shape alone is a tensor and there are no tArgs, iArgs hold the value."""
    whole = lists.get(I_ARGS, ())
    if count == 1 and whole and not lists.get(T_ARGS):
        return {"value": whole[0]} | _dtype_in(lists, INT32)
    return convention.read_regular(lists) | ({"shape": whole} if I_ARGS in lists else {})


def _read_fill_as(convention: Convention, lists: Lists, count: int) -> Fields:
    return convention.read_regular(lists | {T_ARGS: lists.get(T_ARGS) or lists.get(I_ARGS, ())})


def _prepare_range(fields: Fields) -> None:
    if fields["stop"] is None:
        fields.update(start=0, stop=fields["start"])
    if fields["dtype"] is None and all(type(fields[name]) is int for name in _BOUNDS):
        fields["dtype"] = INT64
    _infer_dtype(_BOUNDS, fields)


def _read_range(convention: Convention, lists: Lists, count: int) -> Fields:
    if not (whole := lists.get(I_ARGS, ())[:3]):
        reals = list(map(_as_float_if_exact, lists.get(T_ARGS, ())))
        return convention.read_regular(lists | {T_ARGS: reals})
    fits = all(isinstance(n, int | float) and -(2**31) <= n < 2**31 for n in whole)
    return convention.read_regular({T_ARGS: whole}) | _dtype_in(lists, INT32 if fits else INT64)


def _as_float_if_exact(number: Any) -> Any:
    is_exact = type(number) is int and abs(number) <= 2**64 and float(number) == number
    return float(number) if is_exact else number


def _range_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    return form_for(count, (), ("stop",), ("start", "stop"), _BOUNDS)


def _read_sequence_mask(convention: Convention, lists: Lists, count: int) -> Fields:
    """The dtype may also be in iArgs, after `max_len` unless that is a tensor."""
    codes = lists.get(I_ARGS, ())[count < 2 :] or lists.get(D_ARGS, ())
    return convention.read_regular(lists | {D_ARGS: codes})


declare(
    "Fill",
    creation.fill,
    tensorflow="Fill",
    onnx="ConstantOfShape",
    also_named=_DATA_TYPE,
    read_lists=_read_fill,
    prepare=partial(_infer_dtype, ["value"]),
)
declare(
    "Create",
    create,
    tensorflow="Empty",
    differs="`initialize` and `order` change nothing, since memory must not show what it held.",
    i_args="order dtype",
    also_named=_DATA_TYPE,
)
declare("ZerosAs", creation.zeros_as, aliases="zeros_like", also_named=_DATA_TYPE)
declare(
    "ZerosLike",
    creation.zeros_as.renamed("zeroslike", "ZerosAs, under TensorFlow's name."),
    tensorflow="ZerosLike",
    also_named=_DATA_TYPE,
)
declare("OnesLike", creation.ones_as, tensorflow="OnesLike", also_named=_DATA_TYPE)
declare(
    "FillAs",
    creation.fill_as,
    aliases="fill_like filllike",
    differs="A second tensor is the value, where ND4J copies x.",
    also_named=_DATA_TYPE,
    read_lists=_read_fill_as,
)
declare(
    "Range",
    creation.arange,
    tensorflow="Range",
    onnx="Range",
    differs="As in NumPy, a step away from the stop gives nothing, and a range towards 0 keeps its "
    "last element. A tensor must hold one number, where ND4J reads the first of many.",
    also_named={"start": "from", "stop": "to", **_DATA_TYPE},
    read_lists=_read_range,
    tensor_fields=_range_tensors,
    prepare=_prepare_range,
)
declare(
    "Linspace",
    creation.linspace,
    tensorflow="LinSpace",
    also_named={"start": "from", "stop": "to", "number": "length", **_DATA_TYPE},
    prepare=partial(_infer_dtype, ["start", "stop"], is_float_valued=True),
)
declare("OneHot", one_hot, tensorflow="OneHot", onnx="OneHot", i_args="axis", also_named=_DATA_TYPE)
declare("SequenceMask", sequence_mask, also_named=_DATA_TYPE, read_lists=_read_sequence_mask)
