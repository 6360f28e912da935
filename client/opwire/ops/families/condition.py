"""Ops that test each element against one of ND4J's `Condition`s, given as a mode and a value."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from pydantic.alias_generators import to_snake

from opwire.composites.numbers import in_one_dtype, is_in_range
from opwire.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, is_float
from opwire.core.errors import InvalidArgumentError
from opwire.ir import Spec, Value, composite, constant, elementwise, spec_of
from opwire.ir.params import Axes, Flag, Scalar, Values
from opwire.ir.rules import check_scalar, is_known
from opwire.ops.api import T_ARGS, Convention, Fields, Lists, OpType, declare
from opwire.ops.families.selection import where_np
from opwire.primitives.arithmetic import as_unsigned, magnitude, maximum, minimum
from opwire.primitives.axes import reduced_axes, reduced_shape
from opwire.primitives.casting import widened
from opwire.primitives.comparison import isfinite, isinf, isnan, where
from opwire.primitives.creation import fill, iota
from opwire.primitives.reduction import argmax, count_nonzero, reduce_any
from opwire.primitives.shape import is_one_value, reshape_as, size
from opwire.primitives.slicing import reverse

Mode: TypeAlias = Literal[
    "eps_equals",
    "eps_not_equals",
    "less_than",
    "greater_than",
    "less_than_or_equal",
    "greater_than_or_equal",
    "abs_less_than",
    "abs_greater_than",
    "is_infinite",
    "is_nan",
    "equals",
    "not_equals",
    "abs_greater_than_or_equal",
    "abs_less_than_or_equal",
    "is_finite",
    "not_finite",
]
"""The names of Java's `Conditions`, in the order of their numbers."""

_EPS = 1e-5
_MAX_NUMBERED = 1 << 14
"""Up to this many places, to number them all and take an extreme is quicker than a search."""
_EXAMPLE = {"args": {"mode": "greater_than", "compare": 1}, "tensors": [[1, 2, 3]]}
_TESTS: dict[str, Callable[[Any, Any], Value]] = {
    "equals": operator.eq,
    "not_equals": operator.ne,
    "less_than": operator.lt,
    "greater_than": operator.gt,
    "less_than_or_equal": operator.le,
    "greater_than_or_equal": operator.ge,
}
_KINDS: dict[str, Callable[[Value], Value]] = {
    "is_infinite": isinf,
    "is_nan": isnan,
    "is_finite": isfinite,
    "not_finite": lambda x: ~isfinite(x),
}


@elementwise(name="match_condition_transform", widens=False, example=_EXAMPLE)
def matches(
    x: Values,
    y: Values | None = None,
    *,
    compare: Scalar = 0,
    eps: Scalar = _EPS,
    mode: Mode = "eps_equals",
) -> Value:
    """True where x meets the condition. A tensor y takes the place of compare."""
    wide, number = in_one_dtype(x, "compare", compare)
    if y is None:
        x, y = widened(wide), widened(constant(number))
    else:
        x, y = (v.astype(np.uint8) if v.dtype == BOOL else widened(v) for v in (x, y))
    if mode in _KINDS:
        found = _KINDS[mode](x)
        return where(y == y, found, found) if y.shape else found  # y only adds its shape.
    if mode.startswith("eps_"):
        return _within(x, y, eps, operator.le if mode == "eps_equals" else operator.gt)
    test = _TESTS[mode.removeprefix("abs_")]
    if not mode.startswith("abs_") or x.dtype.kind != "i":
        return test(abs(x) if mode.startswith("abs_") else x, y)
    # Only an unsigned dtype holds the magnitude of the lowest integer.
    return where(y < 0, test(0, -1), test(magnitude(x), as_unsigned(y)))


def _within(x: Value, y: Value, eps: float, test: Callable[[Any, Any], Value]) -> Value:
    if is_float(x.dtype):
        distance = abs(x - y)
        return test(distance if is_in_range(eps, FLOAT32) else distance.astype(FLOAT64), float(eps))
    distance = as_unsigned(maximum(x, y) - minimum(x, y))
    if 0 <= eps < 2**64:
        return test(distance.astype("uint64"), math.floor(eps))
    return test(distance.astype(FLOAT64), math.inf if eps > 0 else float(eps))


@elementwise(widens=False)
def eps(x: Values, y: Values) -> Value:
    """True where x is within 1e-12 of y."""
    return matches(x, y, eps=1e-12)


def _declare_reduction(
    class_name: str, op_type: OpType, op_num: int, of_mask: Callable[..., Any], doc: str
) -> None:
    def function(
        x: Values,
        *,
        compare: Scalar = 0,
        eps: Scalar = _EPS,
        mode: Mode = "eps_equals",
        axis: Axes = (),
        keep_dims: Flag = False,
    ) -> Any:
        found = matches(x, compare=compare, eps=eps, mode=mode)
        return of_mask(found, axis=axis, keep_dims=keep_dims)

    op = composite(function, name=to_snake(class_name), doc=doc, widens=False, example=_EXAMPLE)
    declare(class_name, op, op_type, op_num, t_args="compare eps mode")


