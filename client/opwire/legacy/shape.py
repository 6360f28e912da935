# mypy: ignore-errors
# ruff: noqa
"""The same elements in another shape, or with their axes in another order."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import INT64
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.spec import Shape, Spec, Tensor, spec_like, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    Axes,
    Axis,
    Flag,
    IArg,
    Ints,
    Lists,
    Shaped,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_axes, length, match_shape
from opwire.ir.node import Value as Variable, constant

_ORDERS = {-ord("c"): "c", -ord("f"): "f"}


class Reshape(Op, name="reshape"):
    """The same elements in another shape, where one -1 stands for whatever is left."""

    x: Values
    shape: Annotated[IArg[Ints], AlsoTensor(1)] = ()
    _: KW_ONLY
    order: IArg[Literal["c", "f"]] = "c"

    tensorflow_names = onnx_names = ("Reshape",)
    differs = (
        'The order "f" reads and writes column by column, as NumPy does. In ND4J it only sets the '
        "order in memory, which a tensor here does not have."
    )
    is_linear = True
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
    is_linear = True
    example = {"tensors": [[1, 2], [[0], [0]]]}

    def infer(self) -> Spec:
        return _reshaped(self.x, self.y.shape)

    def vjp(self, g: Variable) -> Grads:
        return [Reshapeas(g, self.x).result, 0]


def matched(name: str, x: Variable, like: Variable, whose: str) -> Variable:
    """x, which must have the other's shape. What is unknown now is left for the run to check."""
    match_shape(name, x, like.shape, whose)
    return Reshapeas(x, like).result if None in (*x.shape, *like.shape) else x


def _reshaped(x: Tensor, shape: Shape) -> Spec:
    spec = spec_of(shape, x.dtype)
    if None not in (*x.shape, *shape) and spec.size != x.size:
        raise InvalidArgumentError(
            f"expected a shape that holds the {x.size} elements of {list(x.shape)}, "
            f"got {list(shape)}"
        )
    return spec


class Regrouping(Op):
    """The same elements in the same order, in a shape that follows from x's."""

    x: Values

    is_linear = True

    def kernel_args(self) -> dict[str, Any]:
        return {"shape": self.specs[0].shape, "order": "c"}

    def vjp(self, g: Variable) -> Grads:
        return Reshapeas(g, self.x).results


class ExpandDims(Regrouping, name="expand_dims"):
    """x with a new axis of size 1 at each of these places in the result."""

    axis: Annotated[IArg[Axes], AlsoTensor(1)]

    tensorflow_names = ("ExpandDims",)
    onnx_names = ("Unsqueeze",)
    differs = (
        "It takes several axes, as ONNX's does, where ND4J ignores all but the first. And a [1, 1] "
        "tensor gains its axis too."
    )
    example = {"args": {"axis": 1}, "tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        rank = self.x.ndim + length(self.axis)
        if not isinstance(self.axis, tuple):
            return spec_of((None,) * rank, self.x.dtype)
        check_axes(self.axis, (*self.x.shape, *[1] * len(self.axis)))
        shape = list(self.x.shape)
        for axis in sorted(axis % rank for axis in self.axis):
            shape.insert(axis, 1)
        return spec_of(tuple(shape), self.x.dtype)


class Squeeze(Regrouping, name="squeeze"):
    """x without these axes of size 1, or without all such axes if none is given."""

    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()

    tensorflow_names = onnx_names = ("Squeeze",)
    differs = "Naming an axis of another size is an error, so that the result's rank is certain."
    example = {"tensors": [[[1], [2], [3]]]}

    def infer(self) -> Spec:
        shape, count = self.x.shape, length(self.axis)
        if not shape and self.i_args in ([0], [-1]):  # As in ND4J and NumPy.
            return spec_like(self.x)
        if not count and None not in shape:
            return spec_of(tuple([n for n in shape if n != 1]), self.x.dtype)
        check_axes(self.axis, shape)
        named = [axis % len(shape) for axis in self.axis] if isinstance(self.axis, tuple) else []
        if not 0 < count <= len(shape) or any(shape[axis] not in (1, None) for axis in named):
            raise mismatch(f"axes of size 1 in {list(shape)}", self.axis).within("axis")
        if not named:
            return spec_of((None,) * (len(shape) - count), self.x.dtype)
        return spec_of(tuple([n for k, n in enumerate(shape) if k not in named]), self.x.dtype)


class Flatten2D(Regrouping, name="flatten_2d"):
    """x as a matrix, whose columns span the axes from `axis` on."""

    axis: IArg[Axis] = 1

    onnx_names = ("Flatten",)
    example = {"tensors": [[[[1, 2], [3, 4]]]]}

    def infer(self) -> Spec:
        shape, at = self.x.shape, self.axis
        if not isinstance(at, int) or abs(at) > len(shape):
            raise mismatch(f"an axis from {-len(shape)} to {len(shape)}", at).within("axis")
        return spec_of((product(shape[:at]), product(shape[at:])), self.x.dtype)


def product(sizes: Iterable[int | None]) -> int | None:
    """None if any is unknown."""
    total = 1
    for size in sizes:
        if size is None:
            return None
        total *= size
    return total


class Permute(Op, name="permute"):
    """x with its axes in the given order, or reversed if none is given."""

    x: Values
    permute_dims: Annotated[IArg[Axes], AlsoTensor(1), AlsoNamed("axis")] = ()

    is_linear = True
    example = {"args": {"permute_dims": [1, 0]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        if not self.x.shape and self.i_args == [0]:  # As in ND4J.
            return spec_like(self.x)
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
        if not length(self.permute_dims) or not self.x.shape:
            return list(reversed(range(self.x.ndim)))
        if isinstance(self.permute_dims, tuple):
            return [axis % self.x.ndim for axis in self.permute_dims]
        return None


class Transpose(Permute, name="transpose"):
    """Permute, under the name that TensorFlow and ONNX give it."""

    tensorflow_names = onnx_names = ("Transpose",)


class Order(Expansion, name="order"):
    """x as it is. In ND4J this sets the order in memory, which a tensor here does not have."""

    x: Values
    _: KW_ONLY
    is_f_order: IArg[Flag] = False

    widens = False
    example = {"tensors": [[[1, 2], [3, 4]]]}

    def expand(self, x: Variable) -> Results:
        return x
