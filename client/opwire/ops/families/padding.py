"""Margins around a tensor."""

from typing import Any, Literal

from opwire.ir import COMPLEX, Value, composite
from opwire.ir.params import Dynamic, Pairs, Values
from opwire.ops.api import declare
from opwire.primitives.padding import pad, pad_bp


@composite(widens=False, **COMPLEX, example={"args": {"padding": [[2, 1]]}, "tensors": [[1, 2, 3]]})
def mirror_pad(
    x: Values, padding: Dynamic[Pairs], *, mode: Literal["reflect", "symmetric"] = "reflect"
) -> Value:
    """Pad with a mirror image. A scalar counts as a vector of one."""
    return pad(x if x.ndim else x.reshape(1), padding, mode=mode)


_LISTS: dict[str, Any] = {"i_args": "mode", "also_named": {"padding": "paddings"}}

declare(
    "Pad",
    pad,
    tensorflow="Pad PadV2",
    onnx="Pad",
    differs='For ONNX it adds "edge" and "wrap", and mirrors again past the far edge of x.',
    **_LISTS,
)
declare("PadBp", pad_bp, tensors="x padding gradient", **_LISTS)
declare(
    "MirrorPad",
    mirror_pad,
    tensorflow="MirrorPad",
    differs="As Pad does, it mirrors again past the far edge of x.",
    **_LISTS,
)
