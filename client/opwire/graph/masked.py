"""Gradients that are known to be 0 outside a mask, as that of a branch of `select` is.

An infinite or NaN slope inside the branch would turn such a 0 into NaN. So the mask travels back
with the gradient, and is applied again before anything adds its elements up or moves them.
"""

from typing import NamedTuple

from opwire import ops
from opwire.core.dtypes import FLOAT32
from opwire.graph.variable import Variable


class MaskedGradient(NamedTuple):
    """The mask is boolean, and broadcasts to the values. None stands for all true.

    Until `is_applied`, the values may be NaN outside the mask, where the gradient is 0.
    """

    values: Variable
    mask: Variable | None = None
    is_applied: bool = True

    def applied(self) -> Variable:
        if self.mask is None or self.is_applied:
            return self.values
        return ops.Select(self.mask, self.values, 0).result

    def indicator(self) -> Variable:
        """In the gradient's shape: 1 inside the mask, and 0 outside."""
        assert self.mask is not None
        return ops.BroadcastAs(self.mask.astype(FLOAT32), self.values).result

    def unless_nan(self, x: Variable) -> "MaskedGradient":
        """For an op that passes on a NaN in x: the mask then must not hide where it came from."""
        assert self.mask is not None
        return self._replace(mask=self.mask | ops.IsNaN(x).result)

    def plus(self, other: "MaskedGradient") -> "MaskedGradient":
        if self.mask is other.mask:
            is_applied = self.is_applied and other.is_applied
            return MaskedGradient(self.values + other.values, self.mask, is_applied)
        either = None if self.mask is None or other.mask is None else self.mask | other.mask
        return MaskedGradient(self.applied() + other.applied(), either)

    def passed_on(self, term: "Variable | MaskedGradient") -> "MaskedGradient":
        """A term that a pointwise op has made from these values is 0 outside this mask too."""
        if isinstance(term, Variable):
            return MaskedGradient(term, self.mask, self.is_applied and term is self.values)
        assert self.mask is not None
        assert term.mask is not None
        return MaskedGradient(term.values, self.mask & term.mask, self.is_applied)

    def summed_as(self, variable: Variable) -> "MaskedGradient":
        total = ops.SumAs(self.applied(), variable).result
        if self.mask is None or _surely_stretches(self.mask, variable):
            return MaskedGradient(total, self.mask)
        return MaskedGradient(total, ops.SumAs(self.indicator(), variable).result != 0)


def _surely_stretches(x: Variable, to: Variable) -> bool:
    pairs = zip(reversed(x.shape), reversed(to.shape), strict=False)
    return x.ndim <= to.ndim and all(n == 1 or (n is not None and n == m) for n, m in pairs)


def within(mask: Variable, g: Variable) -> MaskedGradient:
    """For gradient rules: g where a boolean mask is true, and 0 elsewhere."""
    return MaskedGradient(ops.Select(mask, g, 0).result, mask)
