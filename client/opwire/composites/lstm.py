"""The long short-term memory (LSTM), in the two older of ND4J's three forms."""

from collections.abc import Callable
from typing import Literal

from opwire.composites.cells import Lstm, State, check_shapes, clipped, pieces, recur, times
from opwire.composites.recurrent import example
from opwire.ir import Value, composite
from opwire.ir.params import Flag, Floats, Scalar, Shaped
from opwire.ir.rules import check_ndim
from opwire.primitives.joining import concat, split_v, stack
from opwire.primitives.shape import permuted, size_at

_STEPS, _ONE = (2, 1, 1), (1, 1)
_WEIGHTS = (1, 4), (1, 4), (3,), _ONE, (4,)
_BLOCK_WEIGHTS = (2, 4), (1,), (1,), (1,), (4,)

TO_TIME_MAJOR = {"tns": (0, 1, 2), "nts": (1, 0, 2), "nst": (2, 0, 1)}
"""By ND4J's name for a layout: n is the batch, t the time, and s the size of a step's vector."""


def from_time_major(y: Value, layout: str) -> Value:
    return permuted(y, map(TO_TIME_MAJOR[layout].index, range(3)))


@composite(example=example(_STEPS, _ONE, _ONE, *_WEIGHTS))
def lstm(
    x: Floats,
    h0: Floats,
    c0: Floats,
    wx: Floats,
    wh: Floats,
    wc: Floats,
    wp: Floats,
    b: Floats,
    *,
    peephole: Flag = False,
    projection: Flag = False,
    cell_clip: Scalar = 0,
    projection_clip: Scalar = 0,
    forget_bias: Scalar = 0,
) -> State:
    """LSTMCell's output and cell at every step of x, which is [time, batch, features]."""
    check_ndim("x", x, 3, 3)
    flags = peephole, projection, cell_clip, projection_clip, forget_bias
    step = _projecting_step(x, h0, c0, wx, wh, wc, wp, b, *flags)
    return recur(lambda state, row: (step(state, row),) * 2, (h0, c0), x @ wx + b)[1]


@composite(name="lstmCell", example=example(_ONE, _ONE, _ONE, *_WEIGHTS))
def lstm_cell(
    x: Floats,
    h0: Floats,
    c0: Floats,
    wx: Floats,
    wh: Floats,
    wc: Floats,
    wp: Floats,
    b: Floats,
    *,
    peephole: Flag = False,
    projection: Flag = False,
    cell_clip: Scalar = 0,
    projection_clip: Scalar = 0,
    forget_bias: Scalar = 0,
) -> State:
    """One step of an LSTM: the output and the cell. A clip of 0 clips nothing.

    The columns are for the input gate, the forget gate, the candidate and the output gate. wc has
    the peepholes, and wp projects the output.
    """
    check_ndim("x", x, 2, 2)
    flags = peephole, projection, cell_clip, projection_clip, forget_bias
    return _projecting_step(x, h0, c0, wx, wh, wc, wp, b, *flags)((h0, c0), x @ wx + b)


def _projecting_step(
    x: Value,
    h0: Value,
    c0: Value,
    wx: Value,
    wh: Value,
    wc: Value,
    wp: Value,
    b: Value,
    peephole: bool,
    projection: bool,
    cell_clip: float,
    projection_clip: float,
    forget_bias: float,
) -> Callable[[State, Value], State]:
    check_ndim("h0", h0, 2, 2)
    check_ndim("c0", c0, 2, 2)
    (batch, width), units = x.shape[-2:], c0.shape[1]
    outputs, columns = h0.shape[1] if projection else units, times(4, units)
    check_shapes(h0=(h0, (batch, outputs)), c0=(c0, (batch, units)), b=(b, (columns,)))
    check_shapes(wx=(wx, (width, columns)), wh=(wh, (outputs, columns)))
    check_shapes(wc=(wc, (times(3, units),)), wp=(wp, (units, outputs)))
    cell = Lstm("ifco", pieces(wc, 3) if peephole else (), forget_bias, cell_clip)

    def step(state: State, row: Value) -> State:
        values = cell.values(row + state[0] @ wh, state[1])
        if not projection:
            return values.output, values.cell
        return clipped("projection_clip", values.output @ wp, projection_clip), values.cell

    return step


