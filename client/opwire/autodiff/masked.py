"""Gradients that are known to be 0 outside a mask, as that of a branch of `select` is.

An infinite or NaN slope inside the branch would turn such a 0 into NaN. So the mask travels back
with the gradient, and is applied again before anything adds its elements up or moves them.
"""

from typing import NamedTuple

from opwire.core.dtypes import FLOAT32
from opwire.ir.definition import by_name
from opwire.ir.node import Value

_select, _sum_as, _broadcast_as = by_name("select"), by_name("sum_as"), by_name("broadcast_as")


class MaskedGradient(NamedTuple):
    """The mask is boolean, and broadcasts to the values. None stands for all true.

    Until `is_applied`, the values may be NaN outside the mask, where the gradient is 0.
    """

    values: Value
    mask: Value | None = None
    is_applied: bool = True

    def applied(self) -> Value:
        if self.mask is None or self.is_applied:
            return self.values
        return within(self.mask, self.values).values

    def indicator(self) -> Value:
        """In the gradient's shape: 1 inside the mask, and 0 outside."""
        assert self.mask is not None
        return _broadcast_as(self.mask.astype(FLOAT32), self.values)

    def unless_nan(self, x: Value) -> "MaskedGradient":
        """For an op that passes on a NaN in x: the mask then must not hide where it came from."""
        assert self.mask is not None
        return self._replace(mask=self.mask | (x != x))

    def plus(self, other: "MaskedGradient") -> "MaskedGradient":
        if self.mask is other.mask:
            is_applied = self.is_applied and other.is_applied
            return MaskedGradient(self.values + other.values, self.mask, is_applied)
        either = None if self.mask is None or other.mask is None else self.mask | other.mask
        return MaskedGradient(self.applied() + other.applied(), either)

    def passed_on(self, term: "Value | MaskedGradient") -> "MaskedGradient":
        """A term that an elementwise op has made from these values is 0 outside this mask too."""
        if isinstance(term, Value):
            return MaskedGradient(term, self.mask, self.is_applied and term is self.values)
        assert self.mask is not None
        assert term.mask is not None
        return MaskedGradient(term.values, self.mask & term.mask, self.is_applied)

    def summed_as(self, like: Value) -> "MaskedGradient":
        total = _sum_as(self.applied(), like)
        if self.mask is None or _surely_broadcasts(self.mask, like):
            return MaskedGradient(total, self.mask)
        return MaskedGradient(total, _sum_as(self.indicator(), like) != 0)


def _surely_broadcasts(x: Value, to: Value) -> bool:
    pairs = zip(reversed(x.shape), reversed(to.shape), strict=False)
    return x.ndim <= to.ndim and all(n == 1 or (n is not None and n == m) for n, m in pairs)


def within(mask: Value, g: Value) -> MaskedGradient:
    """For gradient rules: g where a boolean mask is true, and 0 elsewhere."""
    return MaskedGradient(_select(mask, g, 0), mask)
