"""A tensor's shape as a tensor, and arithmetic on shapes that are held as tensors."""

from collections.abc import Sequence

from opwire.core.dtypes import INT64, DType, promote
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import MAX_ELEMENTS, Spec, check_rank, spec_of
from opwire.ir import Value, composite, constant
from opwire.ir.params import Axes, Dynamic, Flag, Indices, Ints, Shaped
from opwire.ir.rules import check_axes, check_ndim, length
from opwire.ops.api import OpType, declare
from opwire.primitives.indexing import gather
from opwire.primitives.indices import checked_below
from opwire.primitives.joining import concat
from opwire.primitives.shape import MATRIX, reshaped, shape_of, size, size_at

_TWO_SHAPES = {"tensors": [[2, 1, 3], [4, 1]]}


@composite(example={"tensors": [[1, 2, 3], [[4], [5]]]})
def shapes_of(arrays: Sequence[Shaped]) -> list[Value]:
    """The shape of each tensor."""
    return [shape_of(array) for array in arrays]


@composite(example={"tensors": [MATRIX]})
def rank(x: Shaped) -> Value:
    """The number of axes, as an int32."""
    return constant(x.ndim, "int32")


@composite(example=_TWO_SHAPES)
def broadcast_dynamic_shape(x: Indices, y: Indices) -> Value | Spec:
    """The shape to which the shapes x and y broadcast."""
    dtype = _common_dtype(x, y)
    if None in (_rank_in("x", x), _rank_in("y", y)):
        return spec_of((None,), dtype)
    return _broadcast_sizes(_sizes_in("x", x), _sizes_in("y", y)).astype(dtype)


broadcast_dynamic_shape.defvjp(lambda g, out, x, y: [None, None])


@composite(name="broadcastgradientargs", sized_by_values=True, example=_TWO_SHAPES)
def broadcast_gradient_args(x: Indices, y: Indices) -> Sequence[Value | Spec]:
    """For each of the shapes x and y, the axes that broadcasting them adds or repeats."""
    _common_dtype(x, y)
    if None in (_rank_in("x", x), _rank_in("y", y)):
        return [spec_of((None,), INT64)] * 2
    return _broadcast_axes.outputs(_sizes_in("x", x), _sizes_in("y", y))


# These two take the shapes as attributes, and so work them out in Python once they are known.


@composite(internal=True)
def _broadcast_sizes(x: Dynamic[Ints], y: Dynamic[Ints]) -> Value | Spec:
    if isinstance(x, Value) or isinstance(y, Value):
        return spec_of((max(length(x), length(y)),), INT64)
    return constant(_broadcast(x, y), INT64)


@composite(internal=True)
def _broadcast_axes(x: Dynamic[Ints], y: Dynamic[Ints]) -> Sequence[Value | Spec]:
    if isinstance(x, Value) or isinstance(y, Value):
        return [spec_of((None,), INT64)] * 2
    shape = _broadcast(x, y)
    aligned = [(None,) * (len(shape) - len(sizes)) + sizes for sizes in (x, y)]
    return [constant([k for k, n in enumerate(own) if n != shape[k]], INT64) for own in aligned]


def _broadcast(x: tuple[int, ...], y: tuple[int, ...]) -> list[int]:
    pairs = list(zip((1,) * (len(y) - len(x)) + x, (1,) * (len(x) - len(y)) + y, strict=True))
    if any(m != n and 1 not in (m, n) for m, n in pairs):
        raise InvalidArgumentError(
            f"x and y: expected shapes that broadcast together, got {list(x)} and {list(y)}"
        )
    return [n if m == 1 else m for m, n in pairs]


@composite(example={"args": {"axis": [1]}, "tensors": [[5, 3, 4]]})
def evaluate_reduction_shape(
    shape: Indices, axis: Dynamic[Axes] = (), *, keep_dims: Flag = False, old_format: Flag = False
) -> Value | Spec:
    """The shape that reducing a tensor of this shape would give. No axis means all of them.

    With `old_format`, axes of size 1 are kept so that there are at least two.
    """
    if (ndim := _rank_in("shape", shape)) is None:
        return spec_of((None,), INT64)
    check_axes(axis, (None,) * ndim)
    if length(axis) > ndim:
        raise mismatch(f"at most {ndim} axes", axis).within("axis")
    left = ndim if keep_dims else ndim - (length(axis) or ndim)
    count = max(left, 2 * old_format)
    if isinstance(axis, Value):
        return spec_of((count,), INT64)
    reduced = [k % ndim for k in axis] or range(ndim)
    # Index -1 picks the 1 that is put after the sizes.
    kept = [-1 if k in reduced else k for k in range(ndim) if keep_dims or k not in reduced]
    ones = [-1] * (count - left)
    picked = constant(ones + kept if 0 in reduced else kept + ones, INT64)
    return gather(concat([_sizes_in("shape", shape), 1]), picked)


def _common_dtype(x: Value, y: Value) -> DType:
    return promote(frozenset({x.dtype, y.dtype}), False)


def _rank_in(name: str, shape: Value) -> int | None:
    """The rank of the shape that a tensor holds."""
    if sum(n != 1 for n in shape.shape) > 1:
        check_ndim(name, shape, 1, 1)
    check_rank(shape.size)
    return None if None in shape.shape else shape.size


def _sizes_in(name: str, shape: Value) -> Value:
    return checked_below(name, reshaped(shape, [shape.size]), MAX_ELEMENTS + 1)


declare(
    "Shape",
    shape_of,
    aliases="shape",
    tensorflow="Shape",
    onnx="Shape",
    i_args="dtype",
    also_named={"dtype": "data_type"},
)
declare("ShapeN", shapes_of, aliases="shape_n", tensorflow="ShapeN")
declare("Size", size, tensorflow="Size", onnx="Size")
declare("SizeAt", size_at, also_named={"axis": "dimension"})
declare("Rank", rank, tensorflow="Rank")
declare("BroadcastDynamicShape", broadcast_dynamic_shape, tensorflow="BroadcastArgs")
declare(
    "BroadcastGradientArgs",
    broadcast_gradient_args,
    OpType.BROADCAST,
    0,
    aliases="BroadcastGradientArgs",
    tensorflow="BroadcastGradientArgs",
    differs="ND4J declares it but cannot run it.",
)
declare("ReductionShape", evaluate_reduction_shape)
