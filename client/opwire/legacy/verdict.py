# mypy: ignore-errors
# ruff: noqa
"""Questions about a tensor as a whole, each answered by one bool."""

from typing import ClassVar

import numpy as np

from opwire.core.dtypes import BOOL
from opwire.core.errors import mismatch
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import Shaped, Values
from opwire.legacy._adapter import Op
from opwire.ir.node import Value as Variable, constant
from opwire.legacy import compare


class OfFirstElements(Expansion, compare.Comparison):
    test: ClassVar[type[compare.Comparison]]
    widens = False
    example = {"tensors": [1, 2]}

    def expand(self, x: Variable, y: Variable) -> Variable:
        for name, tensor in self.keyed_inputs.items():
            if not tensor.size:
                raise mismatch("an element", list(tensor.shape)).within(name)
        return self.test(x[(0,) * x.ndim], y[(0,) * y.ndim]).result


class EqScalar(OfFirstElements, name="eq_scalar"):
    """Whether the first element of x equals that of y."""

    test, aliases = compare.EqualTo, ("Equals",)


class NeqScalar(OfFirstElements, name="neq_scalar"):
    """Whether the first element of x differs from that of y."""

    test, aliases = compare.NotEqualTo, ("NotEquals", "notequals")


class GtScalar(OfFirstElements, name="gt_scalar"):
    """Whether the first element of x is greater than that of y."""

    test = compare.GreaterThan


class GteScalar(OfFirstElements, name="gte_scalar"):
    """Whether the first element of x is at least that of y."""

    test, aliases = compare.GreaterThanOrEqual, ("GreaterOrEquals", "greaterOrEquals")


class LtScalar(OfFirstElements, name="lt_scalar"):
    """Whether the first element of x is less than that of y."""

    test = compare.LessThan


class LteScalar(OfFirstElements, name="lte_scalar"):
    """Whether the first element of x is at most that of y."""

    test, aliases = compare.LessThanOrEqual, ("LessOrEquals", "lessorequals")


class Monotonic(Op):
    x: Values

    differs = "NaN is in order with nothing, where ND4J takes it to be in order with anything."
    example = {"tensors": [[1, 2, 2]]}

    def infer(self) -> Spec:
        return spec_of((), BOOL)


class IsNonDecreasing(Monotonic, name="is_non_decreasing"):
    """Whether each element, in row-major order, is at least the one before."""


class IsStrictlyIncreasing(Monotonic, name="is_strictly_increasing"):
    """Whether each element, in row-major order, is greater than the one before."""


class IsNumericTensor(Expansion, name="is_numeric_tensor"):
    """Whether the dtype is any but bool."""

    x: Shaped

    example = {"tensors": [[1, 2]]}

    def expand(self, x: Variable) -> Variable:
        return constant(np.array(x.dtype != BOOL))
