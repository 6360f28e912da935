# mypy: ignore-errors
# ruff: noqa
"""Applying updates to the slices that indices name. A negative index counts from the end."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

import ml_dtypes

from opwire.legacy._adapter import ops
from opwire.core.dtypes import INT64
from opwire.core.errors import Naming, mismatch
from opwire.core.spec import Shape, Spec, Tensor, spec_of
from opwire.legacy._fields import (
    AlsoTensor,
    BArg,
    Flag,
    IArg,
    Indices,
    Ints,
    Numbers,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree, check_ndim, dimensions, match_shape
from opwire.ir.definition import by_name
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.scaling import product
from opwire.legacy.segment import count_of_rows
from opwire.legacy.stretch import ones_like, zeros_like


class Scattering(Op):
    """ND4J's two flags change nothing: updates always take turns, and indices are checked."""

    _: KW_ONLY
    lock: BArg[Flag] = False
    check_indices: BArg[Flag] = False

    differs = "Indices are always checked, and repeated ones never race, whatever the flags say."

    def kernel_args(self) -> dict[str, Any]:
        return {}


class Scatter(Scattering):
    """Each index names a slice along the first axis."""

    ref: Numbers
    indices: Indices
    updates: Numbers

    example = {"tensors": [[10, 20, 30], [2, 0, 2], [1, 2, 5]]}

    def infer(self) -> Spec:
        check_slices(self.ref, self.indices, self.updates)
        return spec_of(self.ref.shape, self.operand_dtype)

    def _picked(self, x: Variable) -> Variable:
        """For each update, the slice that it goes to."""
        return ops.Reshapeas(ops.Gather(x, self.indices).result, self.updates).result


class ScatterAtCoordinates(Scatter):
    """The last axis of the indices holds coordinates along ref's leading axes."""

    example = {"tensors": [[[1, 2], [3, 4]], [[1, 0], [0, 1]], [10, 20]]}

    def infer(self) -> Spec:
        _check_coordinates(self.ref.shape, self.indices, self.updates)
        return spec_of(self.ref.shape, self.operand_dtype)

    def _picked(self, x: Variable) -> Variable:
        return ops.GatherNd(x, self.indices).result


def _is_vector_for(ids: Tensor, rows: Tensor) -> bool:
    """Whether ids are one of ND4J's vectors, [1, n] or [n, 1], with an entry for each row."""
    return rows.ndim > 0 and ids.shape in ((1, rows.shape[0]), (rows.shape[0], 1))


def check_slices(ref: Tensor, indices: Tensor, updates: Tensor) -> None:
    check_ndim("ref", ref, 1)
    if not (_is_vector_for(indices, updates) and agree(updates.shape[1:], ref.shape[1:])):
        match_shape("updates", updates, (*indices.shape, *ref.shape[1:]), "the slices")


def _check_coordinates(shape: Shape, indices: Tensor, updates: Tensor) -> None:
    check_ndim("indices", indices, 1)
    *each, depth = indices.shape
    if depth is None:
        depth = min(max(len(each) + len(shape) - updates.ndim, 0), len(shape))
    if depth > len(shape):
        raise mismatch(f"a last axis of at most {len(shape)}", indices).within("indices")
    match_shape("updates", updates, (*each, *shape[depth:]), "the slices")


class Adding(Scatter):
    def vjp(self, g: Variable) -> Grads:
        return [g, None, self._picked(g)]


class Subtracting(Scatter):
    def vjp(self, g: Variable) -> Grads:
        return [g, None, -self._picked(g)]


class Comparing(Scatter):
    def vjp(self, g: Variable) -> Grads:
        def credit(x: Variable, extreme: Variable, g: Variable) -> Variable:
            return ops.Select((x == extreme) | (x != x), g, 0).result

        ref, updates = self.operands
        of_updates = credit(updates, self._picked(self.result), self._picked(g))
        return [credit(ref, self.result, g), None, of_updates]


class Assigning(Scatter):
    ref: Values
    updates: Values

    def vjp(self, g: Variable) -> Grads:
        """Numbering the updates' elements, and writing those, shows which of them last."""
        ref, updates = self.operands
        numbers = ops.CumSum(ones_like(updates, INT64)).result
        written = type(self)(zeros_like(ref, INT64), self.indices, numbers).result
        of_updates = ops.Select(self._picked(written) == numbers, self._picked(g), 0).result
        return [ops.Select(written, 0, g).result, None, of_updates]