def _index_of(mask: Value, *, axis: Axes, keep_dims: bool, is_last: bool = False) -> Value | Spec:
    """The index of the first or the last true element along the axes, or -1."""
    axes, shape = reduced_axes(axis, mask.shape) or (), reduced_shape(mask.shape, axis, keep_dims)
    if not is_known(mask.shape):
        return spec_of(shape, INT64)
    if not mask.size:
        return fill(shape, -1, dtype=INT64)
    sizes = [size or 0 if k in axes else 1 for k, size in enumerate(mask.shape)]
    count = math.prod(sizes)
    if count > _MAX_NUMBERED:
        over: dict[str, Any] = {"axis": axis, "keep_dims": keep_dims}
        place = argmax((reverse(mask, axes) if is_last else mask).astype(np.uint8), **over)
        return where(reduce_any(mask, **over), count - 1 - place if is_last else place, -1)
    places = iota(count, INT32).reshape(sizes)
    if is_last:
        return where(mask, places, -1).max(axis, keep_dims=keep_dims).astype(INT64)
    first = where(mask, places, count).min(axis, keep_dims=keep_dims)
    return where(first < count, first, -1).astype(INT64)


@elementwise(widens=False, example=_EXAMPLE)
def cas(
    x: Values,
    y: Values | None = None,
    *,
    compare: Scalar = 0,
    eps: Scalar = _EPS,
    mode: Mode = "eps_equals",
    set: Scalar = 0,
) -> Value:
    """x, with `set` where it meets the condition. With a y: y where y meets it, and x elsewhere."""
    found = matches(x if y is None else y, compare=compare, eps=eps, mode=mode)
    if y is not None:
        return where(found, y, x)
    wide, number = in_one_dtype(x, "set", set)
    return where(found, number, wide).astype(x.dtype)


@elementwise(
    widens=False,
    example={"args": {"mode": "less_than", "compare": 2}, "tensors": [[1, 2, 3], [7, 8, 9]]},
)
def car(
    x: Values, y: Values, *, compare: Scalar = 0, eps: Scalar = _EPS, mode: Mode = "eps_equals"
) -> Value:
    """y where x meets the condition, and x elsewhere."""
    return where(matches(x, compare=compare, eps=eps, mode=mode), y, x)


def _read_with_set(convention: Convention, lists: Lists, count: int) -> Fields:
    """ND4J's list has `set` in second place, even for the op that ignores it."""
    named = zip(("compare", "set", "eps", "mode"), lists.get(T_ARGS, ()), strict=False)
    return {name: value for name, value in named if name in convention.lists[T_ARGS]}


def _write_with_set(convention: Convention, args: Fields) -> Lists:
    lists = convention.write_regular(args)
    compare, eps, mode, *_ = lists[T_ARGS]
    return lists | {T_ARGS: [compare, args.get("set", 0), eps, mode]}


@composite(
    widens=False, example={"args": {"mode": "greater_than", "scalar": 1}, "tensors": [[1, 2, 3]]}
)
def choose(
    arg: Values, comp: Values | None = None, *, mode: Mode = "eps_equals", scalar: Scalar = 0
) -> list[Value]:
    """The elements of arg that meet the condition, as a vector, and how many they are.

    They are compared with comp, or without it with the scalar. If only arg is a single element,
    the two swap parts, as they do in ND4J.
    """
    check_scalar("scalar", scalar, arg.dtype)
    if comp is not None:
        if is_one_value(arg) and not is_one_value(comp):
            arg, comp = comp, arg
        if is_known(arg.shape, comp.shape) and comp.size not in (1, arg.size):
            raise InvalidArgumentError(
                f"comp: expected one element or the {arg.size} of arg, got {comp.size}"
            )
        comp = comp.reshape(-1)
    flat = arg.reshape(-1)
    places = where_np(reshape_as(matches(flat, comp, mode=mode, compare=scalar), flat))
    return [flat[places], size(places)]


_LISTS: Fields = {"t_args": "compare eps mode"}
_REPLACING: Fields = _LISTS | {"read_lists": _read_with_set, "write_lists": _write_with_set}
_HOW_MANY = "How many elements meet the condition, along the axes or in all."
_WHERE = "Where the {} match is, counted in row-major order over the axes, or -1."
_index_of_last = partial(_index_of, is_last=True)
declare("MatchConditionTransform", matches, OpType.TRANSFORM_BOOL, 5, **_LISTS)
declare("Eps", eps, OpType.TRANSFORM_BOOL, 3)
_declare_reduction("MatchCondition", OpType.REDUCE_LONG, 2, count_nonzero, _HOW_MANY)
_declare_reduction("FirstIndex", OpType.INDEXREDUCE, 4, _index_of, _WHERE.format("first"))
_declare_reduction("LastIndex", OpType.INDEXREDUCE, 5, _index_of_last, _WHERE.format("last"))
declare(
    "CompareAndSet",
    cas,
    OpType.TRANSFORM_SAME,
    13,
    differs="With a y every mode tests y. ND4J tests x in modes 12 and 13, and lacks 14 and 15.",
    **_REPLACING,
)
declare("CompareAndReplace", car, OpType.TRANSFORM_SAME, 13, **_REPLACING)
declare(
    "Choose",
    choose,
    also_named={"scalar": "compare"},
    differs="Of two single elements the result is from arg, as for any two tensors of one size.",
)
