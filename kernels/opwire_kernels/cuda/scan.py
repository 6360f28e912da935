"""Running sums and products. scan.cu explains lines, tiles, lanes, groups and pieces."""

from collections.abc import Callable
from typing import NamedTuple

from opwire_kernels.cuda.launch import NUMBERS, THREADS, ceil_div, operand, struct, wide
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.folding import Operation
from opwire_kernels.layout import along_axes
from opwire_kernels.table import Array, Namespace

_ITEMS = 16
_WARP = 32
# Fixed, rather than read from the card, so that every card adds in the same order.
_BLOCKS = 4096
# Cutting lines costs a second read of the input, so we first accept this many times fewer blocks.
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


def _scanning(module: Module) -> Callable[..., Array]:
    def run(
        xp: Namespace, x: Array, *, exclusive: bool, reverse: bool, axis: tuple[int, ...]
    ) -> Array:
        def scan(lines: Array) -> Array:
            return _scan(xp, module, operand(xp, lines), bool(exclusive), reverse).view(x.dtype)

        return along_axes(xp, scan, x, axis)

    return run


# Axes that are not adjacent cost a copy on the way in and another on the way out.
cumsum = kernel("cumsum", scratch=17)(_scanning(MODULE))
kernel("cumprod", scratch=17)(_scanning(PRODUCT_MODULE))


@kernel("cumsum_bp", scratch=17)
def cumsum_bp(
    xp: Namespace,
    orig_input: Array,
    grad_at_output: Array,
    *,
    exclusive: bool,
    reverse: bool,
    axis: tuple[int, ...],
) -> Array:
    return cumsum(xp, grad_at_output, exclusive=exclusive, reverse=not reverse, axis=axis)


def _scan(xp: Namespace, module: Module, lines: Array, exclusive: bool, reverse: bool) -> Array:
    """Scan the middle one of three axes."""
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
    scan_pieces(grid, block, (lines, layout, carries, exclusive, out))
    return out


def _block_shape(rows: int, columns: int) -> tuple[int, int]:
    """Columns and lanes: a warp's width where there are rows enough for the lanes, else wider."""
    useful_lanes = ceil_div(rows, _ITEMS)
    strips = ceil_div(columns, max(_WARP, THREADS // useful_lanes))
    width = ceil_div(columns, strips)
    return width, min(useful_lanes, THREADS // width)
