"""Elman's recurrent layers, and the gated recurrent unit (GRU)."""

from typing import Any

import numpy as np

from opwire.autodiff.pullback import pullback, pullback_of_all
from opwire.composites.activation import sigmoid
from opwire.composites.cells import (
    State,
    check_shapes,
    elman_step,
    gru_output,
    masked,
    pieces,
    recur,
    times,
    within,
    zero_state,
)
from opwire.core.errors import InvalidArgumentError, Naming
from opwire.ir import Value, composite
from opwire.ir.params import Flag, Floats, Indices
from opwire.ir.rules import check_ndim
from opwire.primitives.joining import concat
from opwire.primitives.shape import permute
from opwire.primitives.trigonometry import tanh


def example(*shapes: tuple[int, ...], **args: Any) -> dict[str, Any]:
    tensors = [np.full(shape, 0.5).tolist() for shape in shapes]
    return ({"args": args} if args else {}) | {"tensors": tensors}


def swapped(x: Value, is_wanted: bool = True) -> Value:
    """With the batch and the time in each other's place."""
    return permute(x, (1, 0, 2)) if is_wanted else x


_STEPS, _ONE = (2, 1, 1), (1, 1)
_ELMAN = _ONE, _ONE, (2,)


def _elman(
    x: Value,
    wx: Value,
    wh: Value,
    b: Value,
    h0: Value | None,
    lengths: Value | None,
    reverse: bool = False,
) -> State:
    """Every step's output, and the last one."""
    check_ndim("wx", wx, 2, 2)
    (_, batch, width), units = x.shape, wx.shape[1]
    check_shapes(wx=(wx, (width, units)), wh=(wh, (units, units)), b=(b, (times(2, units),)))
    check_shapes(h0=(h0, (batch, units)))
    mask, biases = within(lengths, x), pieces(b, 2)
    projected = masked(x, mask) @ wx + (biases[0] + biases[1])
    start = zero_state(projected, 1) if h0 is None else h0
    last, outputs = recur(elman_step(wh), (start,), projected, mask, reverse)
    return *outputs, *last


@composite(example=example(_STEPS, *_ELMAN))
def dynamic_rnn(
    x: Floats,
    wx: Floats,
    wh: Floats,
    b: Floats,
    h0: Floats | None = None,
    max_time_step: Indices | None = None,
    *,
    time_major: Flag = False,
    has_init_h: Flag = False,
) -> State:
    """h = tanh(x wx + h wh + both halves of b), at every step and at each sequence's last.

    x is [batch, time, features] unless it is `time_major`. Outputs past a sequence's length are 0.
    """
    check_ndim("x", x, 3, 3)
    outputs, last = _elman(swapped(x, not time_major), wx, wh, b, h0, max_time_step)
    return swapped(outputs, not time_major), last


@composite(example=dynamic_rnn.example)
def static_rnn(
    x: Floats,
    wx: Floats,
    wh: Floats,
    b: Floats,
    h0: Floats | None = None,
    max_time_step: Indices | None = None,
    *,
    has_init_h: Flag = False,
) -> State:
    """DynamicRNN for an x of [time, batch, features]."""
    check_ndim("x", x, 3, 3)
    return _elman(x, wx, wh, b, h0, max_time_step)


@composite(example=example(_STEPS, *_ELMAN, *_ELMAN))
def dynamic_bidirectional_rnn(
    x: Floats,
    wx_fw: Floats,
    wh_fw: Floats,
    b_fw: Floats,
    wx_bw: Floats,
    wh_bw: Floats,
    b_bw: Floats,
    h0_fw: Floats | None = None,
    h0_bw: Floats | None = None,
    max_time_step: Indices | None = None,
    *,
    time_major: Flag = False,
) -> State:
    """DynamicRNN forwards and backwards: every output of each, and then the last of each."""
    check_ndim("x", x, 3, 3)
    if (h0_fw is None) != (h0_bw is None):
        raise InvalidArgumentError("h0_fw and h0_bw: expected both or neither")
    x = swapped(x, not time_major)
    with Naming("forwards"):
        forwards = _elman(x, wx_fw, wh_fw, b_fw, h0_fw, max_time_step)
    with Naming("backwards"):
        backwards = _elman(x, wx_bw, wh_bw, b_bw, h0_bw, max_time_step, reverse=True)
    outputs = [swapped(y, not time_major) for y in (forwards[0], backwards[0])]
    return *outputs, forwards[1], backwards[1]


