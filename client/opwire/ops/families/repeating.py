"""Repeating a tensor, or each of its slices."""

import operator
from collections.abc import Sequence
from functools import reduce

from opwire.core.spec import check_rank
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Flag, Values
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare
from opwire.primitives.repeating import repeat_slices, tile, tile_bp
from opwire.primitives.shape import broadcast_as


@composite(widens=False, **COMPLEX, example={"tensors": [[1, 2, 3], [4, 5]]})
def meshgrid(arrays: Sequence[Values], *, cartesian: Flag = True) -> list[Value]:
    """Each tensor, flattened, along its own axis of a grid. `cartesian` swaps the first two."""
    check_rank(len(arrays))
    axes = list(range(len(arrays)))
    if cartesian:
        axes[:2] = axes[1::-1]
    lines = [
        array.reshape([-1 if k == axis else 1 for k in range(len(axes))])
        for array, axis in zip(arrays, axes, strict=True)
    ]
    grid = reduce(operator.eq, lines)  # Only its shape is read, so it is never computed.
    return [broadcast_as(line, grid) for line in lines]


def _read_repeat(convention: Convention, lists: Lists, count: int) -> Fields:
    values = lists.get(I_ARGS, ())
    return {"repeats": values[:-1], "axis": values[-1]} if values else {}


declare("Tile", tile, tensorflow="Tile", onnx="Tile", also_named={"repeat": "reps"})
declare("TileBp", tile_bp, tensors="x repeat gradient", also_named={"repeat": "reps"})
declare(
    "Repeat",
    repeat_slices,
    differs="Like any list arg, `repeats` has at most 256 entries; Gather serves for more.",
    read_lists=_read_repeat,
)
declare("MeshGrid", meshgrid, i_args="cartesian")
