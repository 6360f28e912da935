# mypy: ignore-errors
# ruff: noqa
"""Tensors made from a few numbers."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, field
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL, FLOAT32, INT64, DType, as_dtype, is_float, promote
from opwire.core.errors import InvalidArgumentError, Naming, TooLargeError, mismatch
from opwire.core.rounding import nearest
from opwire.core.spec import MAX_ELEMENTS, Opaque, Spec, spec_of
from opwire.legacy._fields import (
    ABSENT,
    AlsoNamed,
    AlsoTensor,
    ArgList,
    BArg,
    Codes,
    Count,
    DArg,
    DTypeName,
    Flag,
    IArg,
    Ints,
    Lists,
    OptionalDType,
    Scalar,
    Shaped,
    TArg,
)
from opwire.legacy._adapter import Op
from opwire.ir.rules import check_scalar, dimension, dimensions
from opwire.ops.api.convention import form_for
from opwire.ir.node import Value as Variable, constant

ResultDType: TypeAlias = Annotated[DArg[DTypeName], AlsoNamed("data_type")]
OwnDType: TypeAlias = Annotated[DArg[OptionalDType], AlsoNamed("data_type")]

_FLOAT32: Any = "float32"  # A checker would not take a plain name as a default.


def element(name: str, value: Scalar, dtype: DType) -> Scalar:
    """A scalar arg as an element of this dtype, which must hold it."""
    if not isinstance(value, int | float):
        return value
    if dtype == BOOL:
        return bool(value)
    check_scalar(name, value, dtype)
    return nearest(value, dtype) if is_float(dtype) else int(value)


def _shape_from(shape: Ints, dtype: DType) -> Spec:
    with Naming("shape"):
        return spec_of(dimensions(shape), dtype)


def _dtype_in(lists: Lists, otherwise: DType) -> dict[str, Any]:
    return {"dtype": next(iter(lists.get(ArgList.D_ARGS, ())), otherwise)}


class FromScalars(Op):
    """Without a dtype, it has that of the scalars that came as tensors, or else float32."""

    scalars: ClassVar[tuple[str, ...]]
    float_valued: ClassVar[bool] = False

    def __post_init__(self) -> None:
        state = self.__dict__
        given = {name: state[name] for name in self.scalars}
        tensors = {
            n: v for n, v in given.items() if isinstance(v, Opaque | np.ndarray | np.generic)
        }
        if state["dtype"] is None:
            if True:
                dtypes = frozenset(as_dtype(tensor.dtype) for tensor in tensors.values())
                state["dtype"] = promote(dtypes, self.float_valued) if dtypes else FLOAT32
        for name, tensor in tensors.items():
            if tensor.dtype == BOOL and not isinstance(tensor, Opaque):
                state[name] = tensor.astype(INT64)
        super().__post_init__()


class Filled(Op):
    """Every element has one value."""

    @property
    def _value(self) -> Scalar:
        return 0

    def kernel_args(self) -> dict[str, Any]:
        (spec,) = self.specs
        value = element("value", self._value, spec.dtype)
        return {"shape": spec.shape, "value": value, "dtype": spec.dtype}

    def scalar_vjp(self, g: Variable) -> Mapping[str, Variable]:
        return {"value": g}


class Fill(Filled, FromScalars, name="fill"):
    """A tensor of one value.

    Without `dtype`, it has the value's if that is a tensor, int32 if it is in iArgs, and otherwise
    float32.
    """

    shape: Annotated[IArg[Ints], AlsoTensor(0)]
    value: Annotated[TArg[Scalar], AlsoTensor(1)]
    _: KW_ONLY
    dtype: ResultDType = ABSENT

    scalars = ("value",)
    tensorflow_names = ("Fill",)
    onnx_names = ("ConstantOfShape",)
    example = {"args": {"shape": [2, 3], "value": 7}, "tensors": []}

    @classmethod
    def read_lists_beside(cls, count: int, lists: Lists) -> dict[str, Any]:
        """If the shape alone is a tensor and there are no tArgs, iArgs hold the value."""
        whole = lists.get(ArgList.I_ARGS, ())
        if count == 1 and whole and not lists.get(ArgList.T_ARGS):
            return {"value": whole[0]} | _dtype_in(lists, as_dtype("int32"))
        return cls.read_lists(lists) | ({"shape": whole} if ArgList.I_ARGS in lists else {})

    def infer(self) -> Spec:
        element("value", self.value, self.dtype)
        return _shape_from(self.shape, self.dtype)

    @property
    def _value(self) -> Scalar:
        return self.value


class Create(Filled, name="create"):
    """A tensor of zeros."""

    _: KW_ONLY
    order: Annotated[IArg[Literal["c", "f"]], Codes((ord("c"), ord("f")))] = "c"
    dtype: Annotated[IArg[DTypeName], AlsoNamed("data_type")] = _FLOAT32
    shape: Annotated[IArg[Ints], AlsoTensor(0)] = field(default=(), kw_only=False)
    initialize: BArg[Flag] = True

    tensorflow_names = ("Empty",)
    differs = "`initialize` and `order` change nothing, since memory must not show what it held."
    example = {"args": {"shape": [2, 3]}, "tensors": []}

    def infer(self) -> Spec:
        return _shape_from(self.shape, self.dtype)


class FilledLike(Filled):
    x: Shaped
    _: KW_ONLY
    dtype: OwnDType = ABSENT

    example = {"tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        dtype = self.x.dtype if self.dtype is None else self.dtype
        element("value", self._value, dtype)
        return spec_of(self.x.shape, dtype)


class ZerosAs(FilledLike, name="zeros_as"):
    """Zeros in the shape of x, and by default in its dtype."""

    aliases = ("zeros_like",)


class ZerosLike(ZerosAs, name="zeroslike"):
    """ZerosAs, under TensorFlow's name."""

    tensorflow_names = ("ZerosLike",)


