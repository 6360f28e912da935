# mypy: ignore-errors
# ruff: noqa
"""Margins around a tensor."""

from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, Literal, TypeAlias

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL
from opwire.core.errors import InvalidArgumentError, excerpt
from opwire.core.spec import Opaque, Shape, Spec, describe, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    Floats,
    IArg,
    Pairs,
    Scalar,
    ShapeOnly,
    TArg,
    Values,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.create import element

Padding: TypeAlias = Annotated[IArg[Pairs], AlsoTensor(1), AlsoNamed("paddings")]
Margins: TypeAlias = list[tuple[int, int]]


def margins(name: str, pairs: Pairs, count: int) -> Margins | None:
    """What goes before and after along each of `count` axes, or None while that is unknown."""
    flat: Any = pairs
    if isinstance(flat, Opaque):
        if None in flat.shape or flat.size == 2 * count:
            return None
    elif len(flat) == 2 * count:
        return list(zip(flat[::2], flat[1::2], strict=True))
    got = describe(flat) if isinstance(flat, Opaque) else excerpt(list(flat))
    raise InvalidArgumentError(f"{name}: expected a pair for each of {count} axes, got {got}")


class Padded(Op):
    x: Values
    mode: IArg[Literal["constant", "reflect", "symmetric", "edge", "wrap"]] = field(
        default="constant", kw_only=True
    )

    def _padded(self, padding: Pairs) -> Shape:
        if (pairs := margins("padding", padding, self.x.ndim)) is None:
            return (None,) * self.x.ndim
        shape: list[int | None] = []
        for size, pair in zip(self.x.shape, pairs, strict=True):
            shape.append(None if size is None else size + sum(pair))
            least = int(self.mode != "constant" and max(pair) > 0)
            if size is not None and size + sum(min(n, 0) for n in pair) < least:
                left = (
                    f"something to repeat in mode {self.mode!r}" if least else "a size of 0 or more"
                )
                raise InvalidArgumentError(
                    f"padding: expected a pair that leaves {left}, "
                    f"got {list(pair)} for an axis of size {size}"
                )
        return tuple(shape)


class Pad(Padded, name="pad"):
    """x with a margin before and after along each axis. A negative one crops x first.

    The modes are NumPy's: "reflect" leaves the edge out of the mirror image, and "symmetric"
    repeats it.
    """

    padding: Padding = ()
    pad_value: Annotated[TArg[Scalar], AlsoTensor(2)] = field(default=0, kw_only=True)

    tensorflow_names = ("Pad", "PadV2")
    onnx_names = ("Pad",)
    differs = 'For ONNX it adds "edge" and "wrap", and mirrors again past the far edge of x.'
    example = {"args": {"padding": [[2, 1]], "mode": "reflect"}, "tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        self.kernel_args()
        return spec_of(self._padded(self.padding), self.x.dtype)

    def kernel_args(self) -> dict[str, Any]:
        value = self.pad_value if self.mode == "constant" else 0
        return {
            "margins": margins("padding", self.padding, self.x.ndim),
            "mode": self.mode,
            "value": element("pad_value", value, self.x.dtype),
        }

    def vjp(self, g: Variable) -> Grads:
        return PadBp(self.x, g, self.padding, mode=self.mode).results

    def scalar_vjp(self, g: Variable) -> Mapping[str, Variable]:
        from_x = Pad(ops.OnesLike(self.x, dtype=BOOL).result, self.padding, mode=self.mode).result
        return {"pad_value": ops.Select(from_x, 0, g).result}


class PadBp(Padded, name="pad_bp"):
    """Gradient of Pad."""

    x: Annotated[Floats, ShapeOnly()]
    gradient: Floats
    padding: Padding = ()

    example = {"args": {"padding": [[1, 0]], "mode": "edge"}, "tensors": [[0, 0], [1, 2, 3]]}

    def infer(self) -> Spec:
        match_shape("gradient", self.gradient, self._padded(self.padding), "what was padded")
        return spec_of(self.x.shape, self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"margins": margins("padding", self.padding, self.x.ndim), "mode": self.mode}

    def vjp(self, g: Variable) -> Grads:
        return [0, Pad(g, **self.args).result]


class MirrorPad(Expansion, name="mirror_pad"):
    """Pad with a mirror image. A scalar counts as a vector of one."""

    x: Values
    mode: IArg[Literal["reflect", "symmetric"]] = field(default="reflect", kw_only=True)
    padding: Padding

    widens = False
    tensorflow_names = ("MirrorPad",)
    differs = "As Pad does, it mirrors again past the far edge of x."
    example = {"args": {"padding": [[2, 1]]}, "tensors": [[1, 2, 3]]}

    def expand(self, x: Variable) -> Results:
        return Pad(x if x.ndim else x.reshape(1), **self.args).results
