"""Rules for the forms that ONNX's ops had before opset 11. Most ops need none."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto

from opwire import ops
from opwire.core.dtypes import INT64
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.builder import variables_of
from opwire.importers.onnx.rules.table import RULES, choice
from opwire.importers.shapes import normalize_axis, per_axis_values, reshaped, sizes

OBSOLETE = frozenset({"consumed_inputs", "output_sequence"})
"""Attributes that never changed a result."""


def _ints(x: Variable, values: Any) -> Variable:
    return x.graph.lift(np.array(values, INT64))


def _from_axis(y: Variable, x: Variable, axis: int) -> Variable:
    """y, shaped so that its first axis meets this axis of x."""
    trailing = x.ndim - normalize_axis(axis, x.ndim) - y.ndim
    return y[(..., *[None] * trailing)] if y.ndim and trailing > 0 else y


def _binary(
    name: str, x: Variable, y: Variable, *, broadcast: int, axis: int | None = None
) -> RuleResult:
    return RULES[name](x, _from_axis(y, x, axis) if broadcast and axis is not None else y)


def _batch_norm(x: Variable, *stored: Variable, spatial: int, **attrs: Any) -> RuleResult:
    """Without `spatial`, each position has its own statistics."""
    normalize = partial(RULES["BatchNormalization"], epsilon=attrs["epsilon"], momentum=0)
    if spatial or stored[0].ndim < 2:
        return normalize(x, *stored)
    rows = reshaped(x, [sizes(x)[0], -1])
    (y,) = variables_of(normalize(rows, *[v.reshape(-1) for v in stored]), x.graph)
    return ops.Reshapeas(y, x)


def _clip(x: Variable, **bounds: float) -> RuleResult:
    low, high = (bounds.get(name) for name in ("min", "max"))
    with np.errstate(over="ignore"):
        ends = [n if n is None else x.graph.lift(np.array(n).astype(x.dtype)) for n in (low, high)]
    return RULES["Clip"](x, *ends)


def _dropout(x: Variable, *, is_test: int = 1, ratio: float = 0.5, **_: Any) -> RuleResult:
    """Before opset 7, a model says whether it trains. Its mask has the dtype of x."""
    if is_test:
        return x, ops.OnesLike(x)
    both: Any = RULES["Dropout"](x, *map(x.graph.lift, (np.array(ratio), np.array(True))))
    return both[0], both[1].astype(x.dtype)


def _pad(x: Variable, *, mode: str, value: float, **pads: list[int]) -> RuleResult:
    (widths,) = pads.values()  # The first opset calls them paddings.
    return RULES["Pad"](x, _ints(x, widths), x.graph.lift(np.array(value)), mode=mode)


def _prelu(x: Variable, slope: Variable) -> RuleResult:
    is_by_channel = slope.ndim == 1 < x.ndim
    return ops.Select(x < 0, x * (_from_axis(slope, x, 1) if is_by_channel else slope), x)


def _slice(x: Variable, *, starts: list[int], ends: list[int], axes: Any = None) -> RuleResult:
    return RULES["Slice"](x, _ints(x, starts), _ints(x, ends), axes and _ints(x, axes))


def _split(x: Variable, given: Variable | None = None, *, outputs: int, **attrs: Any) -> RuleResult:
    return RULES["Split"](x, given, outputs=outputs, **attrs)


def _tile(x: Variable, count: Variable, axis: Variable) -> RuleResult:
    count, axis = (v.reshape(1).astype(INT64) for v in (count, axis))
    return ops.Tile(x, per_axis_values(x, axis, count, 1))


def _cast(x: Variable, *, to: str) -> RuleResult:
    return RULES["Cast"](x, to=choice("to", to, **dict(TensorProto.DataType.items())))


_BINARY = ["Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"]

LEGACY_RULES: dict[str, tuple[int, Callable[..., RuleResult]]] = {
    **{name: (7, partial(_binary, name)) for name in _BINARY},
    "BatchNormalization": (9, _batch_norm),
    "Cast": (6, _cast),
    "Clip": (11, _clip),
    "Concat": (4, lambda *arrays, axis=1: ops.Concat(arrays, axis=axis)),
    "Dropout": (10, _dropout),
    "Gemm": (7, lambda *inputs, broadcast, **attrs: RULES["Gemm"](*inputs, **attrs)),
    "Pad": (11, _pad),
    "PRelu": (7, _prelu),
    "Reshape": (5, lambda x, shape=(): RULES["Reshape"](x, _ints(x, shape))),
    "Slice": (10, _slice),
    "Split": (2, _split),
    "Tile": (6, _tile),
    "TopK": (10, lambda x, k, **attrs: RULES["TopK"](x, _ints(x, [k]), **attrs)),
}
"""Each with the opset from which the op's usual rule serves."""
