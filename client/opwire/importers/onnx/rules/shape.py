"""Rules for ONNX's ops that create, reshape, slice and pad tensors."""

from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, INT64
from opwire.core.spec import Array, describe
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.table import RULES, rule
from opwire.importers.shapes import (
    arange,
    as_arg,
    normalize_axis,
    per_axis_values,
    product,
    reshaped,
    size_at,
    size_vector,
    sizes,
)
from opwire.ir.rules import agree, length

_END = np.iinfo(INT64).max

RULES |= {
    "Concat": lambda *arrays, axis: ops.Concat(arrays, axis=axis),
    "Range": lambda *ends, **_: ops.Range(*map(as_arg, ends), dtype=ends[0].dtype),
    "Size": lambda x: ops.Size(x) if None in x.shape else np.array(x.size, INT64),
    "Tile": lambda x, repeats: ops.Tile(x, as_arg(repeats)),
    "Transpose": lambda x, perm=(): ops.Permute(x, perm),
    "ReverseSequence": lambda x, lengths, batch_axis, time_axis: ops.ReverseSequence(
        x, lengths, seq_dim=time_axis, batch_dim=batch_axis
    ),
}


@rule("Shape")
def shape_of(x: Variable, *, start: int = 0, end: int | None = None) -> RuleResult:
    if None not in x.shape[start:end]:
        return np.array(x.shape[start:end], INT64)
    return ops.Shape(x) if (start, end) == (0, None) else ops.Shape(x).result[start:end]


@rule("ConstantOfShape")
def constant_of_shape(shape: Variable, *, value: Array | None = None) -> RuleResult:
    element = np.zeros((), "float32") if value is None else value.ravel()[0, ...]
    return ops.BroadcastTo(element, as_arg(shape))


@rule("Expand")
def expand(x: Variable, shape: Variable) -> RuleResult:
    """x and `shape` broadcast both ways. The comparison never runs: only its shape is used."""
    (like,) = x.graph.add(ops.BroadcastTo(np.zeros((), x.dtype), as_arg(shape)))
    return ops.BroadcastAs(x, x == like)


@rule("Reshape")
def reshape(x: Variable, shape: Variable, *, allowzero: int = 0) -> RuleResult:
    """Without `allowzero`, a 0 in the shape means x's own size along that axis."""
    if allowzero or not (count := length(shape)):
        return ops.Reshape(x, as_arg(shape))
    if isinstance(as_arg(shape), np.ndarray):
        return reshaped(
            x, [n or size_at(x, k) for k, n in enumerate(as_arg(shape).ravel().tolist())]
        )
    own = ops.Pad(ops.Shape(x).result, [0, count - x.ndim]).result
    return ops.Reshape(x, ops.Select(shape, shape, own).result)


@rule("Flatten")
def flatten(x: Variable, *, axis: int) -> RuleResult:
    at, shape = axis if axis == x.ndim else normalize_axis(axis, x.ndim), sizes(x)
    return reshaped(x, [product(shape[:at]), product(shape[at:])])


@rule("Squeeze")
def squeeze(x: Variable, given: Variable | None = None, *, axes: Any = ()) -> RuleResult:
    if given is None:
        return ops.Squeeze(x, axis=axes)
    return ops.Squeeze(x, axis=as_arg(given)) if length(given) else x


@rule("Unsqueeze")
def unsqueeze(x: Variable, given: Variable | None = None, *, axes: Any = ()) -> RuleResult:
    axes = axes if given is None else as_arg(given)
    if not isinstance(axes, Variable):
        axes = np.ravel(axes).tolist()
        for axis in sorted(normalize_axis(axis, x.ndim + len(axes)) for axis in axes):
            x = ops.ExpandDims(x, axis).result
        return x
    positions = arange(x.graph, x.ndim + length(axes))
    is_old = (positions[:, None] == ops.Gather(positions, axes.reshape(-1)).result).sum(1) == 0
    rank_so_far = ops.CumSum(is_old.astype(INT64)).result
    one_then_sizes = ops.Pad(ops.Shape(x).result, [1, 0], pad_value=1).result
    return ops.Reshape(x, ops.Gather(one_then_sizes, rank_so_far * is_old).result)


