"""Ops that rearrange or repeat elements, and the sum that undoes repeating."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import numpy as np

from opwire import ops
from opwire.declare.fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Axes,
    IArg,
    Ints,
    Lists,
    Numbers,
    Shaped,
    Values,
)
from opwire.declare.op import Grads, Op
from opwire.declare.rules import check_axes, check_stretches, length
from opwire.errors import InvalidArgumentError, Naming, mismatch
from opwire.graph.variable import Variable
from opwire.tensors.dtypes import INT64
from opwire.tensors.spec import Shape, Spec, Tensor, spec_of

_ORDERS = {-ord("c"): "c", -ord("f"): "f"}


class Reshape(Op, name="reshape"):
    """The same elements in another shape, where one -1 stands for whatever is left."""

    x: Values
    shape: Annotated[IArg[Ints], AlsoTensor(1)]
    _: KW_ONLY
    order: IArg[Literal["c", "f"]] = "c"

    tensorflow_names = onnx_names = ("Reshape",)
    example = {"args": {"shape": [2, -1]}, "tensors": [[1, 2, 3, 4]]}

    def infer(self) -> Spec:
        with Naming("shape"):
            known = self.shape if isinstance(self.shape, tuple) else None
            shape = (None,) * length(self.shape) if known is None else self._filled(known)
            return _reshaped(self.x, shape)

    def _filled(self, shape: tuple[int, ...]) -> Shape:
        if shape.count(-1) > 1 or min(shape, default=0) < -1:
            raise mismatch("dimensions that are not negative, but for one -1", list(shape))
        if None in self.x.shape:
            return tuple([None if n == -1 else n for n in shape])
        # As in ND4J, an empty axis on each side cancels out.
        size = math.prod(filter(None, self.x.shape)) if 0 in shape else self.x.size
        rest = size // math.prod(n for n in shape if n > 0)
        return tuple([rest if n == -1 else n for n in shape])

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """The shape may follow the negated code of its order's letter."""
        values = list(lists.get(ArgList.I_ARGS, ()))
        if values and values[0] in tuple(_ORDERS):
            return {"order": _ORDERS[values[0]], "shape": values[1:]}
        return {"shape": values} if values else {}

    @property
    def i_args(self) -> list[int]:
        return [-ord(self.order), *(self.shape if isinstance(self.shape, tuple) else ())]

    def kernel_args(self) -> dict[str, Any]:
        return {"shape": self.specs[0].shape, "order": self.order}

    def vjp(self, g: Variable) -> Grads:
        (x,) = self.operands
        return [Reshapeas(g, x).result if self.order == "c" else Reshapeas(g.T, x.T).result.T]


class Like(Op):
    x: Values
    y: Shaped


class Reshapeas(Like, name="reshapeas"):
    """The elements of x in the shape of y."""

    aliases = ("reshape_as",)
    example = {"tensors": [[1, 2], [[0], [0]]]}

    def infer(self) -> Spec:
        return _reshaped(self.x, self.y.shape)

    def vjp(self, g: Variable) -> Grads:
        return [Reshapeas(g, self.x).result, 0]


def _reshaped(x: Tensor, shape: Shape) -> Spec:
    spec = spec_of(shape, x.dtype)
    if None not in (*x.shape, *shape) and spec.size != x.size:
        raise InvalidArgumentError(
            f"expected a shape that holds the {x.size} elements of {list(x.shape)}, "
            f"got {list(shape)}"
        )
    return spec


class Permute(Op, name="permute"):
    """x with its axes in the given order, or reversed if none is given."""

    x: Values
    permute_dims: Annotated[IArg[Axes], AlsoTensor(1), AlsoNamed("axis")] = ()

    tensorflow_names = onnx_names = ("Transpose",)
    example = {"args": {"permute_dims": [1, 0]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        if length(self.permute_dims) not in (0, self.x.ndim):
            raise mismatch(f"each of {self.x.ndim} axes", self.permute_dims).within("permute_dims")
        check_axes(self.permute_dims, self.x.shape)
        if (order := self._order) is None:
            return spec_of((None,) * self.x.ndim, self.x.dtype)
        return spec_of(tuple([self.x.shape[axis] for axis in order]), self.x.dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"order": self._order}

    def vjp(self, g: Variable) -> Grads:
        if (order := self._order) is not None:
            return Permute(g, [order.index(axis) for axis in range(g.ndim)]).results
        # Where each axis went is the place at which the order names it.
        places = Reshape(self.tensors["permute_dims"], -1).result.astype(INT64) % g.ndim
        inverse = ops.ArgMax((places == np.arange(g.ndim)[:, None]).astype(INT64), axis=1).result
        return Permute(g, inverse).results

    @property
    def _order(self) -> list[int] | None:
        if not length(self.permute_dims):
            return list(reversed(range(self.x.ndim)))
        if isinstance(self.permute_dims, tuple):
            return [axis % self.x.ndim for axis in self.permute_dims]
        return None


class BroadcastTo(Op, name="broadcast_to"):
    """x repeated to fill a shape."""

    x: Values
    shape: Annotated[IArg[Ints], AlsoTensor(1)]

    tensorflow_names = ("BroadcastTo",)
    example = {"args": {"shape": [2, 3]}, "tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        with Naming("shape"):
            shape = self.shape if isinstance(self.shape, tuple) else (None,) * length(self.shape)
            spec = spec_of(shape, self.x.dtype)
        check_stretches("x", self.x.shape, shape)
        return spec

    def vjp(self, g: Variable) -> Grads:
        return SumAs(g, self.x).results


class BroadcastAs(Like, name="broadcast_as"):
    """x repeated to fill the shape of y."""

    example = {"tensors": [[1, 2], [[0, 0], [0, 0]]]}

    def infer(self) -> Spec:
        check_stretches("x", self.x.shape, self.y.shape)
        return spec_of(self.y.shape, self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [g, 0]


class SumAs(Like, name="sum_as"):
    """x summed over the axes along which the shape of y would be broadcast to its own."""

    x: Numbers

    example = {"tensors": [[[1, 2], [3, 4]], [0, 0]]}

    def infer(self) -> Spec:
        check_stretches("y", self.y.shape, self.x.shape)
        return spec_of(self.y.shape, self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [BroadcastAs(g, self.x).result, 0]
