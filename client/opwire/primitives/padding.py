"""Margins around a tensor."""

from typing import Any, Literal, TypeAlias

from opwire.core.dtypes import BOOL
from opwire.core.errors import InvalidArgumentError, excerpt
from opwire.core.spec import Shape, describe, spec_of
from opwire.ir import COMPLEX, KernelCall, Value, primitive
from opwire.ir.params import Dynamic, Floats, Pairs, Scalar, ShapeOnly, Values
from opwire.ir.rules import match_shape
from opwire.primitives.comparison import where
from opwire.primitives.creation import element
from opwire.primitives.shape import ones_like

Mode: TypeAlias = Literal["constant", "reflect", "symmetric", "edge", "wrap"]
Margins: TypeAlias = list[tuple[int, int]]


@primitive(
    widens=False,
    **COMPLEX,
    example={"args": {"padding": [[2, 1]], "mode": "reflect"}, "tensors": [[1, 2, 3]]},
)
def pad(
    x: Values,
    padding: Dynamic[Pairs] = (),
    *,
    mode: Mode = "constant",
    pad_value: Dynamic[Scalar] = 0,
) -> KernelCall:
    """x with a margin before and after along each axis. A negative one crops x first.

    The modes are NumPy's: "reflect" leaves the edge out of the mirror image, and "symmetric"
    repeats it.
    """
    margins = margins_of("padding", padding, x.ndim)
    value = element("pad_value", pad_value if mode == "constant" else 0, x.dtype)
    spec = spec_of(_padded(x.shape, margins, mode), x.dtype)
    return KernelCall(spec, margins=margins, mode=mode, value=value)


@primitive(example={"args": {"padding": [[1, 0]], "mode": "edge"}, "tensors": [[0, 0], [1, 2, 3]]})
def pad_bp(
    x: ShapeOnly[Floats], gradient: Floats, padding: Dynamic[Pairs] = (), *, mode: Mode = "constant"
) -> KernelCall:
    """Gradient of Pad."""
    margins = margins_of("padding", padding, x.ndim)
    match_shape("gradient", gradient, _padded(x.shape, margins, mode), "what was padded")
    return KernelCall(x.spec, margins=margins, mode=mode)


pad.defvjp(lambda g, out, x, padding, mode, pad_value: pad_bp(x, g, padding, mode=mode))
pad_bp.defvjp(lambda g, out, x, gradient, **attrs: [0, pad(g, **attrs)])


@pad.defvjp_attrs
def _(g: Value, out: Value, x: Value, *, pad_value: Value, **attrs: Any) -> dict[str, Value]:
    is_from_x = pad(ones_like(x, BOOL), **attrs)
    return {"pad_value": where(is_from_x, 0, g)}


def margins_of(name: str, pairs: Dynamic[Pairs], count: int) -> Margins | None:
    """What goes before and after along each of `count` axes, or None while that is unknown."""
    if isinstance(pairs, Value):
        if None in pairs.shape or pairs.size == 2 * count:
            return None
    elif len(pairs) == 2 * count:
        return list(zip(pairs[::2], pairs[1::2], strict=True))
    got = describe(pairs) if isinstance(pairs, Value) else excerpt(list(pairs))
    raise InvalidArgumentError(f"{name}: expected a pair for each of {count} axes, got {got}")


def _padded(shape: Shape, margins: Margins | None, mode: Mode) -> Shape:
    if margins is None:
        return (None,) * len(shape)
    padded: list[int | None] = []
    for size, pair in zip(shape, margins, strict=True):
        padded.append(None if size is None else size + sum(pair))
        least = int(mode != "constant" and max(pair) > 0)
        if size is not None and size + sum(min(n, 0) for n in pair) < least:
            left = f"something to repeat in mode {mode!r}" if least else "a size of 0 or more"
            raise InvalidArgumentError(
                f"padding: expected a pair that leaves {left}, "
                f"got {list(pair)} for an axis of size {size}"
            )
    return tuple(padded)
