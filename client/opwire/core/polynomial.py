"""Polynomials with integer coefficients, in numbered variables."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]
"""The variables that are multiplied, in order and with repeats."""
Terms: TypeAlias = tuple[tuple[Monomial, int], ...]
"""Monomials with their coefficients, none of which is 0. Those of lower degree come first."""

_MAX_FACTORS, _MAX_COEFFICIENT = 64, 1 << 192


def collect(terms: Iterable[tuple[Monomial, int]]) -> Terms:
    """Their sum. It refuses a long one, since products of sums can grow exponentially."""
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    kept = [term for term in sums.items() if term[1]]
    if sum([len(m) for m, _ in kept]) > _MAX_FACTORS or any(
        abs(c) > _MAX_COEFFICIENT for _, c in kept
    ):
        raise OverflowError("the polynomial is too long")
    return tuple(sorted(kept, key=lambda term: (len(term[0]), term[0])))


def add(first: Terms, second: Terms) -> Terms:
    return collect(first + second)


def subtract(first: Terms, second: Terms) -> Terms:
    return collect([*first, *[(monomial, -c) for monomial, c in second]])


def multiply(first: Terms, second: Terms) -> Terms:
    return collect([(tuple(sorted(m + n)), c * d) for m, c in first for n, d in second])


def divide_exactly(dividend: Terms, divisor: Terms) -> Terms | None:
    """By long division. None if that leaves a remainder."""
    quotient: Terms = ()
    factors, scale = divisor[-1]
    while dividend:
        monomial, coefficient = dividend[-1]
        if coefficient % scale or any(monomial.count(k) < factors.count(k) for k in factors):
            return None
        rest = list(monomial)
        for k in factors:
            rest.remove(k)
        term = ((tuple(rest), coefficient // scale),)
        quotient, dividend = add(quotient, term), subtract(dividend, multiply(term, divisor))
    return quotient


def evaluate(terms: Terms, variables: Sequence[int]) -> int:
    total = 0
    for monomial, product in terms:
        for k in monomial:
            product *= variables[k]
        total += product
    return total
