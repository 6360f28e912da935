# mypy: ignore-errors
# ruff: noqa
"""The same elements in the same shape, in another order."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.spec import Spec, spec_like
from opwire.legacy._adapter import Backward
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Axes,
    Axis,
    Floats,
    IArg,
    Indices,
    Ints,
    Lists,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_axes, check_ndim, length, match_shape, position
from opwire.ir.node import Value as Variable, constant


class Reverse(Op, name="reverse"):
    """x backwards along each of the axes. With no axis, it is x as it is."""

    x: Values
    axis: Annotated[IArg[Axes], AlsoTensor(1), AlsoNamed("dimensions")] = ()

    is_linear = True
    example = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        check_axes(self.axis, self.x.shape)
        return spec_like(self.x)

    def vjp(self, g: Variable) -> Grads:
        return Reverse(g, self.axis).results


class ReverseV2(Reverse, name="reverse_v2"):
    """Reverse, under TensorFlow's name."""

    tensorflow_names = ("ReverseV2",)


class ReverseBp(Backward, name="reverse_bp"):
    """Gradient of Reverse."""

    x: Floats
    gradient: Floats
    axis: Annotated[IArg[Axes], AlsoTensor(1), AlsoNamed("dimensions")] = ()

    forward, widens = Reverse, False
    example = {"args": {"axis": [0]}, "tensors": [[0, 0, 0], [1, 2, 3]]}


class Roll(Op, name="roll"):
    """x shifted along axes, with what falls off one end put back at the other.

    There is one shift for all the axes, or one for each. With no axis, x is shifted as if flat.
    """

    x: Values
    shift: Annotated[IArg[Ints], AlsoTensor(1), AlsoNamed("shifts")]
    axis: Annotated[IArg[Axes], AlsoTensor(2), AlsoNamed("axes")] = ()

    tensorflow_names = ("Roll",)
    differs = "A shift wraps at its own axis's size, as in NumPy, where ND4J may use another's."
    is_linear = True
    example = {"args": {"shift": 1}, "tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        if length(self.shift) not in (1, length(self.axis) or 1):
            raise mismatch("one shift, or one for each axis", self.shift).within("shift")
        for axis in self.axis if isinstance(self.axis, tuple) else ():
            check_axes((axis,), self.x.shape)
        return spec_like(self.x)

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        values = lists.get(ArgList.I_ARGS, ())
        return {"shift": values[:1], "axis": values[1:]} if values else {}

    @property
    def i_args(self) -> list[int]:
        if isinstance(self.shift, tuple) and len(self.shift) > 1:
            raise InvalidArgumentError("roll: iArgs hold one shift; ND4J takes several as a tensor")
        return super().i_args

    def kernel_args(self) -> dict[str, Any]:
        assert isinstance(self.shift, tuple) and isinstance(self.axis, tuple)  # noqa: PT018
        if not self.axis:
            return {"shifts": {None: self.shift[0]}}
        shifts = dict.fromkeys(range(self.x.ndim), 0)
        for k, axis in enumerate(self.axis):
            shifts[axis % self.x.ndim] += self.shift[k % len(self.shift)]
        return {"shifts": shifts}

    def vjp(self, g: Variable) -> Grads:
        """In a mirror, the same shift goes the other way."""
        rolled = Roll(Reverse(g, range(g.ndim)).result, **self.args).result
        return Reverse(rolled, range(g.ndim)).results


class ReverseSequence(Op, name="reverse_sequence"):
    """For each place k along `batch_dim`, the first `seq_lengths[k]` along `seq_dim` backwards."""

    x: Values
    seq_lengths: Indices
    _: KW_ONLY
    seq_dim: IArg[Axis] = 1
    batch_dim: IArg[Axis] = 0

    tensorflow_names = onnx_names = ("ReverseSequence",)
    example = {"tensors": [[[1, 2, 3], [4, 5, 6]], [2, 3]]}

    def infer(self) -> Spec:
        check_ndim("x", self.x, 2)
        with Naming("seq_dim"):
            along = position(self.seq_dim, self.x.shape)
        with Naming("batch_dim"):
            across = position(self.batch_dim, self.x.shape) or 0
        if along == across:
            raise mismatch("an axis other than batch_dim", self.seq_dim).within("seq_dim")
        match_shape("seq_lengths", self.seq_lengths, (self.x.shape[across],), "the batch")
        return spec_like(self.x)

    def vjp(self, g: Variable) -> Grads:
        return [ReverseSequence(g, self.seq_lengths, **self.args).result, None]


class InvertPermutation(Op, name="invert_permutation"):
    """The place at which each of 0, 1, 2 and so on stands in the vector x."""

    x: Indices

    aliases = tensorflow_names = ("InvertPermutation",)
    example = {"tensors": [[2, 0, 1]]}

    def infer(self) -> Spec:
        if sum(n not in (1, None) for n in self.x.shape) > 1:
            check_ndim("x", self.x, 1, 1)
        return spec_like(self.x)