class ScatterAdd(Adding, name="scatter_add"):
    """ref, with each update added to the slice that its index names."""

    aliases = tensorflow_names = ("ScatterAdd",)


class ScatterSub(Subtracting, name="scatter_sub"):
    """ref, with each update subtracted from the slice that its index names."""

    aliases = tensorflow_names = ("ScatterSub",)


class ScatterMul(Scatter, name="scatter_mul"):
    """ref, with the slice that each index names multiplied by its update."""

    aliases = tensorflow_names = ("ScatterMul",)

    def vjp(self, g: Variable) -> Grads:
        ref, updates = self.operands
        indices: Any = self.indices
        ids, count = indices.astype(INT64), count_of_rows(ref)
        ids = ops.Select(ids < 0, ids + count, ids).result
        ids = ids.reshape(-1)
        rows = ops.Reshapeas(updates, ops.Gather(ref, ids).result).result
        # Each slice of ref is one more factor of its segment, so no partial product has to fit.
        factors = ops.Concat([rows, ref], axis=0).result
        ids = ops.Concat([ids, by_name('range')(0, count, dtype=INT64)], axis=0).result
        of_factors = ops.UnsortedSegmentProdBp(factors, ids, g, count).result
        of_rows, of_ref = ops.ConcatBp([rows, ref], of_factors, axis=0).results
        return [of_ref, None, ops.Reshapeas(of_rows, updates).result]


class ScatterDiv(Scatter, name="scatter_div"):
    """ref, with the slice that each index names divided by its update. Integers truncate."""

    aliases = tensorflow_names = ("ScatterDiv",)

    def vjp(self, g: Variable) -> Grads:
        """g times the result equals ref times its gradient, which serves if the result is lost."""
        ref, updates = self.operands
        of_ref, result = ScatterDiv(g, self.indices, updates).result, self._picked(self.result)
        limits: Any = ml_dtypes.finfo
        fits = (abs(result) >= float(limits(result.dtype).tiny)) & ops.IsFinite(result).result
        first = where(fits, result, self._picked(ref))
        second = where(fits, self._picked(g), self._picked(of_ref))
        return [of_ref, None, product(-1, first, second, over=[updates])]


class ScatterMax(Comparing, name="scatter_max"):
    """ref, with the slice that each index names raised to its update.

    Each tie gets all of the gradient.
    """

    aliases = tensorflow_names = ("ScatterMax",)


class ScatterMin(Comparing, name="scatter_min"):
    """ref, with the slice that each index names lowered to its update.

    Each tie gets all of the gradient.
    """

    aliases = tensorflow_names = ("ScatterMin",)


class ScatterUpd(Assigning, name="scatter_upd"):
    """ref, with the slice that each index names replaced by its update. The last write wins."""

    aliases = tensorflow_names = ("ScatterUpdate",)


class ScatterNdAdd(Adding, ScatterAtCoordinates, name="scatter_nd_add"):
    """ref, with each update added at its coordinates."""

    tensorflow_names = ("ScatterNdAdd", "TensorScatterAdd")


class ScatterNdSub(Subtracting, ScatterAtCoordinates, name="scatter_nd_sub"):
    """ref, with each update subtracted at its coordinates."""

    tensorflow_names = ("ScatterNdSub", "TensorScatterSub")


class ScatterNdUpdate(Assigning, ScatterAtCoordinates, name="scatter_nd_update"):
    """ref, with each update written at its coordinates. The last write wins."""

    tensorflow_names = ("ScatterNdUpdate", "TensorScatterUpdate")
    onnx_names = ("ScatterND",)


class ScatterNd(Scattering, name="scatter_nd"):
    """Zeros of a shape, with each update added at its coordinates."""

    indices: Indices
    updates: Numbers
    shape: Annotated[IArg[Ints], AlsoTensor(2)]

    tensorflow_names = ("ScatterNd",)
    example = {"args": {"shape": [2, 2]}, "tensors": [[[1, 0], [0, 1]], [10, 20]]}

    def infer(self) -> Spec:
        with Naming("shape"):
            shape = dimensions(self.shape)
            spec = spec_of(shape, self.operand_dtype)
        _check_coordinates(shape, self.indices, self.updates)
        return spec

    def kernel_args(self) -> dict[str, Any]:
        return {"shape": self.shape}

    def vjp(self, g: Variable) -> Grads:
        return [None, ops.GatherNd(g, self.indices).result]
