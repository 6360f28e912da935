"""Python's operators and indexing, for every kind of tensor that has them."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class _Operates(Protocol[T_co]):
    def _operate(self, name: str, /, *operands: Any) -> T_co: ...


def _unary(name: str) -> Callable[[_Operates[T]], T]:
    return lambda x: x._operate(name, x)


def _binary(name: str) -> Callable[[_Operates[T], Any], T]:
    return lambda x, y: x._operate(name, x, y)


def _reflected(name: str) -> Callable[[_Operates[T], Any], T]:
    return lambda y, x: y._operate(name, x, y)


class Operators:
    """Each operator calls `_operate`, with the Array API standard's name for its function."""

    __slots__ = ()

    def _operate(self, name: str, /, *operands: Any) -> Any:
        """Apply a function, or "index". The tensor itself is among the operands."""
        raise NotImplementedError

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _binary("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __lt__, __gt__ = _binary("less"), _reflected("less")
    __le__, __ge__ = _binary("less_equal"), _reflected("less_equal")
    __neg__, __pos__, __abs__ = _unary("negative"), _unary("positive"), _unary("abs")
    __invert__ = _unary("bitwise_invert")
    __getitem__ = _binary("index")

    def __eq__(self: _Operates[T], other: Any) -> T:
        return NotImplemented if other is None else self._operate("equal", self, other)

    def __ne__(self: _Operates[T], other: Any) -> T:
        return NotImplemented if other is None else self._operate("not_equal", self, other)

    def __len__(self: Any) -> int:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"a tensor of shape {self.shape} has no length that is known")
        length: int = self.shape[0]
        return length

    def __iter__(self: _Operates[T]) -> Iterator[T]:
        return (self._operate("index", self, k) for k in range(Operators.__len__(self)))
