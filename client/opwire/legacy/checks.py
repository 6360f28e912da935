# mypy: ignore-errors
# ruff: noqa
"""Ops that make a graph's run fail, and that tie those checks to the values that they protect."""

from dataclasses import KW_ONLY
from typing import Annotated

from pydantic import Field

from opwire.core.dtypes import BOOL
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import Spec, spec_like, spec_of
from opwire.legacy._fields import Condition, IArg, Ints, Many, NamedOnly, Role, Values
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import dimensions, match_shape
from opwire.ir.node import Value as Variable, constant

LONGEST_MESSAGE = 500


class CheckTrue(Op, name="check_true"):
    """True, or an error with the message if any element of the condition is false."""

    condition: Condition
    _: KW_ONLY
    message: Annotated[str, Field(max_length=LONGEST_MESSAGE), NamedOnly()] = ""

    example = {"tensors": [[True, True]]}

    def infer(self) -> Spec:
        return spec_of((), BOOL)


class EnsureShape(Op, name="ensure_shape"):
    """x itself, or an error if it has another shape. A size of -1 stands for any."""

    x: Values
    shape: IArg[Ints] = ()

    tensorflow_names = ("EnsureShape",)
    is_pointwise = True
    example = {"args": {"shape": [-1]}, "tensors": [[1, 2]]}

    def infer(self) -> Spec:
        sizes = tuple([None if n == -1 else n for n in dimensions(self.shape)])
        if any(n is not None and n < 0 for n in sizes):
            raise mismatch("sizes of -1 or more", list(sizes)).within("shape")
        return spec_of(match_shape("x", self.x, sizes, "its arg"), self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [After(g, [self.result]).result]


class After(Op, name="after"):
    """x itself, once the others have been computed. Its gradient waits for them too.

    A run computes only what its targets need, so this is how a target comes to need a check.
    """

    x: Values
    others: Annotated[Many, Role.ANYTHING]

    example = {"tensors": [[1, 2], True]}

    def infer(self) -> Spec:
        return spec_like(self.x)

    def vjp(self, g: Variable) -> Grads:
        zeros: Grads = [0 for _ in self.others]
        return [After(g, self.others).result, *zeros]


class PreventGradient(After, name="prevent_gradient"):
    """x itself. Differentiating it, through x or any of the others, is an error."""

    def vjp(self, g: Variable) -> Grads:
        raise InvalidArgumentError(
            "prevent_gradient: the model gives this value a gradient of its own, such as a "
            "tf.custom_gradient, or none; import a function that takes the gradient itself"
        )
