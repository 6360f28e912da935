"""Converts between ONNX's protobuf messages and NumPy or Python values."""

from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, TypeProto, helper, numpy_helper

from opwire.core.dtypes import NAMES, DType, is_complex
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Array
from opwire.graph.variable import Variable
from opwire.importers.base import UnsupportedError

_CODES = {dtype: helper.np_dtype_to_tensor_dtype(dtype) for dtype in NAMES if not is_complex(dtype)}
_DTYPES: dict[int, DType] = {code: dtype for dtype, code in _CODES.items()}


def dtype_of(code: int) -> DType:
    if code not in _DTYPES:
        is_named = code in TensorProto.DataType.values()
        raise UnsupportedError(
            f"dtype {TensorProto.DataType.Name(code).lower() if is_named else code}"
        )
    return _DTYPES[code]


def array_of(tensor: TensorProto) -> Array:
    dtype = dtype_of(tensor.data_type)
    if tensor.data_location == TensorProto.EXTERNAL:  # onnx would search the current folder.
        raise UnsupportedError("its data is in another file; give from_onnx the model's path")
    try:
        return np.asarray(numpy_helper.to_array(tensor), dtype)
    except ValueError as error:
        raise InvalidArgumentError(f"its data does not fill its shape: {error}") from None


def spec_of(kind: TypeProto) -> tuple[list[int | None] | None, DType]:
    """A shape, if the rank is known, and a dtype. A symbolic dimension is None."""
    if not kind.HasField("tensor_type"):
        raise UnsupportedError(
            f"type {(kind.WhichOneof('value') or 'missing').removesuffix('_type')}"
        )
    tensor = kind.tensor_type
    shape = [
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None
        for d in tensor.shape.dim
    ]
    return shape if tensor.HasField("shape") else None, dtype_of(tensor.elem_type)


def type_of(variable: Variable | None) -> TypeProto:
    if variable is None:
        return TypeProto()
    return helper.make_tensor_type_proto(_CODES[variable.dtype], variable.shape)


def value_of(attribute: AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto):
        return array_of(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value
