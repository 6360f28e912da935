"""Tensors made from a few numbers."""

import math
from typing import Any

import numpy as np

from opwire.core.dtypes import BOOL, INT64, DType, is_float, is_inexact, real_dtype
from opwire.core.errors import InvalidArgumentError, Naming, TooLargeError, mismatch
from opwire.core.rounding import nearest
from opwire.core.spec import MAX_ELEMENTS, Shape, Spec, spec_of
from opwire.ir import COMPLEX, Value, composite, constant, primitive
from opwire.ir.params import Count, DTypeName, Dynamic, Ints, Scalar, Shaped
from opwire.ir.rules import check_scalar, dimension, dimensions, is_known
from opwire.primitives.shape import size, zeros_like
from opwire.primitives.slicing import assemble

INFERRED: Any = None
"""The default of an attribute that the op's class infers. A formula must pass a real value."""
_LONGEST_CONSTANT = 256


def element(name: str, value: Dynamic[Scalar], dtype: DType) -> Dynamic[Scalar]:
    """A scalar attribute as an element of this dtype, which must hold it."""
    if isinstance(value, Value):
        return value
    if dtype == BOOL:
        return bool(value)
    check_scalar(name, value, dtype)
    return nearest(value, real_dtype(dtype)) if is_inexact(dtype) else int(value)


def requested_shape(shape: Dynamic[Ints]) -> Shape:
    with Naming("shape"):
        return spec_of(dimensions(shape), BOOL).shape


def filled(shape: Shape, value: Dynamic[Scalar], dtype: DType) -> Value | Spec:
    """The formula of every op that gives a tensor of one value."""
    value = element("value", value, dtype)
    if not is_known(shape, value):
        return spec_of(shape, dtype)
    return assemble([constant(value, dtype)], shape, [(...,)])


@composite(**COMPLEX, example={"args": {"shape": [2, 3], "value": 7}, "tensors": []})
def fill(
    shape: Dynamic[Ints], value: Dynamic[Scalar], *, dtype: DTypeName = INFERRED
) -> Value | Spec:
    """A tensor of one value.

    Without `dtype`, it has the value's if that is a tensor, int32 if it is in iArgs, and otherwise
    float32.
    """
    return filled(requested_shape(shape), value, dtype)


@composite(**COMPLEX, example={"args": {"value": 7}, "tensors": [[1, 2, 3]]})
def fill_as(x: Shaped, value: Dynamic[Scalar], *, dtype: DTypeName | None = None) -> Value | Spec:
    """One value in the shape of x, and by default in its dtype."""
    return filled(x.shape, value, x.dtype if dtype is None else dtype)


@composite(**COMPLEX)
def zeros_as(x: Shaped, *, dtype: DTypeName | None = None) -> Value | Spec:
    """Zeros in the shape of x, and by default in its dtype."""
    return filled(x.shape, 0, x.dtype if dtype is None else dtype)


@composite(**COMPLEX)
def ones_as(x: Shaped, *, dtype: DTypeName | None = None) -> Value | Spec:
    """Ones in the shape of x, and by default in its dtype."""
    return filled(x.shape, 1, x.dtype if dtype is None else dtype)


fill.defvjp_attrs(lambda g, out, **attrs: {"value": g})
fill_as.defvjp_attrs(lambda g, out, x, **attrs: {"value": g})


@primitive(name="progression", internal=True)
def _progression(start: int, step: int, divisor: int, shift: int, size: int, dtype: DType) -> Spec:
    """Element k is (start + k * step) / (divisor * 2^shift), rounded once."""
    return spec_of((size,), dtype)


def _over_a_power_of_two(x: float, y: float) -> tuple[int, int, int]:
    """Two numbers as exact fractions: their numerators, and the exponent of their denominator."""
    (a, b), (c, d) = x.as_integer_ratio(), y.as_integer_ratio()
    common = max(b, d)
    return a * common // b, c * common // d, common.bit_length() - 1


