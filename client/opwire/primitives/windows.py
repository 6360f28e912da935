"""Where the windows of a convolution or a pool lie. Images are [batch, *spatial, channels]."""

from typing import Any, Literal, NamedTuple, TypeAlias, cast

from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import Shape, Value
from opwire.ir.operators import S
from opwire.ir.rules import check_ndim
from opwire.primitives.padding import margins_of
from opwire.primitives.shape import permute

PaddingMode: TypeAlias = Literal["explicit", "same", "causal", "same_lower", "ceil"]

_MAX_LENGTH = 2**40
"""Of a window, a stride or a margin. Kernels compute positions in 64 bits."""


class Slide(NamedTuple):
    """The windows along one axis. A size is None while it is unknown."""

    taps: int | None
    stride: int
    dilation: int
    before: int
    after: int
    mode: PaddingMode

    @property
    def span(self) -> int:
        return ((self.taps or 1) - 1) * self.dilation + 1

    def margins(self, size: int) -> tuple[int, int]:
        if self.mode in ("explicit", "ceil"):
            return self.before, self.after
        if self.mode == "causal":
            return self.span - 1, 0
        total = max(self.span - 1 - (size - 1) % self.stride, 0)
        before = (total + (self.mode == "same_lower")) // 2
        return before, total - before

    def windows(self, size: int | None) -> int | None:
        """How many windows an axis of this size has."""
        if size is None or self.taps is None:
            return None
        if self.mode not in ("explicit", "ceil"):
            return -(-size // self.stride)
        padded = size + self.before + self.after
        count = (padded - self.span) // self.stride + 1
        if self.mode == "ceil":  # As in PyTorch, the last window may not start past the data.
            count += (padded - self.span) % self.stride > 0
            count -= count > 0 and (count - 1) * self.stride >= size + self.before
        if count < 0 or padded < 0:
            raise InvalidArgumentError(
                f"expected an axis that holds a window of {self.span}, got {padded} with padding"
            )
        return count

    def size(self, windows: int | None) -> int | None:
        """The usual size of an axis that has so many windows."""
        if windows is None or self.taps is None:
            return None
        if self.mode not in ("explicit", "ceil"):
            return windows * self.stride
        spanned = (windows - 1) * self.stride + self.span
        if (size := spanned - self.before - self.after) < 0:
            raise mismatch(f"at most {spanned} in all", [self.before, self.after]).within("padding")
        return size


def slides_of(
    window: Shape,
    strides: tuple[int, ...],
    dilations: tuple[int, ...],
    padding: tuple[int, ...],
    padding_mode: PaddingMode,
) -> list[Slide]:
    """Checks an op's args. An empty list stands for its default along every axis."""
    rank = len(window)
    margins = margins_of("padding", padding or (0, 0) * rank, rank) or []
    if max(map(abs, padding), default=0) > _MAX_LENGTH:
        raise mismatch("margins of at most 2^40", list(padding)).within("padding")
    steps = _per_axis("strides", strides, rank), _per_axis("dilations", dilations, rank)
    slides = [
        Slide(taps, stride, dilation, *pair, padding_mode)
        for taps, stride, dilation, pair in zip(window, *steps, margins, strict=True)
    ]
    if any(s.taps is not None and not (s.taps > 0 and s.span <= _MAX_LENGTH) for s in slides):
        raise mismatch("a window that spans 1 to 2^40 along each axis", list(window))
    return slides


def slides_over(x: Value, window: tuple[int, ...], *args: Any, **named: Any) -> list[Slide]:
    """`slides_of`, for an op that is given its window as an arg."""
    if len(window) != (rank := len(spatial(x))):
        raise mismatch(f"a size for each of {rank} axes", list(window)).within("window")
    return slides_of(window, *args, **named)


def _per_axis(name: str, steps: tuple[int, ...], rank: int) -> tuple[int, ...]:
    if len(steps) not in (0, rank) or not all(1 <= step <= _MAX_LENGTH for step in steps):
        raise mismatch(f"{rank} numbers from 1 to 2^40", list(steps)).within(name)
    return steps or (1,) * rank


def spatial(x: Value) -> Shape:
    check_ndim("x", x, 3)
    return x.shape[1:-1]


def window_counts(slides: list[Slide], sizes: Shape) -> Shape:
    return tuple([slide.windows(size) for slide, size in zip(slides, sizes, strict=True)])


def kernel_args(slides: list[Slide], sizes: Shape) -> dict[str, Any]:
    """What a kernel is told of the windows over axes of these sizes."""
    return {
        "strides": tuple([slide.stride for slide in slides]),
        "dilations": tuple([slide.dilation for slide in slides]),
        "margins": tuple([s.margins(size or 0) for s, size in zip(slides, sizes, strict=True)]),
    }


def channels_last(x: S) -> S:
    """A view of [batch, channels, *spatial] as [batch, *spatial, channels]."""
    check_ndim("x", x, 3)
    return _permuted(x, [0, *range(2, x.ndim), 1])


def channels_first(x: S) -> S:
    return _permuted(x, [0, x.ndim - 1, *range(1, x.ndim - 1)])


def _permuted(x: S, order: list[int]) -> S:
    return cast(S, permute(x, order))
