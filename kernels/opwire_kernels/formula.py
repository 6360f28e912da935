"""Kernels written as a textbook formula, and right even where a step overflows or underflows.

A formula takes `Number`s, so it can be run again on wider ones. A backend tunes all such kernels by
supplying its own `Evaluate`.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from opwire_kernels.extended import Extended, Number, chosen, evaluate, if_in_range, mantissa_of
from opwire_kernels.table import Array, KernelTable, Namespace

F = TypeVar("F", bound=Callable[..., Any])
Axes: TypeAlias = tuple[int, ...]
Evaluate: TypeAlias = Callable[..., tuple[Array, ...]]
"""Takes `xp`, a formula that gives a tuple, the axes along which it reduces, and its operands."""

KERNELS: dict[str, Callable[..., Any]] = {}
"""By op name. Each takes an `Evaluate` before its `xp`."""


def formula_kernel(table: KernelTable, op_name: str) -> Callable[[F], F]:
    """Register a kernel that takes an `Evaluate` before its `xp`."""

    def register(function: F) -> F:
        KERNELS[op_name] = function
        table(op_name, scratch=_scratch, cost=4)(partial(function, at_once))
        return function

    return register


def tune(table: KernelTable, run: Evaluate, scratch: Callable[..., int]) -> None:
    """Add every formula kernel to a backend's table, to be evaluated by `run`."""
    for op_name, function in KERNELS.items():
        table(op_name, scratch=scratch, cost=4)(partial(function, run))


def at_once(
    xp: Namespace, formula: Callable[..., tuple[Number, ...]], axis: Axes, *arrays: Array
) -> tuple[Array, ...]:
    """The portable `Evaluate`, which runs the formula on whole arrays."""
    is_empty = not math.prod([x.size for x in arrays])
    results: tuple[Array, ...] = formula(*arrays) if is_empty else evaluate(xp, formula, *arrays)
    return results


def shape_of(*arrays: Array) -> tuple[int, ...]:
    """The shape to which the largest operand, and the others of its rank, broadcast."""
    rank = len(max(arrays, key=lambda x: x.size).shape)
    return tuple(map(max, zip(*[x.shape for x in arrays if len(x.shape) == rank], strict=True)))


def bytes_per_element(*arrays: Array) -> int:
    """Scratch memory for wider copies of the large operands, and for temporaries."""
    is_narrow = all(x.dtype.kind in "fV" and x.dtype.itemsize < 8 for x in arrays)
    large = sum(x.size > 1 for x in arrays)
    return 48 + 8 * large if is_narrow else 160 + 16 * large


def _scratch(*arrays: Array, **_: Any) -> int:
    return bytes_per_element(*arrays) * math.prod(shape_of(*arrays))


def total(xp: Namespace, terms: Number, axis: Axes) -> Number:
    """The sum in float64, with the reduced axes kept."""
    if isinstance(terms, Extended):
        return terms.sum(axis)
    return xp.sum(terms, axis=axis, dtype=xp.float64, keepdims=True)


def mean(xp: Namespace, terms: Number, axis: Axes, lost: int = 0) -> Number:
    """In the terms' dtype, with the reduced axes kept. The divisor is their count minus `lost`."""
    average = total(xp, terms, axis) / float(math.prod([terms.shape[k] for k in axis]) - lost)
    return average if isinstance(terms, Extended) else average.astype(terms.dtype, copy=False)


def centered(xp: Namespace, x: Number, axis: Axes) -> Number:
    """x minus its mean. A second pass removes the rounding error of the first mean.

    Where x barely varies, that error would be most of the result.
    """
    rough = x - mean(xp, x, axis)
    rough -= mean(xp, rough, axis)
    return rough


def larger(xp: Namespace, first: Number, second: Number) -> Number:
    if not isinstance(first, Extended):
        return xp.maximum(first, second)
    keeps_first = ((first - second).mantissa >= 0) | xp.isnan(first.mantissa)
    return chosen(xp, keeps_first, first, second)


def nonzero(xp: Namespace, divisor: Number) -> Number:
    """The divisor with infinity in place of 0, so that dividing by it gives 0 there."""
    return chosen(xp, mantissa_of(divisor) != 0, divisor, np.inf)


def ratio(xp: Namespace, dividend: Number, divisor: Number) -> Number:
    """The quotient, with 0 / 0 counted as 0."""
    if (plain := if_in_range(operator.truediv, dividend, divisor)) is not None:
        return plain
    is_void = (mantissa_of(dividend) == 0) & (mantissa_of(divisor) == 0)
    return chosen(xp, ~is_void, dividend / divisor, 0)
