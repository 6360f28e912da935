"""Symbolic sizes, with which a server compiles a graph once for many shapes.

A `SymInt` stands for an int. It is a polynomial in the inputs' sizes, with its value in the request
at hand. Code that was written for ints stays right on one:

- Arithmetic gives another polynomial.
- A comparison gives this request's answer, and records a *guard*, which other sizes must also pass.
- Whatever needs the number itself, such as `int()` or `range()`, *pins* it: the guard is equality.
- Hashing raises, so that no cache can confuse it with an int. `ShapeCache` can hold one.

Only `type(n) is int` tells the two apart, so shape rules use `isinstance`.
"""

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, NoReturn, TypeVar

import numpy as np

from opwire.core import polynomial
from opwire.core.cache import LruCache
from opwire.core.polynomial import Terms, evaluate

T = TypeVar("T")

MIN_SYMBOL = 2
"""Sizes of 0 and 1 are never symbols, since most ops treat them specially."""
_MAX_DERIVED = 1 << 128


@dataclass(slots=True)
class _Guard:
    """The values of one polynomial for which every comparison so far has the same answer."""

    example: int
    least: float = -math.inf
    most: float = math.inf
    excluded: set[int] = field(default_factory=set)

    def is_below(self, bound: int) -> bool:
        if self.example < bound:
            self.most = min(self.most, bound - 1)
        else:
            self.least = max(self.least, bound)
        return self.example < bound

    def equals(self, number: int) -> bool:
        if self.example == number:
            self.least = self.most = number
        else:
            self.excluded.add(number)
        return self.example == number


