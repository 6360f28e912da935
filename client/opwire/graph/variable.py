"""A value in a graph, with Python's operators."""

import copy
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy.typing as npt

from opwire import ops
from opwire.core.convert import TensorLike, as_tensor
from opwire.core.dtypes import BOOL, FLOAT64, INT64, as_dtype, is_float
from opwire.core.literals import Literal
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array, Opaque, Spec, describe
from opwire.graph.indexing import index_into

if TYPE_CHECKING:
    from opwire.declare.fields import Axes
    from opwire.declare.op import Op
    from opwire.graph.graph import Graph

Operator = Callable[["Variable", TensorLike], "Variable"]


class Kind(StrEnum):
    PLACEHOLDER = "placeholder"
    VARIABLE = "variable"
    CONSTANT = "constant"
    RESULT = "result"


def _operator(build: Callable[[Any, Any], "Op"]) -> tuple[Operator, Operator]:
    """An operator, and its form for a variable on the right."""
    return (lambda x, y: build(x, y).result), (lambda y, x: build(x, y).result)


def _arithmetic(build: Callable[[Any, Any], "Op"]) -> tuple[Operator, Operator]:
    return _operator(lambda x, y: build(_counted(x, y), _counted(y, x)))


def _counted(operand: Any, other: Any) -> Any:
    """A mask counts as 0 and 1, in the other operand's dtype."""
    if isinstance(operand, Variable) and operand.dtype == BOOL:
        dtype = getattr(other, "dtype", BOOL)
        return operand.astype(FLOAT64 if dtype == BOOL else dtype)
    return operand


def _true_divide(x: Any, y: Any) -> "Op":
    tensors = as_tensor(x), as_tensor(y)
    if any(not isinstance(tensor, Literal) and is_float(tensor.dtype) for tensor in tensors):
        return ops.DivOp(x, y)
    return ops.DivOp(*(v.astype(FLOAT64) if isinstance(v, Variable) else v for v in (x, y)))


def _power(x: Any, y: Any) -> "Op":
    return ops.Square(x) if type(y) is int and y == 2 else ops.Pow(x, y)


class Variable(Opaque):
    """A placeholder, a variable, a constant or an op's result. Graphs and ops make these."""

    __slots__ = (
        "dtype",
        "graph",
        "index",
        "kind",
        "name",
        "op",
        "shape",
        "size",
        "value",
    )

    def __init__(self, graph: "Graph", index: int, kind: Kind, name: str, spec: Spec) -> None:
        self.graph, self.kind, self.name = graph, kind, name
        self.shape, self.dtype, self.size = spec.shape, spec.dtype, spec.size
        self.index = index
        """Higher than that of anything that it depends on."""
        self.op: Op | None = None
        self.value: Array | RemoteTensor | None = None
        """A constant's value or a variable's: an array until an update moves it to a server."""

    def named(self, name: str) -> Self:
        """Give it a name, by which errors, `graph[name]` and a saved graph will know it."""
        self.graph.rename(self, name)
        return self

    def astype(self, dtype: npt.DTypeLike) -> "Variable":
        return self if as_dtype(dtype) == self.dtype else ops.Cast(self, dtype).result

    def reshape(self, *shape: Any) -> "Variable":
        return ops.Reshape(self, shape[0] if len(shape) == 1 else shape).result

    def sum(self, axis: "Axes" = (), *, keep_dims: bool = False) -> "Variable":
        """As in NumPy, bools and integers are added in 64 bits, so that small ones do not wrap."""
        terms = self
        if not is_float(self.dtype):
            terms = self.astype("uint64" if self.dtype.kind == "u" else INT64)
        return ops.Sum(terms, axis=axis, keep_dims=keep_dims).result

    def mean(self, axis: "Axes" = (), *, keep_dims: bool = False) -> "Variable":
        return ops.Mean(_counted(self, None), axis=axis, keep_dims=keep_dims).result

    def max(self, axis: "Axes" = (), *, keep_dims: bool = False) -> "Variable":
        return ops.ReduceMax(self, axis=axis, keep_dims=keep_dims).result

    def min(self, axis: "Axes" = (), *, keep_dims: bool = False) -> "Variable":
        return ops.ReduceMin(self, axis=axis, keep_dims=keep_dims).result

    @property
    def T(self) -> "Variable":  # noqa: N802
        """With the axes reversed."""
        return ops.Permute(self).result

    @property
    def mT(self) -> "Variable":  # noqa: N802
        """With the last two axes swapped."""
        order: Sequence[int] = [*range(self.ndim - 2), -1, -2]
        return ops.Permute(self, order).result

    # The lambdas put off looking for the ops, which are declared in terms of this class.
    __add__, __radd__ = _arithmetic(lambda x, y: ops.AddOp(x, y))
    __sub__, __rsub__ = _arithmetic(lambda x, y: ops.SubOp(x, y))
    __mul__, __rmul__ = _arithmetic(lambda x, y: ops.MulOp(x, y))
    __truediv__, __rtruediv__ = _arithmetic(_true_divide)
    __floordiv__, __rfloordiv__ = _arithmetic(lambda x, y: ops.FloorDivOp(x, y))
    __mod__, __rmod__ = _arithmetic(lambda x, y: ops.FloorModOp(x, y))
    __pow__, __rpow__ = _arithmetic(_power)
    __matmul__, __rmatmul__ = _arithmetic(lambda x, y: ops.Mmul(x, y))
    __lt__, __gt__ = _operator(lambda x, y: ops.LessThan(x, y))
    __le__, __ge__ = _operator(lambda x, y: ops.LessThanOrEqual(x, y))
    __and__, __rand__ = _operator(lambda x, y: _on_masks(ops.LogicalAnd(x, y)))
    __or__, __ror__ = _operator(lambda x, y: _on_masks(ops.LogicalOr(x, y)))
    __xor__, __rxor__ = _operator(lambda x, y: _on_masks(ops.LogicalXor(x, y)))

    def __eq__(self, other: Any) -> "Variable":  # type: ignore[override]
        return NotImplemented if other is None else ops.EqualTo(self, other).result

    def __ne__(self, other: Any) -> "Variable":  # type: ignore[override]
        return NotImplemented if other is None else ops.NotEqualTo(self, other).result

    def __neg__(self) -> "Variable":
        return ops.Negative(self).result

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> "Variable":
        return ops.Abs(self).result

    def __invert__(self) -> "Variable":
        return _on_masks(ops.LogicalNot(self)).result

    def __getitem__(self, index: Any) -> "Variable":
        return index_into(self, index)

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"{self!r} has no length that is known before it is run")
        return self.shape[0]

    def __iter__(self) -> Iterator["Variable"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} has no value until it is run; to choose, use ops.Select")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self!r} has no value until it is run; fetch it with client.run")

    def __repr__(self) -> str:
        return f"Variable({self.name!r}, {describe(self)})"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Variable":
        """Its counterpart in a copy of the whole graph."""
        copy.deepcopy(self.graph, memo)
        twin: Variable = memo[id(self)]
        return twin

    __hash__ = object.__hash__
    __array_ufunc__ = None  # So that an array on the left leaves the operator to us.


def _on_masks(op: "Op") -> "Op":
    """On integers these operators mean bitwise ones, which logic must not pass for."""
    if op.operand_dtype != BOOL:
        raise TypeError(f"&, |, ^ and ~ take bool variables, not {op.operand_dtype}")
    return op
