"""Margins around an array."""

from typing import Any, get_args

import numpy as np

from opwire.core.errors import mismatch
from opwire.functions.arguments import as_value, sizes
from opwire.functions.manipulation import broadcast_to
from opwire.ir import Value
from opwire.primitives import padding
from opwire.primitives.joining import concat
from opwire.primitives.shape import with_size

__all__ = ["pad"]

_MODES = get_args(padding.Mode)


def pad(
    x: Value, /, pad_width: object, mode: str = "constant", *, constant_values: Any = 0
) -> Value:
    """x with margins. Widths and constants are one for all, a pair, or a pair for each axis."""
    if mode not in _MODES:
        raise mismatch(f"one of {', '.join(_MODES)}", mode).within("mode")
    widths = np.broadcast_to(np.asarray(pad_width), (x.ndim, 2))
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise mismatch("integers that are not negative", pad_width).within("pad_width")
    if mode != "constant":
        return padding.pad(x, widths.ravel().tolist(), mode=mode)
    if isinstance(constant_values, int | float) and x.dtype.kind != "c":
        value = np.array(constant_values, x.dtype).item()
        return padding.pad(x, widths.ravel().tolist(), pad_value=value * 1)
    values = broadcast_to(as_value(constant_values).astype(x.dtype), (x.ndim, 2))
    for axis, pair in enumerate(widths.tolist()):
        shapes: Any = [with_size(sizes(x), axis, width) for width in pair]
        before, after = map(broadcast_to, values[axis], shapes)
        x = concat([before, x, after], axis) if any(pair) else x
    return x
