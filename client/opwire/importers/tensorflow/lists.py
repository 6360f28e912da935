"""TensorFlow's tensor lists, which `tf.TensorArray`, `tf.map_fn` and Keras's RNNs are made of.

A list is held as one tensor, with a row for each element, so its elements have one shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from opwire import ops
from opwire.core.dtypes import INT64, DType
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import UnsupportedError
from opwire.importers.shapes import Size, as_arg, size_at, size_vector, sizes
from opwire.importers.tensorflow.rules.indexing import gather, reject_negative

WRITES = frozenset({"TensorListPushBack", "TensorListSetItem"})


@dataclass(frozen=True)
class Reserved:
    """A list that has no element yet, and so may not know their shape."""

    length: Size
    element_shape: Variable
    dtype: DType


@dataclass(frozen=True)
class Rows:
    tensor: Variable


class Write(NamedTuple):
    item: Variable
    at: Variable | None
    """None appends."""
    resizes: bool = False


@dataclass(frozen=True)
class Log:
    """In a loop: a list that is only written to. Copying it at each step would be quadratic."""

    writes: tuple[Write, ...] = ()


TensorList = Reserved | Rows | Log


def rows_of(items: TensorList, *hints: Any) -> Variable:
    """The list as a tensor. A hint is a tensor of sizes, as TensorFlow gives them, or a list."""
    if isinstance(items, Rows):
        return items.tensor
    assert isinstance(items, Reserved)
    for hint in (*hints, items.element_shape):
        if (shape := sizes_in(hint) if isinstance(hint, Variable) else hint) is not None:
            fill = ops.Fill(size_vector([items.length, *shape]), 0, dtype=items.dtype)
            return items.element_shape.graph.add(fill)[0]
    raise UnsupportedError("a list's element_shape is unknown before it is first read")


def sizes_in(shape: Variable) -> list[Size] | None:
    """None if TensorFlow leaves the rank or a size unknown, which it writes as -1."""
    if shape.ndim != 1 or shape.shape == (None,):
        return None
    if shape.kind is not Kind.CONSTANT:
        return [n.astype(INT64) for n in shape]
    return as_arg(shape).tolist() if (as_arg(shape) >= 0).all() else None


def written(items: TensorList, many: Write) -> Rows:
    """The list after a write for each row of an item and its index, in order."""
    rows = rows_of(items, sizes(many.item)[1:])
    if many.at is None:
        return Rows(ops.Concat([rows, many.item]).result)
    index = many.at.astype(INT64)
    if many.resizes:
        length = size_at(rows, 0)
        end = ops.Concat([index + 1, size_vector([length])]).result.max()
        more = ops.Fill(size_vector([end - length, *sizes(rows)[1:]]), 0, dtype=rows.dtype)
        rows = ops.Concat([rows, more.result]).result
    return Rows(ops.ScatterUpd(rows, reject_negative(index), many.item).result)


def _write(items: TensorList, write: Write) -> TensorList:
    if isinstance(items, Log):
        return replace(items, writes=(*items.writes, write))
    index = None if write.at is None else write.at[None]
    return written(items, Write(write.item[None], index, write.resizes))


def _length(items: TensorList) -> Any:
    length = items.length if isinstance(items, Reserved) else size_at(rows_of(items), 0)
    return np.array(length, np.int32) if isinstance(length, int) else length.astype(np.int32)


def _reserve(shape: Variable, length: Variable, element_dtype: DType, **_: Any) -> Reserved:
    is_known = length.kind is Kind.CONSTANT
    return Reserved(
        as_arg(length).item() if is_known else length.astype(INT64), shape, element_dtype
    )


def _stack(items: TensorList, shape: Variable, num_elements: int, **_: Any) -> Variable:
    rows = rows_of(items, shape)
    if num_elements < 0 or rows.shape[0] == num_elements:
        return rows
    return ops.EnsureShape(rows, [num_elements, *[-1] * (rows.ndim - 1)]).result


def _concat(items: TensorList, shape: Variable, leading: Variable, **_: Any) -> list[Any]:
    rows = rows_of(items, shape)
    if rows.ndim < 2:
        raise UnsupportedError("its elements are scalars")
    count, each, *rest = sizes(rows)
    lengths = ops.BroadcastTo(
        each if isinstance(each, Variable) else np.int64(each), size_vector([count])
    )
    return [ops.Reshape(rows, size_vector([count * each, *rest])), lengths]


RULES: dict[str, Callable[..., Any]] = {
    "EmptyTensorList": lambda shape, most, element_dtype, **_: Reserved(0, shape, element_dtype),
    "TensorListReserve": _reserve,
    "TensorListFromTensor": lambda x, shape, **_: Rows(x),
    "TensorListLength": _length,
    "TensorListStack": _stack,
    "TensorListConcatV2": _concat,
    "TensorListGetItem": lambda items, at, shape, **_: gather(rows_of(items, shape), at, 0),
    "TensorListGather": lambda items, at, shape, **_: gather(rows_of(items, shape), at, 0),
    "TensorListPushBack": lambda items, item, **_: _write(items, Write(item, None)),
    "TensorListSetItem": lambda items, at, item, resize_if_index_out_of_bounds=False, **_: _write(
        items, Write(item, at, resize_if_index_out_of_bounds)
    ),
    "TensorListScatterIntoExistingList": lambda items, x, at, **_: written(
        items, Write(x, at, True)
    ),
}
"""Each takes a node's inputs, and its attributes by name."""
MAKERS = frozenset({"EmptyTensorList", "TensorListReserve", "TensorListFromTensor"})


def check_inputs(op_type: str, inputs: Sequence[Any], count: int) -> None:
    """Only the first input of an op on a list is one."""
    expected = [k == 0 and op_type not in MAKERS for k in range(count)]
    if op_type not in RULES or [isinstance(x, TensorList) for x in inputs] != expected:
        raise UnsupportedError(
            "of a list" if op_type not in RULES else "its inputs are not as declared"
        )
