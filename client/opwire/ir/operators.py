"""Python's operators and NumPy's methods, for any kind of symbolic tensor.

They look their ops up by name, so that a gradient rule can stand beside its op and write `g * y`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self, TypeVar

import numpy.typing as npt

from opwire.core.convert import as_tensor
from opwire.core.dtypes import BOOL, FLOAT64, INT64, as_dtype, is_inexact
from opwire.core.literals import Literal
from opwire.core.operators import Operators
from opwire.core.spec import Opaque
from opwire.ir.indexing import index_into
from opwire.ir.registry import DEFINITIONS

S = TypeVar("S", bound="Symbolic")


def _call(name: str, *args: Any, **named: Any) -> Any:
    return DEFINITIONS[name](*args, **named)


def _counted(operand: Any, other: Any) -> Any:
    """In arithmetic a mask counts as 0 and 1, in the other operand's dtype."""
    if isinstance(operand, Symbolic) and operand.dtype.kind == "b":
        dtype = getattr(other, "dtype", BOOL)
        return operand.astype(FLOAT64 if dtype == BOOL else dtype)
    return operand


def _arithmetic(name: str) -> Callable[[Any, Any], Any]:
    return lambda x, y: DEFINITIONS[name](_counted(x, y), _counted(y, x))


def _true_divide(x: Any, y: Any) -> Any:
    x, y = _counted(x, y), _counted(y, x)
    tensors = [as_tensor(v) for v in (x, y) if type(v) not in (int, float)]
    if not any(not isinstance(tensor, Literal) and is_inexact(tensor.dtype) for tensor in tensors):
        x, y = (v.astype(FLOAT64) if isinstance(v, Symbolic) else v for v in (x, y))
    return _call("divide", x, y)


def _power(x: Any, y: Any) -> Any:
    x, y = _counted(x, y), _counted(y, x)
    return _call("square", x) if type(y) is int and y == 2 else _call("Pow", x, y)


def _logical(name: str) -> Callable[..., Any]:
    """On integers these operators would mean bitwise ones, so they take only bools."""

    def apply(*operands: Any) -> Any:
        op = DEFINITIONS[name]
        if (dtype := op.check(op.signature.bind(operands, {}))[0].dtype) != BOOL:
            raise TypeError(f"&, |, ^ and ~ take bool variables, not {dtype}")
        return op(*operands)

    return apply


def _op(name: str) -> Callable[..., Any]:
    return lambda *operands: DEFINITIONS[name](*operands)


# With the ops' own promotion, which docs/graphs.md describes.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": _arithmetic("add"),
    "subtract": _arithmetic("subtract"),
    "multiply": _arithmetic("multiply"),
    "divide": _true_divide,
    "floor_divide": _arithmetic("floordiv"),
    "remainder": _arithmetic("floormod"),
    "pow": _power,
    "matmul": _arithmetic("matmul"),
    "less": _op("less"),
    "less_equal": _op("less_equal"),
    "equal": _op("equals"),
    "not_equal": _op("not_equals"),
    "bitwise_and": _logical("boolean_and"),
    "bitwise_or": _logical("boolean_or"),
    "bitwise_xor": _logical("boolean_xor"),
    "bitwise_invert": _logical("boolean_not"),
    "bitwise_left_shift": lambda x, y: NotImplemented,
    "bitwise_right_shift": lambda x, y: NotImplemented,
    "negative": _op("neg"),
    "positive": lambda x: x,
    "abs": _op("abs"),
    "index": index_into,
}


class Symbolic(Opaque, Operators):
    """A tensor that ops can be applied to before its values exist."""

    __slots__ = ()

    def emit(self, typed: Any, tensors: Sequence[Any]) -> tuple[Self, ...]:
        """The outputs of a new node: a `TypedOp` on these tensors, which include this one."""
        raise NotImplementedError

    def astype(self, dtype: npt.DTypeLike) -> Self:
        is_same = dtype is self.dtype or as_dtype(dtype) == self.dtype
        return self if is_same else self._apply("cast", dtype)

    def reshape(self, *shape: Any) -> Self:
        return self._apply("reshape", shape[0] if len(shape) == 1 else shape)

    def sum(self, axis: Any = (), *, keep_dims: bool = False) -> Self:
        """As in NumPy, bools and integers are added in 64 bits, so that small ones do not wrap."""
        terms = self
        if not is_inexact(self.dtype):
            terms = self.astype("uint64" if self.dtype.kind == "u" else INT64)
        return terms._apply("reduce_sum", axis=axis, keep_dims=keep_dims)

    def mean(self, axis: Any = (), *, keep_dims: bool = False) -> Self:
        terms = self.astype(FLOAT64) if self.dtype == BOOL else self
        return terms._apply("reduce_mean", axis=axis, keep_dims=keep_dims)

    def max(self, axis: Any = (), *, keep_dims: bool = False) -> Self:
        return self._apply("reduce_max", axis=axis, keep_dims=keep_dims)

    def min(self, axis: Any = (), *, keep_dims: bool = False) -> Self:
        return self._apply("reduce_min", axis=axis, keep_dims=keep_dims)

    @property
    def T(self) -> Self:  # noqa: N802
        """With the axes reversed."""
        return self._apply("permute")

    @property
    def mT(self) -> Self:  # noqa: N802
        """With the last two axes swapped."""
        return self._apply("permute", [*range(self.ndim - 2), -1, -2])

    def _operate(self, name: str, /, *operands: Any) -> Self:
        result: Self = _OPERATORS[name](*operands)
        return result

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} has no value until it is run; to choose, use ops.Select or opwire.cond"
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self!r} has no value until it is run; fetch it with client.run")

    __hash__ = object.__hash__
    __array_ufunc__ = None  # So that an array on the left leaves the operator to us.

    def _apply(self, name: str, /, *args: Any, **named: Any) -> Self:
        result: Self = DEFINITIONS[name](self, *args, **named)
        return result
