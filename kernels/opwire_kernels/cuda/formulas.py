"""Runs each float32 formula kernel as one generated kernel, which works in float64."""

import operator
from collections.abc import Callable
from functools import partial, partialmethod
from typing import Any

import numpy as np

from opwire_kernels.codegen.formulas import FLOAT32, FLOAT64
from opwire_kernels.codegen.program import DType, Shape
from opwire_kernels.codegen.tracer import Scalar, where
from opwire_kernels.cuda.table import kernel
from opwire_kernels.formula import KERNELS, Axes
from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Array, Namespace


def _arithmetic(x: "_Traced", function: Callable[..., Scalar], *others: Any) -> "_Traced":
    scalars = [other.scalar if isinstance(other, _Traced) else other for other in others]
    return _Traced(function(x.scalar, *scalars), x.shape)


class _Traced:
    """What a formula takes for an array. Its shape is that of all the operands together."""

    def __init__(self, scalar: Scalar, shape: Shape) -> None:
        self.scalar, self.shape, self.dtype = scalar, shape, scalar.dtype

    def astype(self, dtype: DType, copy: bool) -> "_Traced":
        return _Traced(self.scalar.astype(dtype), self.shape)

    __add__ = partialmethod(_arithmetic, operator.add)
    __sub__ = partialmethod(_arithmetic, operator.sub)
    __mul__ = partialmethod(_arithmetic, operator.mul)
    __truediv__ = partialmethod(_arithmetic, operator.truediv)
    __and__ = partialmethod(_arithmetic, operator.and_)
    __eq__ = partialmethod(_arithmetic, operator.eq)
    __ne__ = partialmethod(_arithmetic, operator.ne)
    __invert__ = partialmethod(_arithmetic, lambda x: x.apply("xor", True))


class _Tracing:
    """What a kernel and its formula take for `xp`."""

    float64 = FLOAT64

    @staticmethod
    def sum(x: _Traced, axis: Axes, **_: Any) -> _Traced:
        return _arithmetic(x, Scalar.apply, "sum") if axis else x

    @staticmethod
    def broadcast_to(x: Array, shape: Shape) -> Array:
        return x  # A generated kernel broadcasts its inputs.

    @staticmethod
    def sqrt(x: _Traced) -> _Traced:
        return _arithmetic(x, Scalar.apply, "sqrt")

    @staticmethod
    def maximum(x: _Traced, y: _Traced) -> _Traced:
        return _arithmetic(x, Scalar.apply, "maximum", y)

    @staticmethod
    def where(condition: _Traced, x: Any, y: Any) -> _Traced:
        return _arithmetic(condition, where, x, y)


def _in_one_kernel(
    xp: Namespace, _: Any, formula: Callable[..., Any], axis: Axes, *arrays: Array
) -> tuple[Array, ...]:
    """The GPU's `Evaluate`. No step of a short formula on float32 values leaves float64's range."""
    shape = np.broadcast_shapes(*[x.shape for x in arrays])

    def trace(*inputs: Scalar) -> list[Scalar]:
        results = formula(*[_Traced(x.astype(FLOAT64), shape) for x in inputs])
        return [result.scalar.astype(FLOAT32) for result in results]

    return tuple(xp.traced(trace, arrays, axis, by_row=False))


def _are_float32(arrays: tuple[Array, ...]) -> bool:
    return all(x.dtype == FLOAT32 for x in arrays)


def _run(op_name: str, xp: Namespace, *arrays: Array, **args: Any) -> Any:
    if _are_float32(arrays):
        return KERNELS[op_name](partial(_in_one_kernel, xp), _Tracing, *arrays, **args)
    return PORTABLE[op_name].run(xp, *arrays, **args)


def _scratch(op_name: str, *arrays: Array, **args: Any) -> int:
    return 0 if _are_float32(arrays) else PORTABLE[op_name].scratch_bytes(0, arrays, args)


for _name in KERNELS:
    kernel(_name, scratch=partial(_scratch, _name), cost=4)(partial(_run, _name))
