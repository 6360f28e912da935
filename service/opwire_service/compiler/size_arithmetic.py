"""Evaluates small nodes on arrays of objects, some of whose elements are symbolic sizes."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from opwire.core.dtypes import BOOL, INT32, INT64, DType
from opwire.core.literals import holds
from opwire.core.spec import Array
from opwire.core.symint import SymInt
from opwire.ir.node import Node
from opwire.ir.signature import Role, field_of
from opwire_kernels.backend import Function
from opwire_service.compiler.scalar_programs import FUSED

_MOVERS = {"assemble", "broadcast_to", "extract", "gather", "pad", "permute", "reshape"}
_MOVERS |= {"strided_slice", "tile"}


def _divide(x: Any, y: Any) -> Any:
    quotient = abs(x) // abs(y or 1)
    return quotient if (x < 0) == (y < 0) else -quotient


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "negative": operator.neg,
    "abs": abs,
    "maximum": max,
    "minimum": min,
    "cast": lambda x: x,
    "select": lambda condition, x, y: x if condition else y,
}


def is_symbolic(array: Array | None) -> bool:
    return array is not None and array.dtype == object


def array_of(elements: Iterable[Any], shape: Any, dtype: DType) -> Array:
    """It has the dtype unless an element is symbolic."""
    elements = list(elements)
    return np.fromiter(elements, object if SymInt in map(type, elements) else dtype).reshape(shape)


def pinned(array: Array | None, dtype: DType) -> Array | None:
    if array is None or not is_symbolic(array):
        return array
    return array_of(map(int, array.flat), array.shape, dtype)


def evaluate(node: Node, run: Function, inputs: Sequence[Any]) -> list[Array] | None:
    """The node's outputs, or None if they are no simple function of the sizes."""
    assert node.typed.call is not None
    attrs, kernel = node.typed.call.attrs, node.op.kernel
    if node.op is FUSED:
        return _computed(node, inputs, **attrs)
    if kernel in _MOVERS or (kernel == "scatter" and attrs["combine"] == "assign"):
        return _moved(node, run, inputs)
    return None


def _listed(array: Array) -> list[Any]:
    return list(array.ravel().tolist())


def _computed(
    node: Node, inputs: Sequence[Any], program: Any, constants: Any
) -> list[Array] | None:
    if not all(dtype in (BOOL, INT32, INT64) for dtype in program.dtypes):
        return None
    if not all(op in _OPERATIONS for op, _, _ in program.body):
        return None
    (spec,), results = node.typed.outputs, []
    for operands in zip(*map(_listed, np.broadcast_arrays(*inputs)), strict=True):
        values = [*operands, *[number.item() for number in constants]]
        for op, args, dtype in program.body:
            value = _OPERATIONS[op](*[values[arg] for arg in args])
            if dtype != BOOL and not holds(dtype, value):
                return None
            values.append(bool(value) if dtype == BOOL else value)
        results.append(values[-1])
    return [array_of(results, spec.shape, spec.dtype)]


def _moved(node: Node, run: Function, inputs: Sequence[Any]) -> list[Array] | None:
    """The kernel runs twice, with each size's number and then its negative standing in for it."""
    roles, sizes = node.op.signature.inputs, []
    first, second = list(inputs), list(inputs)
    for k, (key, spec) in enumerate(node.typed.inputs.items()):
        if is_symbolic(x := inputs[k]):
            if roles[field_of(key)] is Role.INDICES:
                return None
            first[k], second[k] = np.empty(x.shape, spec.dtype), np.empty(x.shape, spec.dtype)
            for place, n in np.ndenumerate(x):
                sizes += [n] * (type(n) is SymInt)
                stand_ins = (len(sizes), -len(sizes)) if type(n) is SymInt else (n, n)
                first[k][place], second[k][place] = stand_ins
    return [
        array_of(
            [n if n == m else sizes[n - 1] for n, m in zip(_listed(x), _listed(y), strict=True)],
            x.shape,
            x.dtype,
        )
        for x, y in zip(run(*first), run(*second), strict=True)
    ]
