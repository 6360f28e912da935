"""Sorting, and ops that pick elements by their place in sorted order."""

from typing import Any, Literal

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import mismatch
from opwire.ir import COMPLEX, Definition, KernelCall, Spec, Value, primitive, spec_of
from opwire.ir.params import Axes, Axis, Count, Dynamic, Flag, Indices, Numbers, Values
from opwire.ir.rules import check_ndim, dimension, match_shape, position
from opwire.primitives.axes import check_not_empty
from opwire.primitives.indexing import gather_bp
from opwire.primitives.reduction import reduce_max_bp, reduce_sum_bp
from opwire.primitives.scan import cumsum
from opwire.primitives.shape import ones_like, permuted, reshape_as


@primitive(**COMPLEX, example={"tensors": [[3, "NaN", 1]]})
def sort(x: Values, *, axis: Axis = -1) -> KernelCall:
    """x in ascending order along an axis, with NaN last. Zeros of either sign keep their order."""
    return KernelCall(x.spec, axis=position(axis, x.shape))


@primitive(**COMPLEX, example={"tensors": [[3, 1, 3]]})
def argsort(x: Values, *, axis: Axis = -1) -> KernelCall:
    """The indices that sort x along an axis. Equal elements keep their order, and NaN is last."""
    return KernelCall(spec_of(x.shape, INT64), axis=position(axis, x.shape))


@sort.defvjp
def _(g: Value, out: Value, x: Value, *, axis: int) -> Value:
    order = [k for k in range(x.ndim) if k != axis % x.ndim] + [axis % x.ndim]
    rows = permuted(x, order)
    gradient = _to_places(permuted(g, order), argsort(rows), rows)
    return permuted(gradient, map(order.index, range(x.ndim)))


def _to_places(g: Value, places: Value, x: Value) -> Value:
    """The gradient of x, given that of the elements at these places along its last axis."""
    row_starts = cumsum(ones_like(x, INT64), exclusive=True)[..., :1]
    return reshape_as(gather_bp(x.reshape(-1), row_starts + places, g), x)


@primitive(**COMPLEX, example={"tensors": [[1, 3, 5], [3, 4]]})
def searchsorted(x: Values, values: Values, *, side: Literal["left", "right"] = "left") -> Spec:
    """For each value, how many of the sorted vector x are less, or on the right, no greater."""
    check_ndim("x", x, 1, 1)
    return spec_of(values.shape, INT64)


def _check_at_most(name: str, count: Dynamic[Count], most: int | None) -> None:
    if isinstance(count, int) and most is not None and count > most:
        raise mismatch(f"at most {most} for the last axis of x", count).within(name)


def _first_k(name: str, doc: str, *, largest: bool) -> Definition:
    example = {"args": {"k": 2}, "tensors": [[1, 5, 3, 4]]}

    @primitive(name=name, kernel="top_k", doc=doc, example=example)
    def op(x: Numbers, k: Dynamic[Count] = 1, *, sorted: Flag = True) -> KernelCall:
        check_ndim("x", x, 1)
        _check_at_most("k", k, x.shape[-1])
        shape = (*x.shape[:-1], dimension(k))
        outputs = [spec_of(shape, x.dtype), spec_of(shape, INT64)]
        return KernelCall(outputs, k=k, sorted=sorted, largest=largest)

    @op.defvjp
    def _(g: tuple[Value, None], out: tuple[Value, Value], x: Value, **attrs: Any) -> Value:
        return _to_places(g[0], out[1], x)

    return op


top_k = _first_k(
    "top_k",
    "The k largest values along the last axis, and their indices. NaN counts as the largest.\n\n"
    "They come largest first, or without `sorted` in their order in x. Of equal values, the first\n"
    "ones are taken.",
    largest=True,
)
bottom_k = _first_k(
    "bottom_k",
    "TopK for the k smallest values, smallest first. NaN still counts as the largest.",
    largest=False,
)


@primitive(example={"args": {"k": 1}, "tensors": [[[0.1, 0.9], [0.8, 0.2]], [1, 1]]})
def in_top_k(predictions: Numbers, targets: Indices, k: Dynamic[Count]) -> Spec:
    """For each row of predictions, whether fewer than k exceed the one that its target names.

    A row that holds NaN gives false.
    """
    check_ndim("predictions", predictions, 2, 2)
    shape = match_shape("targets", targets, predictions.shape[:1], "a column of predictions")
    return spec_of(shape, BOOL)


@primitive(example={"args": {"n": 1}, "tensors": [[7, 1, 5, 3]]})
def nth_element(x: Numbers, n: Dynamic[Count], *, reverse: Flag = False) -> Spec:
    """The value at index n of the sorted last axis, or with `reverse` at n from the largest."""
    check_ndim("x", x, 1)
    check_not_empty(x, (-1,))
    width = x.shape[-1]
    _check_at_most("n", n, width and width - 1)
    return spec_of(x.shape[:-1], x.dtype)


def to_first_equal(g: Value, picked: Value, x: Value, axis: Axes = (-1,), **attrs: Any) -> Grads:
    """The gradient rule of an op that picks one element along some axes."""
    is_equal = x == reduce_sum_bp(x, picked, axis=axis)
    return [reduce_max_bp(is_equal.astype(g.dtype), g, axis=axis)]


nth_element.defvjp(to_first_equal)