class OnesLike(FilledLike, name="ones_as"):
    """Ones in the shape of x, and by default in its dtype."""

    tensorflow_names = ("OnesLike",)

    @property
    def _value(self) -> Scalar:
        return 1


class FillAs(FilledLike, name="fill_as"):
    """One value in the shape of x, and by default in its dtype."""

    value: Annotated[TArg[Scalar], AlsoTensor(1)]

    aliases = ("fill_like", "filllike")
    differs = "A second tensor is the value, where ND4J copies x."
    example = {"args": {"value": 7}, **FilledLike.example}

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        values = lists.get(ArgList.T_ARGS) or lists.get(ArgList.I_ARGS, ())
        return super().read_lists(lists | {ArgList.T_ARGS: values})

    @property
    def _value(self) -> Scalar:
        return self.value


class Range(FromScalars, name="range"):
    """start, start + step and so on, up to but not including stop. One number alone is the stop.

    Without `dtype`, it has that of the numbers that are tensors, int64 if all are integers, and
    otherwise float32. As in ND4J, tArgs give float32, and iArgs int32 if they fit it.
    """

    start: Annotated[TArg[Scalar], AlsoTensor(0), AlsoNamed("from")] = 0
    stop: Annotated[TArg[Scalar], AlsoTensor(1), AlsoNamed("to")] = ABSENT
    step: Annotated[TArg[Scalar], AlsoTensor(2)] = 1
    _: KW_ONLY
    dtype: ResultDType = ABSENT

    scalars = ("start", "stop", "step")
    tensorflow_names = onnx_names = ("Range",)
    differs = (
        "As in NumPy, a step away from the stop gives nothing, and a range towards 0 keeps its "
        "last element. A tensor must hold one number, where ND4J reads the first of many."
    )
    example = {"args": {"start": 1, "stop": 10, "step": 3, "dtype": "int32"}, "tensors": []}

    def __post_init__(self) -> None:
        if self.stop is ABSENT:
            self.__dict__.update(start=0, stop=self.start)
        if self.dtype is None and all(type(getattr(self, name)) is int for name in self.scalars):
            self.__dict__["dtype"] = INT64
        super().__post_init__()

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        if not (whole := lists.get(ArgList.I_ARGS, ())[:3]):
            reals = list(map(_as_float_if_exact, lists.get(ArgList.T_ARGS, ())))
            return super().read_lists(lists | {ArgList.T_ARGS: reals})
        fits = all(isinstance(n, int | float) and -(2**31) <= n < 2**31 for n in whole)
        dtype = _dtype_in(lists, as_dtype("int32") if fits else INT64)
        return super().read_lists({ArgList.T_ARGS: whole}) | dtype

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        return form_for(count, (), ("stop",), cls.scalars[:2], cls.scalars)

    def infer(self) -> Spec:
        if self.dtype == BOOL:
            raise InvalidArgumentError("dtype: expected a dtype of numbers, got bool")
        return spec_of((None if self.tensors else self.kernel_args()["count"],), self.dtype)

    def kernel_args(self) -> dict[str, Any]:
        for name in self.scalars:
            if not math.isfinite(value := getattr(self, name)):
                raise mismatch("a finite number", value).within(name)
        start, stop, step = [getattr(self, name) for name in self.scalars]
        if not step and start != stop:
            raise mismatch("a number other than 0", step).within("step")
        count = _count(start, stop, step or 1)
        if not is_float(self.dtype):
            check_scalar("start", start, self.dtype)
            if step % 1:
                raise mismatch(f"a whole number for {self.dtype}", step).within("step")
            start, step = int(start), int(step)
            check_scalar("the last element", start + max(count - 1, 0) * step, self.dtype)
        return {"start": start, "step": step, "count": count, "dtype": self.dtype}

    def scalar_vjp(self, g: Variable) -> Mapping[str, Variable]:
        steps = Range(ops.Size(g).result).result
        return {"start": g, "stop": ZerosAs(g).result, "step": g * steps}


