"""Applying updates to the slices that indices name. A negative index counts from the end.

ND4J's flags `lock` and `check_indices` change nothing: updates never race, and indices are checked.
"""

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import INT64, float_limits
from opwire.core.errors import mismatch
from opwire.ir import COMPLEX, Definition, Shape, Value, composite
from opwire.ir.params import Dynamic, Flag, Indices, Ints, Numbers, Values
from opwire.ir.rules import agree, check_ndim, match_shape
from opwire.primitives.comparison import isfinite, where
from opwire.primitives.creation import arange, requested_shape
from opwire.primitives.indexing import Combine, gather, gather_nd, row_count, scatter
from opwire.primitives.joining import concat, concat_bp
from opwire.primitives.scaling import product
from opwire.primitives.scan import cumsum
from opwire.primitives.segment import unsorted_segment_prod_bp, where_extreme
from opwire.primitives.shape import ones_like, reshape_as, zeros_like

_AT_ROWS = {"tensors": [[10, 20, 30], [2, 0, 2], [1, 2, 5]]}
_AT_COORDINATES = {"tensors": [[[1, 2], [3, 4]], [[1, 0], [0, 1]], [10, 20]]}


def check_slices(ref: Value, indices: Value, updates: Value) -> None:
    """The indices may also be one of ND4J's vectors, [1, n] or [n, 1], for n rows of updates."""
    check_ndim("ref", ref, 1)
    is_vector = updates.ndim and indices.shape in ((1, updates.shape[0]), (updates.shape[0], 1))
    if not (is_vector and agree(updates.shape[1:], ref.shape[1:])):
        match_shape("updates", updates, (*indices.shape, *ref.shape[1:]), "the slices")


def _check_coordinates(shape: Shape, indices: Value, updates: Value) -> None:
    check_ndim("indices", indices, 1)
    *each, depth = indices.shape
    if depth is None:
        depth = min(max(len(each) + len(shape) - updates.ndim, 0), len(shape))
    if depth > len(shape):
        raise mismatch(f"a last axis of at most {len(shape)}", indices).within("indices")
    match_shape("updates", updates, (*each, *shape[depth:]), "the slices")


def _scatter_op(suffix: str, combine: Combine, doc: str) -> Definition:
    """Each index names a row of ref. In an `nd` op, the indices' last axis holds coordinates."""
    name, coordinates = f"scatter_{suffix}", suffix.startswith("nd_")

    def formula(
        ref: Numbers,
        indices: Indices,
        updates: Numbers,
        *,
        lock: Flag = False,
        check_indices: Flag = False,
    ) -> Value:
        if coordinates:
            _check_coordinates(ref.shape, indices, updates)
        else:
            check_slices(ref, indices, updates)
        axis = None if coordinates else 0
        return scatter(indices, updates, ref, shape=ref.shape, axis=axis, combine=combine)

    if combine == "assign":  # It does no arithmetic, so it takes bools too.
        formula.__annotations__ |= {"ref": Values, "updates": Values}
    example = _AT_COORDINATES if coordinates else _AT_ROWS
    traits = COMPLEX if combine in ("add", "subtract", "assign") else {}
    op = composite(
        formula, name=name, doc=doc, widens=combine != "assign", example=example, **traits
    )

    @op.defvjp
    def _(g: Value, out: Value, ref: Value, indices: Value, updates: Value, **flags: bool) -> Grads:
        def targets(x: Value) -> Value:
            """For each update, the slice of x that it goes to."""
            return gather_nd(x, indices) if coordinates else reshape_as(gather(x, indices), updates)

        match combine:
            case "add":
                return [g, None, targets(g)]
            case "subtract":
                return [g, None, -targets(g)]
            case "multiply":
                return _product_gradients(g, ref, indices, updates)
            case "divide":
                # The result times g equals ref times its gradient. Use whichever pair is in range.
                of_ref, result = op(g, indices, updates), targets(out)
                fits = (abs(result) >= float(float_limits(result.dtype).tiny)) & isfinite(result)
                first = where(fits, result, targets(ref))
                second = where(fits, targets(g), targets(of_ref))
                return [of_ref, None, product(-1, first, second, over=[updates])]
            case "maximum" | "minimum":
                of_updates = where_extreme(updates, targets(out), targets(g))
                return [where_extreme(ref, out, g), None, of_updates]
            case "assign":
                # Numbering the updates' elements, and writing those, shows which of them remain.
                numbers = cumsum(ones_like(updates, INT64))
                written = op(zeros_like(ref, INT64), indices, numbers)
                of_updates = where(targets(written) == numbers, targets(g), 0)
                return [where(written, 0, g), None, of_updates]

    return op


def _product_gradients(g: Value, ref: Value, indices: Value, updates: Value) -> Grads:
    """Each row of ref is one more factor of its segment, so no partial product has to fit."""
    ids, count = indices.astype(INT64), row_count(ref)
    ids = where(ids < 0, ids + count, ids).reshape(-1)
    rows = reshape_as(updates, gather(ref, ids))
    factors, ids = concat([rows, ref], axis=0), concat([ids, arange(0, count, dtype=INT64)], axis=0)
    of_factors = unsorted_segment_prod_bp(factors, ids, g, count)
    of_rows, of_ref = concat_bp.outputs([rows, ref], of_factors, axis=0)
    return [of_ref, None, reshape_as(of_rows, updates)]


_EACH_SLICE = "ref, with the slice that each index names {}.".format
_EACH_UPDATE = "ref, with each update {}.".format
_TIES, _LAST = "\n\nEach tie gets all of the gradient.", " The last write wins."

scatter_add = _scatter_op("add", "add", _EACH_UPDATE("added to the slice that its index names"))
scatter_sub = _scatter_op(
    "sub", "subtract", _EACH_UPDATE("subtracted from the slice that its index names")
)
scatter_mul = _scatter_op("mul", "multiply", _EACH_SLICE("multiplied by its update"))
scatter_div = _scatter_op("div", "divide", _EACH_SLICE("divided by its update. Integers truncate"))
scatter_max = _scatter_op("max", "maximum", _EACH_SLICE("raised to its update") + _TIES)
scatter_min = _scatter_op("min", "minimum", _EACH_SLICE("lowered to its update") + _TIES)
scatter_upd = _scatter_op("upd", "assign", _EACH_SLICE("replaced by its update") + _LAST)
scatter_nd_add = _scatter_op("nd_add", "add", _EACH_UPDATE("added at its coordinates"))
scatter_nd_sub = _scatter_op("nd_sub", "subtract", _EACH_UPDATE("subtracted at its coordinates"))
scatter_nd_update = _scatter_op(
    "nd_update", "assign", _EACH_UPDATE("written at its coordinates") + _LAST
)


@composite(**COMPLEX, example={"args": {"shape": [2, 2]}, "tensors": [[[1, 0], [0, 1]], [10, 20]]})
def scatter_nd(
    indices: Indices,
    updates: Numbers,
    shape: Dynamic[Ints],
    *,
    lock: Flag = False,
    check_indices: Flag = False,
) -> Value:
    """Zeros of a shape, with each update added at its coordinates."""
    sizes = requested_shape(shape)
    _check_coordinates(sizes, indices, updates)
    return scatter(indices, updates, shape=sizes, axis=None)


scatter_nd.defvjp(lambda g, out, indices, updates, **attrs: [None, gather_nd(g, indices)])
