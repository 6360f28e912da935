"""Putting elements in another order: reversing, rolling, and moving blocks of images."""

from opwire.composites import image_blocks
from opwire.composites.rearranging import invert_permutation, reverse_sequence, roll
from opwire.core.errors import InvalidArgumentError
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Count, Dynamic, Pairs, Values
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare, gradient_op
from opwire.primitives.slicing import reverse

reverse_bp = gradient_op(
    reverse,
    "x gradient",
    "Gradient of Reverse.",
    widens=False,
    example={"args": {"axis": [0]}, "tensors": [[0, 0, 0], [1, 2, 3]]},
)


@composite(widens=False, **COMPLEX, example=image_blocks.ONE_BLOCK)
def space_to_batch(x: Values, block_size: Count, padding: Dynamic[Pairs] = (0, 0, 0, 0)) -> Value:
    """SpaceToBatchND with square blocks, for images of shape [batch, height, width, depth]."""
    return image_blocks.space_to_batch_nd(
        x, [image_blocks.checked_side(x, block_size)] * 2, padding
    )


@composite(
    widens=False,
    **COMPLEX,
    example={"args": {"block_size": 2}, "tensors": [[[[[1]]], [[[2]]], [[[3]]], [[[4]]]]]},
)
def batch_to_space(x: Values, block_size: Count, crops: Dynamic[Pairs] = (0, 0, 0, 0)) -> Value:
    """BatchToSpaceND with square blocks, for images of shape [batch, height, width, depth]."""
    return image_blocks.batch_to_space_nd(x, [image_blocks.checked_side(x, block_size)] * 2, crops)


def _read_roll(convention: Convention, lists: Lists, count: int) -> Fields:
    values = lists.get(I_ARGS, ())
    return {"shift": values[:1], "axis": values[1:]} if values else {}


def _write_roll(convention: Convention, args: Fields) -> Lists:
    if isinstance(args["shift"], tuple) and len(args["shift"]) > 1:
        raise InvalidArgumentError("roll: iArgs hold one shift; ND4J takes several as a tensor")
    return convention.write_regular(args)


def _read_blocks(convention: Convention, lists: Lists, count: int) -> Fields:
    """Java lays a pair for each block after the blocks."""
    values = lists.get(I_ARGS, ())
    blocks, pairs = convention.lists[I_ARGS]
    rank = len(values) // 3
    return {blocks: values[:rank], pairs: values[rank:]} if rank else {}


declare("Reverse", reverse, also_named={"axis": "dimensions"})
declare(
    "ReverseV2",
    reverse.renamed("reverse_v2", "Reverse, under TensorFlow's name."),
    tensorflow="ReverseV2",
    also_named={"axis": "dimensions"},
)
declare("ReverseBp", reverse_bp, tensors="x axis gradient", also_named={"axis": "dimensions"})
declare(
    "Roll",
    roll,
    tensorflow="Roll",
    differs="A shift wraps at its own axis's size, as in NumPy, where ND4J may use another's.",
    also_named={"shift": "shifts", "axis": "axes"},
    read_lists=_read_roll,
    write_lists=_write_roll,
)
declare("ReverseSequence", reverse_sequence, tensorflow="ReverseSequence", onnx="ReverseSequence")
declare(
    "InvertPermutation",
    invert_permutation,
    aliases="InvertPermutation",
    tensorflow="InvertPermutation",
)

declare("SpaceToDepth", image_blocks.space_to_depth, tensorflow="SpaceToDepth", onnx="SpaceToDepth")
declare("DepthToSpace", image_blocks.depth_to_space, tensorflow="DepthToSpace", onnx="DepthToSpace")
declare(
    "SpaceToBatchND",
    image_blocks.space_to_batch_nd,
    tensorflow="SpaceToBatchND",
    also_named={"blocks": "block_shape", "padding": "paddings"},
    read_lists=_read_blocks,
)
declare(
    "BatchToSpaceND",
    image_blocks.batch_to_space_nd,
    tensorflow="BatchToSpaceND",
    also_named={"blocks": "block_shape"},
    read_lists=_read_blocks,
)
declare(
    "SpaceToBatch", space_to_batch, tensorflow="SpaceToBatch", also_named={"padding": "paddings"}
)
declare("BatchToSpace", batch_to_space, tensorflow="BatchToSpace")
