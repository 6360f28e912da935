"""Convolution as matrix products: a tile of windows at a time is gathered into rows (im2col).

Images are [batch, *spatial, channels] and weights are [out, in / groups, *window]. Along an axis,
tap t of window i lies at `i * stride + t * dilation - before`, where `before` is the first of that
axis's `margins`. It reads 0 outside the image. `shape` is the result's.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.portable.matmul import matmul
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, KernelTable, Namespace

Sizes: TypeAlias = tuple[int, ...]
Margins: TypeAlias = Sequence[tuple[int, int]]

_PHASE_BYTES = 512
"""Of Python's objects. Each axis's phases are all held at once."""


class Sweep(NamedTuple):
    """Along an axis, tap t of window i lies at `start + i * stride + t * dilation`."""

    windows: int
    taps: int
    start: int
    stride: int
    dilation: int


class Phase(NamedTuple):
    """The places along an axis of a transposed convolution that the same taps reach."""

    places: slice
    taps: slice
    sweep: Sweep


class Unfolder:
    """Gathers an image's windows into rows. A backend may `register` a subclass."""

    tile = 1 << 21
    """How many elements a tile's windows and results have together, unless one window has more."""

    def __init__(self, xp: Namespace, x: Array) -> None:
        self.xp, self.image = xp, x.shape
        # A row for each pixel, and then a row of zeros, which taps in the padding read.
        self._pixels = pixels = xp.empty((x.size // x.shape[-1] + 1, x.shape[-1]), x.dtype)
        pixels[:-1].reshape(x.shape)[...] = x
        pixels[-1] = 0

    def tiles(
        self, sweeps: Sequence[Sweep], groups: int, results: int
    ) -> Iterator[tuple[slice, Array]]:
        """Ranges of the windows, each with its `rows`. A window has so many `results`."""
        count = self.image[0] * math.prod(sweep.windows for sweep in sweeps)
        taps = math.prod(sweep.taps for sweep in sweeps)
        step = max(self.tile // _row_size(taps, self.image[-1], results), 1)
        for start in range(0, count, step):
            checkpoint()
            stop = min(start + step, count)
            yield slice(start, stop), self.rows(sweeps, groups, start, stop)

    def rows(self, sweeps: Sequence[Sweep], groups: int, start: int, stop: int) -> Array:
        """The elements of a range of windows, as [groups, windows, taps * channels]."""
        xp, pixels = self.xp, self._pixels
        places = _places(xp, xp.arange(start, stop), self.image, sweeps, len(pixels) - 1)
        elements = xp.take(pixels, places, axis=0).reshape(*places.shape, groups, -1)
        return elements.transpose(2, 0, 1, 3).reshape(groups, stop - start, -1)


def _scratch(tile: int, x: Array, weights: Array, *_: Array, shape: Sizes, **args: Any) -> int:
    """Copies of the operands, and for a tile, its indices and what a product needs for a retry."""
    row = _row_size(math.prod(weights.shape[2:]), x.shape[-1], shape[-1])
    tile = min(max(tile, row), row * math.prod(shape[:-1]))
    return int(x.dtype.itemsize * (x.size + x.shape[-1] + 4 * weights.size + 4 * tile))


def _transpose_scratch(
    tile: int, x: Array, weights: Array, *_: Array, shape: Sizes, **args: Any
) -> int:
    phases = _PHASE_BYTES * sum(map(min, weights.shape[2:], args["strides"]))
    result = x.dtype.itemsize * math.prod(shape)
    return int(_scratch(tile, x, weights, shape=shape) + result + phases)


def _weights_scratch(tile: int, x: Array, weights: Array, gradient: Array, **args: Any) -> int:
    return int(_scratch(tile, x, weights, shape=gradient.shape) + 16 * weights.size)


def _flops(x: Array, weights: Array, *_: Array, shape: Sizes, **args: Any) -> int:
    return int(2 * math.prod(shape[:-1]) * weights.size)


def _transpose_flops(x: Array, weights: Array, *_: Array, **args: Any) -> int:
    return _flops(x, weights, shape=x.shape)


def _weights_flops(x: Array, weights: Array, gradient: Array, **args: Any) -> int:
    return _flops(x, weights, shape=gradient.shape)


_product = partial(matmul, transposes=(False, False, False), alpha=1)


def register(table: KernelTable, unfolder: type[Unfolder]) -> None:
    kernels: list[tuple[Callable[..., Any], Callable[..., int], Callable[..., int]]] = [
        (convolution, _scratch, _flops),
        (convolution_transpose, _transpose_scratch, _transpose_flops),
        (convolution_weights_bp, _weights_scratch, _weights_flops),
    ]
    for run, scratch, flops in kernels:
        traits = {"scratch": partial(scratch, unfolder.tile), "flops": flops}
        table(run.__name__, cost=64, splits=True, **traits)(partial(run, unfolder))


def convolution(
    unfolder: type[Unfolder],
    xp: Namespace,
    x: Array,
    weights: Array,
    bias: Array = None,
    *,
    shape: Sizes,
    groups: int,
    **steps: Any,
) -> Array:
    if not (x.size and weights.size and math.prod(shape)):
        return _biases(xp, shape, x.dtype, bias)
    sweeps = _sweeps(shape, weights, **steps)
    filters = weights.reshape(groups, -1, *weights.shape[1:])
    return _convolve(unfolder(xp, x), sweeps, filters, bias)


def convolution_transpose(
    unfolder: type[Unfolder],
    xp: Namespace,
    x: Array,
    weights: Array,
    bias: Array = None,
    *,
    shape: Sizes,
    groups: int,
    strides: Sizes,
    dilations: Sizes,
    margins: Margins,
) -> Array:
    """Each phase is a convolution with a stride of 1, so no work is spent on inserted zeros."""
    result = _biases(xp, shape, x.dtype, bias)
    if not (x.size and result.size):
        return result
    image = unfolder(xp, x)
    filters = xp.swapaxes(weights.reshape(groups, -1, *weights.shape[1:]), 1, 2)
    by_axis = map(phases_of, shape[1:-1], weights.shape[2:], strides, dilations, margins)
    for phases in itertools.product(*by_axis):
        places, taps, sweeps = zip(*phases, strict=True)
        result[:, *places] = _convolve(image, sweeps, filters[..., *taps], bias)
    return result


def convolution_weights_bp(
    unfolder: type[Unfolder],
    xp: Namespace,
    x: Array,
    weights: Array,
    gradient: Array,
    *,
    shape: Sizes,
    groups: int,
    **steps: Any,
) -> Array:
    if not (x.size and gradient.size):
        return xp.zeros(shape, x.dtype)
    sweeps = _sweeps(gradient.shape, weights, **steps)
    factors = gradient.reshape(-1, groups, shape[0] // groups).transpose(1, 2, 0)
    tiles = unfolder(xp, x).tiles(sweeps, groups, shape[0])
    parts = (_product(xp, factors[..., tile], rows) for tile, rows in tiles)
    total = next(parts)  # The only part needs no wider sum.
    for part in parts:
        total = total.astype(xp.float64, copy=False)
        total += part
    return xp.ascontiguousarray(xp.moveaxis(total.reshape(shape[0], *shape[2:], shape[1]), -1, 1))


def phases_of(
    size: int, taps: int, stride: int, dilation: int, margins: tuple[int, int]
) -> Iterator[Phase]:
    """Splits an axis of a transposed convolution's result. Places that no tap reaches are left out.

    A sweep is over the input, and its dilation is negative: later taps meet earlier elements.
    """
    common = math.gcd(stride, dilation)
    period = stride // common
    for first in range(min(taps, period)):
        shift, place = divmod(first * dilation - margins[0], stride)
        counts = len(range(place, size, stride)), len(range(first, taps, period))
        checkpoint()
        if counts[0]:
            sweep = Sweep(*counts, start=-shift, stride=1, dilation=-dilation // common)
            yield Phase(slice(place, None, stride), slice(first, None, period), sweep)


def _sweeps(
    shape: Sizes, weights: Array, strides: Sizes, dilations: Sizes, margins: Margins
) -> list[Sweep]:
    starts = [-before for before, _ in margins]
    return list(map(Sweep, shape[1:-1], weights.shape[2:], starts, strides, dilations))


def _biases(xp: Namespace, shape: Sizes, dtype: Any, bias: Array) -> Array:
    result = xp.zeros(shape, dtype)
    if bias is not None and result.size:
        result[...] = bias
    return result


def _convolve(unfolder: Unfolder, sweeps: Sequence[Sweep], filters: Array, bias: Array) -> Array:
    """The filters are [groups, out, in, *window], with the channels of one group."""
    xp, (groups, width) = unfolder.xp, filters.shape[:2]
    columns = xp.moveaxis(filters, 2, -1).reshape(groups, width, -1).transpose(0, 2, 1)
    biases = [] if bias is None else [bias.reshape(groups, 1, width)]
    shape = unfolder.image[0], *[sweep.windows for sweep in sweeps], groups * width
    result = xp.empty(shape, filters.dtype)
    by_group = result.reshape(-1, groups, width).transpose(1, 0, 2)
    for tile, rows in unfolder.tiles(sweeps, groups, groups * width):
        if groups == 1 and rows.shape[1] == by_group.shape[1]:  # The only tile needs no copy.
            return _product(xp, rows, columns, *biases).reshape(shape)
        by_group[:, tile] = _product(xp, rows, columns, *biases)
    return result


def _row_size(taps: int, channels: int, results: int) -> int:
    """What one window adds to a tile. Its indices take as much room as a few elements a tap."""
    return taps * (channels + 3) + results + 3


def _places(
    xp: Namespace, windows: Array, image: Sizes, sweeps: Sequence[Sweep], outside: int
) -> Array:
    """The pixel that each tap of each window reads, as [windows, taps]."""
    places, pitch = xp.zeros((len(windows), 1), xp.int64), 1
    for sweep, size in zip(sweeps[::-1], image[-2:0:-1], strict=True):
        starts, windows = windows % sweep.windows * sweep.stride, windows // sweep.windows
        along = starts[:, None] + (xp.arange(sweep.taps) * sweep.dilation + sweep.start)
        offsets = xp.where((along >= 0) & (along < size), along * pitch, outside)
        places = (offsets[:, :, None] + places[:, None]).reshape(len(windows), -1)
        pitch *= size
    return xp.minimum(places + (windows * pitch)[:, None], outside)


register(kernel, Unfolder)
