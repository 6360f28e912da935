"""Running sums and products. scan.cu explains lines, tiles, lanes, groups and pieces."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.cuda import checks
from opwire_kernels.cuda.launch import NUMBERS, THREADS, ceil_div, operand, struct, wide
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.extended import balanced, shifted, without_overflow
from opwire_kernels.folding import Operation
from opwire_kernels.layout import along_axes
from opwire_kernels.table import Array, Namespace

_ITEMS = 16
_WARP = 32
# Fixed, rather than read from the GPU, so that every GPU adds in the same order.
_BLOCKS = 4096
# Cutting lines into pieces costs a second read of the input. To avoid it, a launch may have up to
# this many times fewer blocks.
_SLACK = 8

_INSTANCES = {name: [(t,) for t in NUMBERS] for name in ("sum_pieces", "scan_pieces")}
MODULE, PRODUCT_MODULE = (
    Module("scan.cu", _INSTANCES, THREADS=THREADS, ITEMS=_ITEMS, SCANNED=int(operation))
    for operation in (Operation.ADD, Operation.MULTIPLY)
)


class _Layout(NamedTuple):
    """`Layout` in scan.cu."""

    rows: int
    columns: int
    length: int
    reverse: bool
    group_rows: int
    pieces_per_group: int
    piece_rows: int


def _scanning(checked: Callable[..., Array]) -> Callable[..., Array]:
    def run(
        xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: tuple[int, ...]
    ) -> Array:
        def scan(lines: Array) -> Array:
            return checked(xp, operand(xp, lines), bool(exclusive), reverse).view(x.dtype)

        return along_axes(xp, scan, x, axis)

    return run


def _sums(xp: Namespace, lines: Array, exclusive: bool, reverse: bool) -> Array:
    add_up = partial(_scan, xp, MODULE, exclusive=exclusive, reverse=reverse)
    if lines.dtype != xp.float64:  # Narrower floats are summed in float64, so cannot overflow.
        return add_up(lines)
    if flag := checks.current():
        return add_up(lines, is_not_finite=flag.argument())
    is_not_finite = xp.zeros((), bool)
    plain = add_up(lines, is_not_finite=is_not_finite)
    return without_overflow(xp, add_up, plain, lines) if is_not_finite else plain


def _products(xp: Namespace, lines: Array, exclusive: bool, reverse: bool) -> Array:
    scan = partial(_scan, xp, exclusive=exclusive, reverse=reverse)
    if lines.dtype.kind != "f":
        return scan(PRODUCT_MODULE, lines)
    if flag := checks.current():
        return scan(PRODUCT_MODULE, lines, is_not_finite=flag.argument())
    is_not_finite = xp.zeros((), bool)
    plain = scan(PRODUCT_MODULE, lines, is_not_finite=is_not_finite)
    if not is_not_finite:
        return plain
    del plain
    factors, exponents = (operand(xp, part) for part in balanced(xp, lines, 1))
    factors, exponents = scan(PRODUCT_MODULE, factors), scan(MODULE, exponents).view(xp.int64)
    return shifted(xp, factors, exponents).astype(lines.dtype, copy=False)


def _sums_bytes(x: Array, *_: Array, **__: object) -> int:
    """Axes that are not adjacent cost a copy each way. Float64 may have to be scanned again."""
    return int(x.size * (34 if x.dtype == np.float64 else 17))


cumsum = kernel("cumsum", scratch=_sums_bytes)(_scanning(_sums))
kernel("cumprod", scratch=56)(_scanning(_products))


@kernel("cumsum_bp", scratch=lambda x, g, **_: max(_sums_bytes(x), _sums_bytes(g)))
def cumsum_bp(xp: Namespace, x: Array, gradient: Array, *, reverse: bool, **args: Any) -> Array:
    return cumsum(xp, gradient, reverse=not reverse, **args)


def _scan(
    xp: Namespace,
    module: Module,
    lines: Array,
    exclusive: bool,
    reverse: bool,
    is_not_finite: Array | None = None,
) -> Array:
    """Scan the middle one of three axes. `is_not_finite` is set if a total is not finite."""
    outer, length, columns = lines.shape
    rows = outer * length
    width, lanes = block = _block_shape(rows, columns)
    strips, tile_rows = ceil_div(columns, width), lanes * _ITEMS

    piece_rows = tile_rows * ceil_div(rows * strips, tile_rows * _BLOCKS)
    group_rows = length * max(1, piece_rows // length)
    if length <= _SLACK * piece_rows:
        piece_rows = group_rows
    pieces = ceil_div(group_rows, piece_rows)
    layout = struct(_Layout(rows, columns, length, reverse, group_rows, pieces, piece_rows))
    grid = (ceil_div(rows, group_rows) * pieces * strips,)

    carries = None
    if pieces > 1:
        totals = xp.empty((outer, pieces, columns), wide(lines.dtype))
        module.function(xp, "sum_pieces", lines.dtype)(grid, block, (lines, layout, totals))
        carries = _scan(xp, module, totals, exclusive=True, reverse=False)
    out = xp.empty(lines.shape, lines.dtype)
    scan_pieces = module.function(xp, "scan_pieces", lines.dtype)
    scan_pieces(grid, block, (lines, layout, carries, exclusive, out, is_not_finite))
    return out


def _block_shape(rows: int, columns: int) -> tuple[int, int]:
    """A block's columns and lanes. It is one warp wide, or wider if the rows are too few."""
    useful_lanes = ceil_div(rows, _ITEMS)
    strips = ceil_div(columns, max(_WARP, THREADS // useful_lanes))
    width = ceil_div(columns, strips)
    return width, min(useful_lanes, THREADS // width)