@composite(example=dynamic_bidirectional_rnn.example)
def static_bidirectional_rnn(
    x: Floats,
    wx_fw: Floats,
    wh_fw: Floats,
    b_fw: Floats,
    wx_bw: Floats,
    wh_bw: Floats,
    b_bw: Floats,
    h0_fw: Floats | None = None,
    h0_bw: Floats | None = None,
    max_time_step: Indices | None = None,
) -> State:
    """StaticRNN forwards and backwards: their outputs side by side, and then the last of each."""
    tensors = x, wx_fw, wh_fw, b_fw, wx_bw, wh_bw, b_bw, h0_fw, h0_bw, max_time_step
    both = dynamic_bidirectional_rnn.function(*tensors, time_major=True)
    return concat(both[:2], axis=-1), *both[2:]


_GRU_CELL = _ONE, _ONE, (2, 2), (2, 1), (2,), (1,)
_GRU = _STEPS, _ONE, (1, 3), (1, 3), (3,)


@composite(name="gruCell", example=example(*_GRU_CELL))
def gru_cell(x: Floats, h: Floats, w_ru: Floats, w_c: Floats, b_ru: Floats, b_c: Floats) -> State:
    """One step of a GRU: the reset and update gates, the candidate, and the new h.

    The weights' rows are for x and then h. The reset gate multiplies h before its product.
    """
    check_ndim("x", x, 2, 2)
    check_ndim("h", h, 2, 2)
    check_shapes(h=(h, (x.shape[0], units := h.shape[1])))
    rows = (both := concat([x, h], axis=1)).shape[1]
    check_shapes(w_ru=(w_ru, (rows, times(2, units))), b_ru=(b_ru, (times(2, units),)))
    check_shapes(w_c=(w_c, (rows, units)), b_c=(b_c, (units,)))
    reset, update = pieces(sigmoid(both @ w_ru + b_ru), 2)
    candidate = tanh(concat([x, reset * h], axis=1) @ w_c + b_c)
    return reset, update, candidate, gru_output(update, h, candidate)


@composite(name="gruCell_bp", example=example(*_GRU_CELL, *[_ONE] * 4))
def gru_cell_bp(
    x: Floats,
    h: Floats,
    w_ru: Floats,
    w_c: Floats,
    b_ru: Floats,
    b_c: Floats,
    dldr: Floats,
    dldu: Floats,
    dldc: Floats,
    dldh: Floats,
) -> list[Value]:
    """Gradients of GRUCell's inputs, given those of its outputs."""
    inputs = x, h, w_ru, w_c, b_ru, b_c
    outputs = gru_cell.function(*inputs)
    return pullback_of_all(outputs, inputs, dldr=dldr, dldu=dldu, dldc=dldc, dldh=dldh)


@composite(example=example(*_GRU))
def gru(x: Floats, h0: Floats, wx: Floats, wh: Floats, b: Floats) -> Value:
    """A GRU's output at every step of x, which is [time, batch, features].

    The weights' columns are for the reset gate, the update gate and the candidate. Unlike in
    GRUCell, the reset gate multiplies h after its product.
    """
    check_ndim("x", x, 3, 3)
    check_ndim("h0", h0, 2, 2)
    columns = times(3, units := h0.shape[1])
    check_shapes(h0=(h0, (x.shape[1], units)), b=(b, (columns,)))
    check_shapes(wx=(wx, (x.shape[2], columns)), wh=(wh, (units, columns)))

    def step(state: State, row: Value) -> tuple[State, State]:
        of_x, of_h = pieces(row, 3), pieces(state[0] @ wh, 3)
        reset, update = (sigmoid(of_x[k] + of_h[k]) for k in (0, 1))
        output = gru_output(update, state[0], tanh(of_x[2] + reset * of_h[2]))
        return (output,), (output,)

    return recur(step, (h0,), x @ wx + b)[1][0]


@composite(example=example(*_GRU, _STEPS))
def gru_bp(x: Floats, h0: Floats, wx: Floats, wh: Floats, b: Floats, dldh: Floats) -> list[Value]:
    """Gradients of GRU's inputs, given that of its output."""
    inputs = x, h0, wx, wh, b
    return pullback(gru.function(*inputs), inputs, dldh=dldh)