@rule("Slice")
def slice_(
    x: Variable,
    starts: Variable,
    ends: Variable,
    axes: Variable | None = None,
    steps: Variable | None = None,
) -> RuleResult:
    _check_lists(min(length(starts), x.ndim), starts=starts, ends=ends, axes=axes, steps=steps)
    strides = [1] * x.ndim if steps is None else per_axis_values(x, axes, steps, 1)
    begin, end = per_axis_values(x, axes, starts, 0), per_axis_values(x, axes, ends, _END)
    if not (_is_at_least(strides, 0) or _is_at_least(begin, -1)):
        # Going backwards from before the start, ONNX takes the first element, and NumPy none.
        lowest = size_vector([-size for size in sizes(x)])
        is_known = isinstance(begin, np.ndarray) and isinstance(lowest, np.ndarray)
        begin = np.maximum(begin, lowest) if is_known else ops.Maximum(begin, lowest).result
    return ops.StridedSlice(x, begin, end, strides)


def _check_lists(count: int, **lists: Variable | None) -> None:
    for name, given in lists.items():
        if given is not None and (given.dtype.kind != "i" or not agree(given.shape, (count,))):
            raise UnsupportedError(f"{name}: expected {count} integers, got {describe(given)}")


def _is_at_least(values: Any, least: int) -> bool:
    return not isinstance(values, Variable) and min(values, default=least) >= least


@rule("Split")
def split(
    x: Variable,
    given: Variable | None = None,
    *,
    axis: int,
    outputs: int,
    split: Any = None,
    num_outputs: int | None = None,
) -> RuleResult:
    if given is not None or split is not None:
        return ops.SplitV(x, split if given is None else as_arg(given), axis=axis)
    if num_outputs is None:
        return ops.Split(x, outputs, axis=axis)
    if num_outputs != outputs:
        raise UnsupportedError(f"num_outputs is {num_outputs}, but it has {outputs}")
    whole = size_at(x, axis)
    part = (whole + outputs - 1) // outputs
    return ops.SplitV(
        x, size_vector([part] * (outputs - 1) + [whole - part * (outputs - 1)]), axis=axis
    )


@rule("Pad")
def pad(
    x: Variable,
    pads: Variable,
    value: Variable | None = None,
    axes: Variable | None = None,
    *,
    mode: Any,
) -> RuleResult:
    half = min(length(pads) // 2, x.ndim)
    _check_lists(2 * half, pads=pads)
    _check_lists(half, axes=axes)
    sides = [
        per_axis_values(x, axes, side, 0) for side in (as_arg(pads)[:half], as_arg(pads)[half:])
    ]
    is_known = all(isinstance(side, np.ndarray) for side in sides)
    pairs: Any = np.stack(sides, 1) if is_known else ops.Stack(sides, axis=1).result
    filler: Any = 0 if value is None or not value.size else as_arg(value)
    if getattr(filler, "dtype", None) == BOOL:
        filler = filler.astype(INT64)
    if mode != "constant" or (is_known and (pairs >= 0).all()):
        return ops.Pad(x, pairs, mode=mode, pad_value=filler)
    # Negative pads crop. They come last, since they may remove the other side's padding.
    margins = pairs * (pairs > 0)
    return ops.Pad(ops.Pad(x, margins, pad_value=filler).result, pairs - margins)


def _diagonal_offsets(x: Variable) -> Variable:
    """For each element of a matrix, its column minus its row."""
    return arange(x.graph, size_at(x, -1)) - arange(x.graph, size_at(x, -2), 1)


@rule("Trilu")
def triangle(x: Variable, k: Variable | None = None, *, upper: int) -> RuleResult:
    offsets, edge = _diagonal_offsets(x), 0 if k is None else k.reshape(())
    return ops.Select(offsets >= edge if upper else offsets <= edge, x, np.zeros((), x.dtype))


@rule("EyeLike")
def eye_like(x: Variable, *, k: int, dtype: int | None = None) -> RuleResult:
    return (_diagonal_offsets(x) == k).astype(x.dtype if dtype is None else dtype_of(dtype))