class ShapeEnv:
    """The symbols of one compilation, and the guards that it recorded.

    Its variables are the symbols, and then the quotients and maxima that no polynomial gives.
    None is negative.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        self.examples = list(sizes)
        self._least = [MIN_SYMBOL] * len(sizes)
        self._derived: dict[tuple[Callable[[int, int], int], Terms, Terms], int] = {}
        self._guards: dict[Terms, _Guard] = {}
        self._sizes: dict[Terms, SymInt] = {}
        self.cache: dict[Hashable, Any] = {}
        """Whatever was worked out from these symbols."""

    def variable(self, number: int) -> Any:
        return self.size((((number,), 1),))

    def variables(self, sizes: Sequence[int]) -> list[int] | None:
        """Their values if the symbols have these sizes, or None if that fails a guard."""
        values = list(sizes)
        for function, first, second in self._derived:
            values.append(function(evaluate(first, values), evaluate(second, values)))
            # Before the guards have had their say, each of these could be the square of the last.
            if abs(values[-1]) > _MAX_DERIVED:
                return None
        for terms, guard in self._guards.items():
            value = evaluate(terms, values)
            if not guard.least <= value <= guard.most or value in guard.excluded:
                return None
        return values

    def close(self) -> None:
        """End the compilation. A symbol that outlives it raises when it is used."""
        for size in self._sizes.values():
            del size.env, size.example, size.guard
        self._guards = {
            terms: guard for terms, guard in self._guards.items() if not self._holds(terms, guard)
        }
        self._sizes.clear()
        self.cache.clear()

    def _holds(self, terms: Terms, guard: _Guard) -> bool:
        """Whether all sizes pass the guard."""
        lowest = evaluate(terms, self._least) if self.is_never_negative(terms) else -math.inf
        allows_lowest = guard.least <= lowest and all(n < lowest for n in guard.excluded)
        return allows_lowest and guard.most == math.inf

    def size(self, terms: Terms) -> Any:
        """An int if it is constant. Equal polynomials are one object."""
        if not (terms and terms[-1][0]):
            return terms[0][1] if terms else 0
        if (size := self._sizes.get(terms)) is None:
            size = self._sizes[terms] = SymInt(self, terms)
        return size

    def derive(self, function: Callable[[int, int], int], first: Terms, second: Terms) -> Any:
        if (key := (function, first, second)) not in self._derived:
            self._derived[key] = len(self.examples)
            for values in self.examples, self._least:
                values.append(function(evaluate(first, values), evaluate(second, values)))
            if not (self.is_never_negative(first) and self.is_never_negative(second)):
                self._least[-1] = 0
        return self.variable(self._derived[key])

    def depends_on(self, size: "SymInt", symbol: "SymInt") -> bool:
        """Whether the symbol is in the size, or in any quotient or maximum that is."""
        used = {k for monomial, _ in size.terms for k in monomial}
        if max(used) >= len(self.examples) - len(self._derived):
            for (_, first, second), number in reversed(self._derived.items()):
                if number in used:
                    used.update(k for monomial, _ in first + second for k in monomial)
        return symbol.terms[0][0][0] in used

    def is_never_negative(self, terms: Terms) -> bool:
        """Whether that is plain to see, with no guard."""
        grows = all(coefficient > 0 for monomial, coefficient in terms if monomial)
        return grows and evaluate(terms, self._least) >= 0

    def guard(self, terms: Terms) -> tuple[_Guard, int, int]:
        """The polynomial as `scale * p + offset`, with the guard on p. Multiples share one."""
        offset, terms = (0, terms) if terms[0][0] else (terms[0][1], terms[1:])
        scale = math.gcd(*[c for _, c in terms]) * (1 if terms[-1][1] > 0 else -1)
        terms = tuple([(monomial, c // scale) for monomial, c in terms])
        if terms not in self._guards:
            self._guards[terms] = _Guard(evaluate(terms, self.examples))
        return self._guards[terms], scale, offset


def _pinning(function: Callable[..., Any]) -> Any:
    return lambda self, *args: function(int(self), *args)


def _reflected(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: function(y, x)


def _arithmetic(on_terms: Callable[[Terms, Terms], Terms], on_ints: Any) -> Any:
    def method(self: "SymInt", other: Any) -> Any:
        if type(other) not in _INTS:
            return on_ints(int(self), other)
        key = on_terms, id(self), (id(other),) if type(other) is SymInt else other
        if (result := self.env.cache.get(key)) is None:
            result = self.env.cache[key] = self.env.size(on_terms(self.terms, _terms(other)))
        return result

    return method


def _comparison(on_ints: Callable[[Any, Any], bool], shift: int, is_below: bool) -> Any:
    """It asks whether the size is below the other plus `shift`, or else the opposite."""

    def method(self: "SymInt", other: Any) -> bool:
        if type(other) is SymInt:
            return on_ints(self - other, 0)
        if type(other) not in _INTS:
            return on_ints(self.example if other is math.inf else int(self), other)
        guard, scale, offset = self.guard
        bound = other + shift - offset
        if scale > 0:
            return guard.is_below(-(-bound // scale)) == is_below
        return guard.is_below(bound // scale + 1) != is_below

    return method


class SymInt:
    __slots__ = ("env", "example", "guard", "terms")

    def __init__(self, env: ShapeEnv, terms: Terms) -> None:
        self.env, self.terms, self.example = env, terms, evaluate(terms, env.examples)
        self.guard = env.guard(terms)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    __add__ = _arithmetic(polynomial.add, operator.add)
    __radd__ = _arithmetic(polynomial.add, _reflected(operator.add))
    __sub__ = _arithmetic(polynomial.subtract, operator.sub)
    __rsub__ = _arithmetic(_reflected(polynomial.subtract), _reflected(operator.sub))
    __mul__ = _arithmetic(polynomial.multiply, operator.mul)
    __rmul__ = _arithmetic(polynomial.multiply, _reflected(operator.mul))

    def __neg__(self) -> Any:
        return self * -1

    def __trunc__(self) -> Any:
        return self

    __floor__ = __ceil__ = __trunc__

    def as_integer_ratio(self) -> tuple[Any, int]:
        return self, 1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __floordiv__(self, divisor: Any) -> Any:
        if type(divisor) is SymInt and divisor:
            if (quotient := polynomial.divide_exactly(self.terms, divisor.terms)) is not None:
                return self.env.size(quotient)
            divisor = int(divisor)
        if type(divisor) is not int or not divisor:
            return int(self) // divisor
        if divisor < 0:
            return -self // -divisor
        whole = self.env.size(polynomial.collect([(m, c // divisor) for m, c in self.terms]))
        rest = self - whole * divisor
        if type(rest) is int:
            return whole
        return whole + self.env.derive(operator.floordiv, rest.terms, _terms(divisor))

    def __mod__(self, divisor: Any) -> Any:
        return self - self // divisor * divisor if type(divisor) in _INTS else int(self) % divisor

    def __divmod__(self, divisor: Any) -> tuple[Any, Any]:
        return self // divisor, self % divisor

    __lt__, __ge__ = _comparison(operator.lt, 0, True), _comparison(operator.ge, 0, False)
    __le__, __gt__ = _comparison(operator.le, 1, True), _comparison(operator.gt, 1, False)

    def __eq__(self, other: Any) -> Any:
        if other is None:
            return False
        if type(other) is SymInt:
            return self - other == 0
        if type(other) not in _INTS:
            return int(self) == other if isinstance(other, Number | np.bool_) else NotImplemented
        guard, scale, offset = self.guard
        root, rest = divmod(other - offset, scale)
        return not rest and guard.equals(root)

    def __bool__(self) -> bool:
        return not self == 0  # noqa: SIM201

    def __hash__(self) -> NoReturn:
        raise SymbolicKeyError(self.env)

    def __index__(self) -> int:
        self.guard[0].equals(self.guard[0].example)
        return self.example

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(int(self), dtype)

    def __getattr__(self, name: str) -> Any:
        getattr(int, name)  # Asking for what an int lacks pins nothing.
        return getattr(int(self), name)

    __repr__, __format__, __pow__ = _pinning(repr), _pinning(format), _pinning(pow)
    __truediv__, __rtruediv__ = _pinning(operator.truediv), _pinning(_reflected(operator.truediv))
    __rfloordiv__ = _pinning(_reflected(operator.floordiv))
    __rmod__ = _pinning(_reflected(operator.mod))


_INTS = int, bool, SymInt


def _terms(size: Any) -> Terms:
    return size.terms if type(size) is SymInt else (((), int(size)),) * bool(size)


def maximum(first: Any, *others: Any) -> Any:
    """`max` of sizes, with no guard on which is the largest."""
    for other in others:
        if type(gap := first - other) is not SymInt:
            first = first if gap >= 0 else other
        elif gap.env.is_never_negative((-gap).terms):
            first = other
        elif not gap.env.is_never_negative(gap.terms):
            first = gap.env.derive(max, _terms(first), _terms(other))
    return first


def pattern_of(sizes: Sequence[int]) -> tuple[tuple[int, ...], list[int]]:
    """Each size as 0, 1, or `MIN_SYMBOL` plus its symbol's number; and the symbols' values.

    Equal sizes share a symbol.
    """
    numbers: dict[int, int] = {}
    pattern = [
        n if n < MIN_SYMBOL else numbers.setdefault(n, MIN_SYMBOL + len(numbers)) for n in sizes
    ]
    return tuple(pattern), [*numbers]


def has_symbols(things: Any) -> bool:
    """Whether this is a `SymInt`, or a list or tuple with one."""
    kind = type(things)
    return kind is SymInt or ((kind is tuple or kind is list) and SymInt in map(type, things))


class SymbolicKeyError(TypeError):
    def __init__(self, env: ShapeEnv) -> None:
        super().__init__("a symbolic size has no hash")
        self.env = env


def structure(key: Any) -> Any:
    """A key of nested tuples, with each symbolic size in a hashable form."""
    if type(key) is tuple:
        return tuple([part if type(part) is int else structure(part) for part in key])
    return (SymInt, key.terms) if type(key) is SymInt else key


class SymbolicKey:
    """Stands for a key that has a symbolic size, within one compilation."""


def hashable(key: Any) -> Hashable:
    """The key itself if it has no symbolic size. Otherwise, its `SymbolicKey`."""
    try:
        hash(key)
    except SymbolicKeyError as error:
        return error.env.cache.setdefault((hashable, structure(key)), SymbolicKey())  # type: ignore[no-any-return]
    return key  # type: ignore[no-any-return]


class ShapeCache(LruCache[T]):
    """An entry whose key has a symbolic size is kept only until its compilation ends."""

    __slots__ = ()

    def get(self, key: Hashable) -> T | None:
        try:
            return LruCache.get(self, key)
        except SymbolicKeyError as error:
            return error.env.cache.get((self, structure(key)))

    def put(self, key: Hashable, value: T, size: int = 1) -> T:
        try:
            hash(key)
        except SymbolicKeyError as error:
            return error.env.cache.setdefault((self, structure(key)), value)  # type: ignore[no-any-return]
        return super().put(key, value, size)