@composite(
    name="range",
    example={"args": {"start": 1, "stop": 10, "step": 3, "dtype": "int32"}, "tensors": []},
)
def arange(
    start: Dynamic[Scalar] = 0,
    stop: Dynamic[Scalar] = INFERRED,
    step: Dynamic[Scalar] = 1,
    *,
    dtype: DTypeName = INFERRED,
) -> Value | Spec:
    """start, start + step and so on, up to but not including stop. One number alone is the stop.

    Without `dtype`, it has that of the numbers that are tensors, int64 if all are integers, and
    otherwise float32. As in ND4J, tArgs give float32, and iArgs int32 if they fit it.
    """
    if dtype == BOOL:
        raise InvalidArgumentError("dtype: expected a dtype of numbers, got bool")
    if isinstance(start, Value) or isinstance(stop, Value) or isinstance(step, Value):
        return spec_of((None,), dtype)
    for name, number in ("start", start), ("stop", stop), ("step", step):
        if not (isinstance(number, int) or math.isfinite(number)):
            raise mismatch("a finite number", number).within(name)
    if not step and start != stop:
        raise mismatch("a number other than 0", step).within("step")
    count = _count(start, stop, step or 1)
    if not is_float(dtype):
        check_scalar("start", start, dtype)
        if step % 1:
            raise mismatch(f"a whole number for {dtype}", step).within("step")
        check_scalar(
            "the last element", math.trunc(start) + max(count - 1, 0) * math.trunc(step), dtype
        )
    first, stride, shift = _over_a_power_of_two(start, step if count > 1 else 0)
    return _progression(first, stride, 1, shift, count, dtype)


@arange.defvjp_attrs
def _(g: Value, out: Value, **attrs: Any) -> dict[str, Value]:
    return {"start": g, "stop": zeros_like(g), "step": g * arange(0, size(g), dtype=INT64)}


def _count(start: float, stop: float, step: float) -> int:
    """How many elements a range has. It is exact for whole numbers, however large."""
    if not (start % 1 or stop % 1 or step % 1):
        count: float = -((math.trunc(start) - math.trunc(stop)) // math.trunc(step))
    else:
        count = (stop - start if start % 1 or stop % 1 else int(stop) - int(start)) / step
    if count > MAX_ELEMENTS:
        raise TooLargeError("the range is past the limit of 2^56 elements")
    has_start = start < stop if step > 0 else start > stop  # The quotient may have underflowed.
    return math.ceil(max(count, int(has_start)))


def iota(count: int, dtype: DType = INT64, start: int = 0) -> Value:
    """Consecutive integers. A short run is a constant, so that the compiler can fold its uses."""
    if count <= _LONGEST_CONSTANT:
        return constant(np.arange(start, start + count), dtype)
    return arange(start, start + count, dtype=dtype)


@composite(name="lin_space", example={"args": {"start": 0, "stop": 1, "number": 5}, "tensors": []})
def linspace(
    start: Dynamic[Scalar],
    stop: Dynamic[Scalar],
    number: Dynamic[Count],
    *,
    dtype: DTypeName = INFERRED,
) -> Value | Spec:
    """Evenly spaced numbers from start to stop, both included. An integer dtype truncates them.

    Without `dtype`, it has that of the ends if they are tensors, and otherwise float32.
    """
    ends = element("start", start, dtype), element("stop", stop, dtype)
    if isinstance(start, Value) or isinstance(stop, Value) or isinstance(number, Value):
        return spec_of((dimension(number),), dtype)
    if not (math.isfinite(start) and math.isfinite(stop)):
        parts = [constant(value, dtype) for value in (start + stop, *reversed(ends))]
        return assemble(parts, (number,), [(...,), (slice(-1, None),), (slice(1),)])
    first, last, shift = _over_a_power_of_two(start, stop if number > 1 else start)
    gaps = max(number - 1, 1)
    return _progression(first * gaps, last - first, gaps, shift, number, dtype)


@linspace.defvjp_attrs
def _(g: Value, out: Value, **attrs: Any) -> dict[str, Value]:
    fractions = linspace(0, 1, size(g), dtype=g.dtype)
    return {"start": g * (1 - fractions), "stop": g * fractions}