def check_block(x: Value, c0: Value, h0: Value, w: Value, b: Value, **peepholes: Value) -> None:
    check_ndim("c0", c0, 2, 2)
    (batch, width), units = x.shape[-2:], c0.shape[1]
    rows = None if width is None or units is None else width + units
    check_shapes(c0=(c0, (batch, units)), h0=(h0, (batch, units)))
    check_shapes(w=(w, (rows, times(4, units))), b=(b, (times(4, units),)))
    check_shapes(**{name: (weights, (units,)) for name, weights in peepholes.items()})


def block_steps(cell: Lstm, x: Value, c0: Value, h0: Value, w: Value, b: Value) -> State:
    """All of a cell's values at every step of x, which is [time, batch, features]."""
    width = x.shape[2]
    sizes = (width, -1) if width is not None else stack([size_at(x, 2), -1])
    wx, wh = split_v.outputs(w, sizes)

    def step(state: State, row: Value) -> tuple[State, State]:
        values = cell.values(row + state[0] @ wh, state[1])
        return (values.output, values.cell), tuple(values)

    return recur(step, (h0, c0), x @ wx + b)[1]


@composite(name="lstmBlockCell", example=example(_ONE, _ONE, _ONE, *_BLOCK_WEIGHTS))
def lstm_block_cell(
    x: Floats,
    c0: Floats,
    h0: Floats,
    w: Floats,
    wci: Floats,
    wcf: Floats,
    wco: Floats,
    b: Floats,
    *,
    peephole: Flag = False,
    forget_bias: Scalar = 0,
    cell_clip: Scalar = 0,
) -> State:
    """One step of an LSTM, with all of its values. A clip of 0 or less clips nothing.

    They are the input gate, the cell, the forget and output gates, the candidate, tanh of the cell,
    and the output. The rows of w are for x and then h0. Its columns are for the input gate, the
    candidate, the forget gate and the output gate.
    """
    check_ndim("x", x, 2, 2)
    check_block(x, c0, h0, w, b, **({"wci": wci, "wcf": wcf, "wco": wco} if peephole else {}))
    cell = Lstm("icfo", (wci, wcf, wco) if peephole else (), forget_bias, max(cell_clip, 0))
    return cell.values(concat([x, h0], axis=1) @ w + b, c0)


@composite(name="lstmBlock", example=example((), _STEPS, _ONE, _ONE, *_BLOCK_WEIGHTS))
def lstm_block(
    max_length: Shaped,
    x: Floats,
    c0: Floats,
    h0: Floats,
    w: Floats,
    wci: Floats,
    wcf: Floats,
    wco: Floats,
    b: Floats,
    *,
    peephole: Flag = False,
    data_format: Literal["tns", "nst", "nts"] = "tns",
    forget_bias: Scalar = 0,
    cell_clip: Scalar = 0,
) -> State:
    """LSTMBlockCell's values at every step of x. As in ND4J, `max_length` is not read.

    In `data_format`, t is the time, n the batch and s the features.
    """
    check_ndim("x", x, 3, 3)
    x = permuted(x, TO_TIME_MAJOR[data_format])
    check_block(x, c0, h0, w, b, **({"wci": wci, "wcf": wcf, "wco": wco} if peephole else {}))
    cell = Lstm("icfo", (wci, wcf, wco) if peephole else (), forget_bias, max(cell_clip, 0))
    return tuple([from_time_major(y, data_format) for y in block_steps(cell, x, c0, h0, w, b)])
