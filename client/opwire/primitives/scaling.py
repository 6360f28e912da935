"""Elementwise formulas that are right wherever their result fits, even if a step does not.

Each costs about as much as the plain formula, unless something does leave the dtype's range.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from opwire.ir.definition import by_name
from opwire.ir.node import Value

power_product, affine_map = by_name("power_product"), by_name("affine_map")


def product(*factors: Any, over: Sequence[Any] = ()) -> Value:
    """The product of the factors over that of the divisors. Each is a value or a number."""
    terms: dict[int, list[Any]] = {}
    for group, power in (factors, 1), (over, -1):
        for x in group:
            terms.setdefault(power * id(x), [x, 0])[1] += power
    return product_of_powers(terms.values())


def product_of_powers(terms: Iterable[Sequence[Any]]) -> Value:
    """Of pairs of a factor and its power. Small factors go first, which spares passes."""
    ordered = sorted(terms, key=lambda term: _rough_size(term[0]))
    return power_product([x for x, _ in ordered], [p for _, p in ordered])


def _rough_size(x: Any) -> int:
    return math.prod([1 << 10 if n is None else n for n in getattr(x, "shape", ())])


def affine(
    x: Value, *, origin: Any = 0.0, gain: Any = 1, divisor: Any = 1, offset: Any = -0.0
) -> Value:
    """`affine_map` with defaults. The zeros have the signs that change nothing."""
    return affine_map(x, origin, gain, divisor, offset)