def _as_float_if_exact(number: Any) -> Any:
    is_exact = type(number) is int and abs(number) <= 2**64 and float(number) == number
    return float(number) if is_exact else number


def _count(start: float, stop: float, step: float) -> int:
    """Exact for whole numbers, however large."""
    if not (start % 1 or stop % 1 or step % 1):
        count: float = -((int(start) - int(stop)) // int(step))
    else:
        count = (stop - start if start % 1 or stop % 1 else int(stop) - int(start)) / step
    if count > MAX_ELEMENTS:
        raise TooLargeError("the range is past the limit of 2^56 elements")
    has_start = start < stop if step > 0 else start > stop  # The quotient may have underflowed.
    return math.ceil(max(count, int(has_start)))


class Linspace(FromScalars, name="lin_space"):
    """Evenly spaced numbers from start to stop, both included. An integer dtype truncates them.

    Without `dtype`, it has that of the ends if they are tensors, and otherwise float32.
    """

    start: Annotated[TArg[Scalar], AlsoTensor(0), AlsoNamed("from")]
    stop: Annotated[TArg[Scalar], AlsoTensor(1), AlsoNamed("to")]
    number: Annotated[IArg[Count], AlsoTensor(2), AlsoNamed("length")]
    _: KW_ONLY
    dtype: ResultDType = ABSENT

    scalars, float_valued = ("start", "stop"), True
    tensorflow_names = ("LinSpace",)
    example = {"args": {"start": 0, "stop": 1, "number": 5}, "tensors": []}

    def infer(self) -> Spec:
        for name in self.scalars:
            element(name, getattr(self, name), self.dtype)
        return spec_of((dimension(self.number),), self.dtype)

    def scalar_vjp(self, g: Variable) -> Mapping[str, Variable]:
        fractions = Linspace(0, 1, ops.Size(g).result, dtype=g.dtype).result
        return {"start": g * (1 - fractions), "stop": g * fractions}
