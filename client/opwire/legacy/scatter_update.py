# mypy: ignore-errors
# ruff: noqa
"""ND4J's scatter with a choice of operation, along any axes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Any, Literal

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    ArgList,
    Axes,
    IArg,
    Indices,
    Lists,
    Values,
)
from opwire.ir.rules import check_axes, check_ndim
from opwire.ops.api.convention import form_for
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.scatter import (
    Scatter,
    ScatterAdd,
    ScatterDiv,
    ScatterMul,
    ScatterSub,
    ScatterUpd,
    check_slices,
)

Update = Literal[
    "add", "subtract", "multiply", "divide", "reverse_subtract", "reverse_divide", "assign"
]


class ScatterUpdate(Expansion, name="scatter_update"):
    """ref, with an operation between each indexed sub-tensor and its update.

    A sub-tensor spans the axes, or by default all but the first, and indices count sub-tensors in
    row-major order. Given axes, the updates are laid out as ref is, and surplus ones are ignored.
    For an index that is repeated, "assign" and the reverse operations take only the last update.

    ND4J's form has no tensor of indices. Its iArgs hold the operation, the number of axes, the
    axes, the number of indices and the indices.
    """

    ref: Values
    indices: Indices
    updates: Values
    _: KW_ONLY
    operation: IArg[Update] = "assign"
    axis: IArg[Axes] = ()

    aliases = ("scatterupdate",)
    widens = False
    differs = (
        "No axes means all but the first, as Java's constructor implies, and an update of the "
        "wrong size is an error, where ND4J skips it."
    )
    example = {"args": {"operation": "add"}, "tensors": [[[1, 2], [3, 4]], [1], [[10, 20]]]}

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        if not (numbers := lists.get(ArgList.I_ARGS)):
            return {}
        operation, count, *rest = numbers if len(numbers) > 1 else [*numbers, 0]
        if type(count) is not int or not 0 <= count <= len(rest):
            raise mismatch(f"a number of axes from 0 to {len(rest)}", count).within("iArgs")
        indices = {"indices": rest[count + 1 :]} if len(rest) > count else {}
        return {"operation": operation, "axis": rest[:count], **indices}

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        listed = [("ref", "updates")] if "indices" in args else []
        return form_for(count, *listed, ("ref", "indices", "updates"))

    @property
    def i_args(self) -> list[int]:
        operation, *axes = super().i_args
        return [operation, len(axes), *axes]

    def expand(self, ref: Variable, indices: Variable, updates: Variable) -> Results:
        if not isinstance(self.axis, tuple) or not self.axis:
            return self._applied(ref, indices, updates)
        check_axes(self.axis, ref.shape)
        check_ndim("updates", updates, ref.ndim, ref.ndim)
        spanned = sorted(axis % ref.ndim for axis in self.axis)
        order = [*(axis for axis in range(ref.ndim) if axis not in spanned), *spanned]
        moved, updates = (ops.Permute(x, order).result for x in (ref, updates))
        rows = _stacked("ref", moved, ref.ndim - len(spanned))
        updates = _stacked("updates", updates, ref.ndim - len(spanned))
        indices = indices.reshape(-1)
        if (used := indices.shape[0]) is not None and used < (updates.shape[0] or 0):
            updates = updates[:used]
        result = ops.Reshapeas(self._applied(rows, indices, updates), moved).result
        return ops.Permute(result, [order.index(axis) for axis in range(ref.ndim)]).results

    def _applied(self, ref: Variable, indices: Variable, updates: Variable) -> Variable:
        check_slices(ref, indices, updates)
        if self.operation.startswith("reverse"):
            old = ops.Reshapeas(ops.Gather(ref, indices).result, updates).result
            pairwise = ops.DivOp if self.operation == "reverse_divide" else ops.SubOp
            updates = pairwise(updates, old).result
        return _SCATTERS.get(self.operation, ScatterUpd)(ref, indices, updates).result


_SCATTERS: dict[str, type[Scatter]] = {
    "add": ScatterAdd,
    "subtract": ScatterSub,
    "multiply": ScatterMul,
    "divide": ScatterDiv,
}


def _stacked(name: str, x: Variable, leading: int) -> Variable:
    """x with its leading axes as one."""
    if leading == 1:
        return x
    sizes = [n for n in x.shape if n is not None]
    if len(sizes) < x.ndim:
        raise InvalidArgumentError(f"{name}: expected known sizes, got {list(x.shape)}")
    return x.reshape([math.prod(sizes[:leading]), *sizes[leading:]])
