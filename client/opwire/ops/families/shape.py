"""The same elements in another shape, with their axes in another order, or broadcast."""

from collections.abc import Sequence

from opwire.autodiff.pullback import fitted
from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Anything, Flag, Floats, ShapeOnly, Values
from opwire.ir.rules import check_broadcasts
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, OpType, declare
from opwire.primitives import shape
from opwire.primitives.shape import sum_as


@composite(widens=False, example={"tensors": [[[1, 2], [3, 4]]]})
def order(x: Values, *, is_f_order: Flag = False) -> Value:
    """x as it is. In ND4J this sets the order in memory, which a tensor here does not have."""
    return x


@composite(widens=False, **COMPLEX, example={"tensors": [[1, 2], [[True]]]})
def identity_n(arrays: Sequence[Anything]) -> Sequence[Value]:
    """Each tensor itself, in its own shape and dtype."""
    return arrays


@composite(widens=False, example={"tensors": [[-1, 0, 2], [1, 1, 1]]})
def identity_bp(x: Floats, gradient: Floats) -> Value:
    """Gradient of Identity."""
    return fitted("gradient", gradient, x)


@composite(example={"tensors": [[0, 0], [[1, 2], [3, 4]]]})
def tile_to_shape_bp(x: ShapeOnly[Floats], gradient: Floats) -> Value:
    """Gradient of TileToShape."""
    check_broadcasts("x", x.shape, gradient.shape)
    return sum_as(gradient, x)


def _read_reshape(convention: Convention, lists: Lists, count: int) -> Fields:
    """The shape may follow the negated code of its order's letter."""
    values = list(lists.get(I_ARGS, ()))
    if values[:1] in ([-ord("c")], [-ord("f")]):
        return {"order": chr(-int(values[0])), "shape": values[1:]}
    return {"shape": values} if values else {}


def _write_reshape(convention: Convention, args: Fields) -> Lists:
    lists = convention.write_regular(args)
    return lists | {I_ARGS: [-ord(args["order"]), *lists[I_ARGS][:-1]]}


declare(
    "Reshape",
    shape.reshape,
    tensorflow="Reshape",
    onnx="Reshape",
    differs='The order "f" reads and writes column by column, as NumPy does. In ND4J it only sets '
    "the order in memory, which a tensor here does not have.",
    read_lists=_read_reshape,
    write_lists=_write_reshape,
)
declare("Reshapeas", shape.reshape_as, aliases="reshape_as")
declare(
    "ExpandDims",
    shape.expand_dims,
    tensorflow="ExpandDims",
    onnx="Unsqueeze",
    differs="It takes several axes, as ONNX's does, where ND4J ignores all but the first. And a "
    "[1, 1] tensor gains its axis too.",
)
declare(
    "Squeeze",
    shape.squeeze,
    tensorflow="Squeeze",
    onnx="Squeeze",
    differs="Naming an axis of another size is an error, so that the result's rank is certain.",
)
declare("Flatten2D", shape.flatten_2d, onnx="Flatten")
declare("Permute", shape.permute, also_named={"permute_dims": "axis"})
declare(
    "Transpose",
    shape.permute.renamed("transpose", "Permute, under the name that TensorFlow and ONNX give it."),
    tensorflow="Transpose",
    onnx="Transpose",
    also_named={"permute_dims": "axis"},
)
declare("Order", order, i_args="is_f_order")

declare("BroadcastTo", shape.broadcast_to, tensorflow="BroadcastTo")
declare(
    "TileToShape", shape.broadcast_to.renamed("tile_to_shape", "BroadcastTo, under another name.")
)

declare(
    "Identity",
    shape.identity,
    aliases="linear",
    tensorflow="Identity DeepCopy CopyHost",
    onnx="Identity",
)
declare("IdentityBp", identity_bp, aliases="LinearGrad")
declare("IdentityN", identity_n, tensorflow="IdentityN")
declare("StopGradient", shape.stop_gradient, aliases="StopGradient", tensorflow="StopGradient")
declare(
    "OldAssign", shape.identity.renamed("old_assign"), OpType.TRANSFORM_ANY, 0, shared_name="Assign"
)
